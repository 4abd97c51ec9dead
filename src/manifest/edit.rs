//! Changes a manifest's text, and leaves the rest of it as the user wrote it.

use std::collections::BTreeSet;

use anyhow::Result;
use toml_edit::{Document, DocumentMut, InlineTable, Item, TableLike, Value};

use super::entry::{ManifestEntry, Section};
use super::pyproject_edit::{RequirementList, table_at, table_made_at};
use super::source::IN_PYPROJECT;
use super::variants::VARIANTS;
use crate::names::platform::{MajorMinor, Platform};
use crate::os::host;
use crate::report;

/// A new manifest asks for no more than this, so that its lock serves older machines too.
const NEWEST_GLIBC: MajorMinor = MajorMinor(2, 28);

/// The fields that say which files an entry means. A new answer replaces all of the old one.
const ORIGIN_FIELDS: [&str; 10] = [
    "version",
    "packages",
    "pypi",
    "source",
    "path",
    "url",
    "git",
    "rev",
    "subdirectory",
    "sha256",
];

/// The keys at the top of a manifest that steer the solvers.
const CHOICES: [&str; 7] = [
    "channel-priority",
    "index-strategy",
    "default-index",
    "find-links",
    "pre-releases",
    "prefer-pypi",
    "overrides",
];

pub struct Editor {
    document: DocumentMut,
    crlf: bool,
    /// The keys of the table that is edited, which is a variant's or a pyproject.toml's.
    top: Vec<String>,
    /// In a pyproject.toml, where PyPI projects go.
    requirements: Option<RequirementList>,
}

impl Editor {
    pub fn open(text: &str) -> Result<Self> {
        let document = text.replace("\r\n", "\n").parse()?;
        Ok(Self { document, crlf: text.contains("\r\n"), top: Vec::new(), requirements: None })
    }

    /// Edits a variant's table in place of the manifest's own, if one is given.
    pub(crate) fn open_at(text: &str, is_pyproject: bool, variant: Option<&str>) -> Result<Self> {
        let mut editor = Self::open(text)?;
        if is_pyproject {
            editor.top.extend(IN_PYPROJECT.map(String::from));
            editor.requirements = RequirementList::of(&editor.document, variant);
        }
        if let Some(variant) = variant {
            let written =
                editor.keys_of(VARIANTS).into_iter().find(|key| key.eq_ignore_ascii_case(variant));
            editor.top.extend([VARIANTS.into(), written.unwrap_or(variant.into())]);
        }
        Ok(editor)
    }

    /// Whether [`Self::add`] would put a new requirement into one of a pyproject.toml's own lists.
    pub(crate) fn would_list(&self, entry: &ManifestEntry) -> bool {
        self.list_for(entry).is_some() && self.key_of(entry.section, &entry.name).is_none()
    }

    /// A manifest with no packages, for machines like this one.
    pub fn blank(name: &str) -> Result<Self> {
        let mut editor = Self::open("")?;
        editor.set("name", name);
        editor.set("platforms", Value::from_iter([Platform::host()?.as_str()]));
        let glibc = host::glibc().map_or(NEWEST_GLIBC, |here| here.min(NEWEST_GLIBC));
        let glibc = Value::from(glibc.to_string())
            .decorated(" ", " # of the oldest machine that will run this");
        editor.table("target")?.insert("glibc", glibc.into());
        editor.table(Section::Packages.key())?;
        Ok(editor)
    }

    pub fn text(&self) -> String {
        let text = self.document.to_string();
        if self.crlf { text.replace('\n', "\r\n") } else { text }
    }

    /// Sets a key above the tables.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        // Only a manifest that cannot be read has something else than a table there.
        if let Ok(top) = table_made_at(&mut self.document, &self.top) {
            replace(top.entry(key).or_insert(Item::None), value.into());
        }
    }

    pub fn set_variable(&mut self, name: &str, value: &str) -> Result<()> {
        self.table("env")?.insert(name, value.into());
        Ok(())
    }

    /// Sets a key of a table that is not a [`Section`].
    pub(crate) fn set_in(&mut self, table: &str, key: &str, value: impl Into<Value>) -> Result<()> {
        replace(self.table(table)?.entry(key).or_insert(Item::None), value.into());
        Ok(())
    }

    /// Takes out the keys that the released `Manifest` has no field for, and returns those it found.
    pub(crate) fn remove_choices(&mut self) -> BTreeSet<&'static str> {
        let mut found = BTreeSet::new();
        let mut remove = |table: &mut dyn TableLike, keys: &[&'static str]| {
            found.extend(keys.iter().filter(|key| table.remove(key).is_some()));
        };
        remove(self.document.as_table_mut(), &CHOICES);
        for (key, item) in self.document.iter_mut() {
            let Some(table) = item.as_table_like_mut() else { continue };
            if key == "target" {
                remove(table, &["cpu"]);
            } else if key == Section::Packages.key() || key == Section::Pypi.key() {
                for entry in table.iter_mut().filter_map(|(_, entry)| entry.as_table_like_mut()) {
                    remove(entry, &["channel", "recipe", "index", "editable"]);
                }
            }
        }
        found
    }

    /// The keys of a section, as they are spelt.
    pub fn names(&self, section: Section) -> Vec<String> {
        let listed = self.requirements.iter().filter(|_| section == Section::Pypi);
        let mut names = self.keys_of(section.key());
        names.extend(listed.flat_map(|list| list.names(&self.document)));
        names
    }

    pub fn key_of(&self, section: Section, name: &str) -> Option<String> {
        self.names(section).into_iter().find(|key| section.same_name(key, name))
    }

    /// Adds `entry`, or changes the one of its name.
    pub fn add(&mut self, mut entry: ManifestEntry) -> Result<()> {
        if self.list_for(&entry).is_some()
            && let Some(list) = &self.requirements
        {
            return list.add(&mut self.document, &entry);
        }
        self.reconcile(&mut entry)?;
        let ManifestEntry { section, name, fields } = entry;
        let key = self.key_of(section, &name).unwrap_or(name);
        let table = self.table(section.key())?;
        let Some(item) = table.get_mut(&key) else {
            table.insert(&key, shortest(fields).into());
            return Ok(());
        };
        match item {
            _ if fields.is_empty() => {}
            Item::Table(old) => merge(old, &fields),
            _ => {
                let mut merged = item.as_inline_table().cloned().unwrap_or_default();
                if let Some(version) = item.as_str() {
                    merged.insert("version", version.into());
                }
                merge(&mut merged, &fields);
                replace(item, shortest(merged));
            }
        }
        Ok(())
    }

    /// Takes out the entry's own lines. Comments above it stay, since they may be about more.
    pub fn remove(&mut self, section: Section, key: &str) -> Result<()> {
        if let Some(list) = self.requirements.as_ref().filter(|_| section == Section::Pypi) {
            list.remove(&mut self.document, key)?;
        }
        if !self.keys_of(section.key()).iter().any(|own| own == key) {
            return Ok(());
        }
        let text = self.document.to_string();
        let parsed = Document::parse(text.as_str())?;
        let lines = || {
            let section = table_at(parsed.as_item(), &self.top)?.get(section.key())?;
            let table = section.as_table().filter(|table| !table.is_dotted())?;
            let (key, item) = table.get_key_value(key)?;
            let start = key.span()?.start;
            let end = item.as_value()?.span()?.end;
            let start = text[..start].rfind('\n').map_or(0, |at| at + 1);
            Some((start, text[end..].find('\n').map_or(text.len(), |at| end + at + 1)))
        };
        match lines() {
            Some((start, end)) => {
                self.document = [&text[..start], &text[end..]].concat().parse()?
            }
            None => drop(self.table(section.key())?.remove(key)),
        }
        Ok(())
    }

    /// One name may be both a package and a tool, but that is seldom what the user means.
    fn reconcile(&mut self, entry: &mut ManifestEntry) -> Result<()> {
        let name = &entry.name;
        let package = self.key_of(Section::Packages, name);
        let tool = self.key_of(Section::Tools, name);
        match (entry.section, package, tool) {
            (Section::Tools, Some(key), None) => {
                let old = self.table(Section::Packages.key())?.get(&key);
                let version = entry.fields.get("version").and_then(Value::as_str);
                if old.and_then(Item::as_str) == Some(version.unwrap_or("*"))
                    && !entry.fields.contains_key("pypi")
                {
                    report::say(format_args!("Moving `{name}` from [packages] to [tools]"));
                    self.remove(Section::Packages, &key)?;
                }
            }
            (Section::Packages, None, Some(_)) if entry.fields.contains_key("source") => {
                entry.section = Section::Tools;
            }
            (Section::Packages, None, Some(_)) => report::warn(format_args!(
                "`{name}` is also a tool, whose commands win; to change that one, use `tool:{name}`"
            )),
            _ => {}
        }
        Ok(())
    }

    fn table(&mut self, key: &str) -> Result<&mut dyn TableLike> {
        table_made_at(&mut self.document, &[&self.top[..], &[key.into()]].concat())
    }

    fn keys_of(&self, table: &str) -> Vec<String> {
        let table = table_at(self.document.as_item(), &[&self.top[..], &[table.into()]].concat());
        table.into_iter().flat_map(TableLike::iter).map(|(key, _)| key.into()).collect()
    }

    /// An entry that mlpkg's own table has already is changed there, since that one wins.
    fn list_for(&self, entry: &ManifestEntry) -> Option<&RequirementList> {
        let own = self.keys_of(Section::Pypi.key());
        let is_own = own.iter().any(|key| Section::Pypi.same_name(key, &entry.name));
        self.requirements.as_ref().filter(|_| !is_own && RequirementList::can_hold(entry))
    }
}

fn merge(old: &mut dyn TableLike, new: &InlineTable) {
    if ORIGIN_FIELDS.iter().any(|field| new.contains_key(field)) {
        for field in ORIGIN_FIELDS.iter().filter(|field| !new.contains_key(field)) {
            old.remove(field);
        }
    }
    // These say where to look for what an entry now gets from elsewhere.
    if ["path", "url", "git"].iter().any(|field| new.contains_key(field)) {
        old.remove("index");
    }
    if ORIGIN_FIELDS.iter().any(|field| new.contains_key(field)) && !new.contains_key("editable") {
        old.remove("editable");
    }
    if new.contains_key("source") {
        old.remove("channel");
        old.remove("recipe");
    }
    for (field, value) in new {
        replace(old.entry(field).or_insert(Item::None), value.clone());
    }
}

/// Keeps the comment after the old value.
fn replace(item: &mut Item, mut value: Value) {
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = value.into();
}

fn shortest(mut fields: InlineTable) -> Value {
    fields.fmt();
    match (fields.len(), fields.get("version")) {
        (0, _) => "*".into(),
        (1, Some(version)) => version.clone(),
        _ => fields.into(),
    }
}
