//! Changes a manifest's text, and leaves the rest of it as the user wrote it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use toml_edit::{Document, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::entry::{Entry, Section};
use crate::names::platform::{MajorMinor, Platform};
use crate::os::host;
use crate::report;

/// A new manifest asks for no more than this, so that its lock serves older machines too.
const NEWEST_GLIBC: MajorMinor = MajorMinor(2, 28);

/// The fields that say which files an entry means. A new answer replaces all of the old one.
const ORIGIN_FIELDS: [&str; 9] =
    ["version", "packages", "source", "path", "url", "git", "rev", "subdirectory", "sha256"];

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
}

impl Editor {
    pub fn open(text: &str) -> Result<Self> {
        Ok(Self { document: text.replace("\r\n", "\n").parse()?, crlf: text.contains("\r\n") })
    }

    /// A manifest with no packages, for machines like this one.
    pub fn blank(name: &str) -> Result<Self> {
        let mut editor = Self { document: DocumentMut::new(), crlf: false };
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
        replace(self.document.entry(key).or_insert(Item::None), value.into());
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
                    remove(entry, &["channel", "recipe", "index"]);
                }
            }
        }
        found
    }

    /// The keys of a section, as they are spelt.
    pub fn names(&self, section: Section) -> Vec<String> {
        let table = self.document.get(section.key()).and_then(Item::as_table_like);
        table.into_iter().flat_map(TableLike::iter).map(|(key, _)| key.into()).collect()
    }

    pub fn key_of(&self, section: Section, name: &str) -> Option<String> {
        self.names(section).into_iter().find(|key| section.same_name(key, name))
    }

    /// Adds `entry`, or changes the one of its name.
    pub fn add(&mut self, mut entry: Entry) -> Result<()> {
        self.reconcile(&mut entry)?;
        let Entry { section, name, fields } = entry;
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
        let text = self.document.to_string();
        let parsed = Document::parse(text.as_str())?;
        let lines = || {
            let table = parsed.get(section.key())?.as_table().filter(|table| !table.is_dotted())?;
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
    fn reconcile(&mut self, entry: &mut Entry) -> Result<()> {
        let name = &entry.name;
        let package = self.key_of(Section::Packages, name);
        let tool = self.key_of(Section::Tools, name);
        match (entry.section, package, tool) {
            (Section::Tools, Some(key), None) => {
                let old = &self.document[Section::Packages.key()][&key];
                let version = entry.fields.get("version").and_then(Value::as_str);
                if old.as_str() == Some(version.unwrap_or("*")) {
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
        let item = self.document.entry(key).or_insert(Table::new().into());
        item.as_table_like_mut().with_context(|| format!("`{key}` is not a table"))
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
