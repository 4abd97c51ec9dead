//! Reads a pyproject.toml as a manifest, each time that it is used.
//!
//! The result depends on the project's files alone, so that one lock fits on every machine.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use toml::{Table, Value};
use uv_normalize::PackageName;

use super::Import;
use super::pyproject::{EXTRAS, GROUPS, Requirements};
use super::toml_node::{TomlFile, TomlNode};
use super::write::Surroundings;
use crate::fetch::Settings;
use crate::manifest::{Editor, IN_PYPROJECT, VARIANTS, lay_over};
use crate::report;
use crate::text::mistake::parse_toml;

const UVS_OLD_GROUP: &str = "tool.uv.dev-dependencies";

#[derive(Clone)]
pub(crate) struct Translation {
    /// The text of the manifest.
    pub text: String,
    /// What an import would have said. It is news only when the project is solved.
    pub notes: BTreeSet<String>,
}

impl Translation {
    /// `text` is that of the pyproject.toml at `path`. Its groups and extras become variants.
    pub fn of(path: &Path, text: &str) -> Result<Self> {
        let (keys, notes) = report::withholding(|| translate(path, text));
        Ok(Self { text: toml::to_string(&keys?)?, notes: notes.into_iter().collect() })
    }
}

fn translate(path: &Path, text: &str) -> Result<Table> {
    let file = TomlFile::parse(path, text)?;
    let root = file.root();
    let settings = Settings::unconfigured()?;
    let mut keys = keys_with(path, root, None, &settings)?;
    let mut variants = Table::new();
    let lists = [root.entries_at(GROUPS)?, root.entries_at(EXTRAS)?].concat();
    // A variant is spelt as its group is, and a group and an extra of one name make one variant.
    let mut names = BTreeMap::<PackageName, _>::new();
    for list in lists {
        names.entry(list.check(list.key.parse().map_err(Into::into))?).or_insert(list.key);
    }
    if root.at(UVS_OLD_GROUP).is_some() {
        names.insert("dev".parse()?, "dev");
    }
    for (name, written) in &names {
        let whole = keys_with(path, root, Some(name.as_str()), &settings)?;
        variants.insert(written.to_ascii_lowercase(), beyond(&keys, whole).into());
    }

    let pyproject = Value::Table(parse_toml(text)?);
    let own = IN_PYPROJECT.iter().try_fold(&pyproject, |table, key| table.get(key));
    let mut own = own.and_then(Value::as_table).cloned().unwrap_or_default();
    if let Some(Value::Table(own_variants)) = own.remove(VARIANTS) {
        for (name, layer) in own_variants {
            let written = name.parse().ok().and_then(|name: PackageName| names.get(&name));
            let group = written.and_then(|written| variants.remove(&written.to_ascii_lowercase()));
            let joined = match (group, layer) {
                (Some(Value::Table(mut group)), Value::Table(layer)) => {
                    lay_over(&mut group, layer);
                    group.into()
                }
                (_, layer) => layer,
            };
            variants.insert(name, joined);
        }
    }
    lay_over(&mut keys, own);
    if !variants.is_empty() {
        keys.insert(VARIANTS.into(), variants.into());
    }
    Ok(keys)
}

/// The manifest for the project's dependencies, with the group and the extra that are called `list`.
fn keys_with(
    path: &Path,
    root: TomlNode,
    list: Option<&str>,
    settings: &Settings,
) -> Result<Table> {
    let mut import = Import::empty(path, settings);
    let mut requirements = Requirements::of(root)?;
    if let Some(list) = list {
        requirements.take(GROUPS, list)?;
        requirements.take(EXTRAS, list)?;
    }
    if list == Some("dev") {
        requirements.add(root.items_at(UVS_OLD_GROUP))?;
    }
    match root.at("tool.poetry") {
        Some(poetry) => import.read_poetry(root, poetry, &mut requirements)?,
        None => import.read_as_uv(root, &mut requirements)?,
    }
    if import.take_project(root, requirements)? {
        import.require_itself(root)?;
    }
    let mut editor = Editor::open("")?;
    editor.set_in("packages", "python", "*")?;
    let project = Some(root.folder());
    import.write_in(&mut editor, None, Surroundings { project, supplier: None, driver: None })?;
    parse_toml(&editor.text())
}

/// What must be laid over `base` to give `whole`.
fn beyond(base: &Table, mut whole: Table) -> Table {
    whole.retain(|key, value| {
        if let (Some(Value::Table(old)), Value::Table(new)) = (base.get(key), &mut *value) {
            new.retain(|name, entry| old.get(name) != Some(entry));
            return !new.is_empty();
        }
        base.get(key) != Some(value)
    });
    whole
}
