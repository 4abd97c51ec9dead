//! Adds and removes a pyproject.toml's own requirements, where uv keeps them.

use anyhow::{Context, Result};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::entry::{ManifestEntry, Section};
use crate::python::parse_requirement;

const SOURCES: [&str; 3] = ["tool", "uv", "sources"];
/// The fields that an entry has in common with one of uv's sources.
const SOURCE_FIELDS: [&str; 6] = ["path", "url", "git", "rev", "subdirectory", "editable"];
const REQUIREMENT_FIELDS: [&str; 3] = ["version", "extras", "marker"];

/// One list of requirements: the project's own, a group's or an extra's.
pub(super) struct RequirementList {
    table: &'static [&'static str],
    key: String,
}

impl RequirementList {
    /// There is none for a variant that only mlpkg knows, or where a build tells the dependencies.
    pub fn of(document: &DocumentMut, variant: Option<&str>) -> Option<Self> {
        let Some(variant) = variant else {
            let project = document.get("project")?;
            let mut dynamic = project.get("dynamic").and_then(Item::as_array).into_iter().flatten();
            let is_dynamic = dynamic.any(|key| key.as_str() == Some("dependencies"));
            return (!is_dynamic).then(|| Self { table: &["project"], key: "dependencies".into() });
        };
        let tables: [&[&str]; 2] = [&["dependency-groups"], &["project", "optional-dependencies"]];
        tables.into_iter().find_map(|table| {
            let mut keys = table_at(document.as_item(), table)?.iter().map(|(key, _)| key);
            let key = keys.find(|key| Section::Pypi.same_name(key, variant))?;
            Some(Self { table, key: key.into() })
        })
    }

    /// Whether a requirement and a source can say all that `entry` says.
    pub fn can_hold(entry: &ManifestEntry) -> bool {
        let is_known =
            |field| SOURCE_FIELDS.contains(&field) || REQUIREMENT_FIELDS.contains(&field);
        entry.section == Section::Pypi && entry.fields.iter().all(|(field, _)| is_known(field))
    }

    pub fn names(&self, document: &DocumentMut) -> Vec<String> {
        let list = table_at(document.as_item(), self.table).and_then(|table| table.get(&self.key));
        list.and_then(Item::as_array).into_iter().flatten().filter_map(project_of).collect()
    }

    pub fn add(&self, document: &mut DocumentMut, entry: &ManifestEntry) -> Result<()> {
        let list = self.list(document)?;
        let old = list.iter().position(|item| is_for(item, &entry.name));
        let mut requirement = Value::from(requirement_of(entry));
        match old {
            Some(_) if entry.fields.is_empty() => return Ok(()),
            Some(position) => drop(list.replace(position, requirement)),
            None => {
                // The new line is indented as the one before it, whose comments stay with that one.
                let before = list.iter().last().and_then(|last| last.decor().prefix()?.as_str());
                match before.and_then(|space| Some(space[space.rfind('\n')?..].to_owned())) {
                    Some(indent) => {
                        let trailing = list.trailing().as_str().unwrap_or_default().to_owned();
                        let (comment, end) =
                            trailing.split_at(trailing.rfind('\n').unwrap_or_default());
                        requirement.decor_mut().set_prefix(format!("{comment}{indent}"));
                        list.set_trailing(end);
                        list.push_formatted(requirement);
                    }
                    None => list.push(requirement),
                }
            }
        }
        let fields = entry.fields.iter().filter(|(field, _)| SOURCE_FIELDS.contains(field));
        let mut source: InlineTable = fields.map(|(field, value)| (field, value.clone())).collect();
        if !source.is_empty() {
            source.fmt();
            remove_source(document, &entry.name)?;
            table_made_at(document, &SOURCES)?.insert(&entry.name, source.into());
        }
        Ok(())
    }

    pub fn remove(&self, document: &mut DocumentMut, name: &str) -> Result<()> {
        self.list(document)?.retain(|item| !is_for(item, name));
        // Another list may still need the source.
        let tables: [&[&str]; 3] =
            [&["project"], &["dependency-groups"], &["project", "optional-dependencies"]];
        let lists = tables.into_iter().filter_map(|table| table_at(document.as_item(), table));
        let lists = lists.flat_map(TableLike::iter).filter_map(|(_, list)| list.as_array());
        if lists.flatten().any(|item| is_for(item, name)) {
            Ok(())
        } else {
            remove_source(document, name)
        }
    }

    fn list<'d>(&self, document: &'d mut DocumentMut) -> Result<&'d mut Array> {
        let item =
            table_made_at(document, self.table)?.entry(&self.key).or_insert(Array::new().into());
        item.as_array_mut().with_context(|| format!("`{}` is not a list", self.key))
    }
}

pub(super) fn table_at<'d>(top: &'d Item, path: &[impl AsRef<str>]) -> Option<&'d dyn TableLike> {
    path.iter().try_fold(top, |item, key| item.get(key.as_ref()))?.as_table_like()
}

/// The tables that this makes on the way get no heading of their own.
pub(super) fn table_made_at<'d>(
    document: &'d mut DocumentMut,
    path: &[impl AsRef<str>],
) -> Result<&'d mut dyn TableLike> {
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for (position, key) in path.iter().map(AsRef::as_ref).enumerate() {
        if !table.contains_key(key) {
            let mut new = Table::new();
            new.set_implicit(position + 1 < path.len());
            table.insert(key, new.into());
        }
        let inner = table.get_mut(key).and_then(Item::as_table_like_mut);
        table = inner.with_context(|| format!("`{key}` is not a table"))?;
    }
    Ok(table)
}

fn remove_source(document: &mut DocumentMut, name: &str) -> Result<()> {
    let keys = table_at(document.as_item(), &SOURCES).into_iter().flat_map(TableLike::iter);
    let key = keys.map(|(key, _)| key.to_owned()).find(|key| Section::Pypi.same_name(key, name));
    if let Some(key) = key {
        table_made_at(document, &SOURCES)?.remove(&key);
    }
    Ok(())
}

fn project_of(item: &Value) -> Option<String> {
    Some(parse_requirement(item.as_str()?).ok()?.name.to_string())
}

fn is_for(item: &Value, name: &str) -> bool {
    project_of(item).is_some_and(|project| Section::Pypi.same_name(&project, name))
}

fn requirement_of(ManifestEntry { name, fields, .. }: &ManifestEntry) -> String {
    let text = |field| fields.get(field).and_then(Value::as_str);
    let extras = fields.get("extras").and_then(Value::as_array).into_iter().flatten();
    let extras: Vec<_> = extras.filter_map(Value::as_str).collect();
    let extras = if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
    let versions = text("version").unwrap_or_default().trim_start_matches('*');
    let marker = text("marker").map(|marker| format!("; {marker}")).unwrap_or_default();
    format!("{name}{extras}{versions}{marker}")
}
