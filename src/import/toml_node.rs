//! Walks a TOML file of another tool, and knows the line of each value.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::text::mistake::parse_toml;

pub(super) struct TomlFile<'a> {
    path: &'a Path,
    folder: PathBuf,
    line_ends: Vec<usize>,
    root: Spanned<DeValue<'a>>,
}

/// A value in a file. It prints as `FILE:LINE`.
#[derive(Clone, Copy)]
pub(super) struct TomlNode<'a> {
    file: &'a TomlFile<'a>,
    value: &'a Spanned<DeValue<'a>>,
    /// Its own key, or its list's.
    pub key: &'a str,
}

impl<'a> TomlFile<'a> {
    pub fn parse(path: &'a Path, text: &'a str) -> Result<Self> {
        // This parser explains a mistake, and the other keeps the positions.
        parse_toml::<toml::Table>(text)?;
        let root = Spanned::new(0..0, DeValue::Table(DeTable::parse(text)?.into_inner()));
        let folder = std::path::absolute(path)?.with_file_name("");
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self { path, folder, line_ends, root })
    }

    pub fn root(&'a self) -> TomlNode<'a> {
        TomlNode { file: self, value: &self.root, key: "" }
    }
}

impl<'a> TomlNode<'a> {
    /// The folder that the file's paths start from.
    pub fn folder(self) -> &'a Path {
        &self.file.folder
    }

    pub fn get(self, key: &str) -> Option<Self> {
        let (key, value) = self.value.get_ref().as_table()?.get_key_value(key)?;
        Some(Self { value, key: key.get_ref(), ..self })
    }

    /// Follows keys that have dots between them.
    pub fn at(self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self, Self::get)
    }

    pub fn is_table(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub fn as_str(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    pub fn text(self) -> Result<&'a str> {
        self.check(self.as_str().with_context(|| format!("`{}` needs text in quotes", self.key)))
    }

    pub fn text_at(self, path: &str) -> Result<Option<&'a str>> {
        self.at(path).map(Self::text).transpose()
    }

    pub fn flag_at(self, path: &str) -> Option<bool> {
        self.at(path)?.value.get_ref().as_bool()
    }

    pub fn integer_at(self, path: &str) -> Option<i64> {
        let integer = self.at(path)?.value.get_ref().as_integer()?;
        i64::from_str_radix(integer.as_str(), integer.radix()).ok()
    }

    /// Whether it is a table or a list with nothing in it.
    pub fn is_empty(self) -> bool {
        self.value.get_ref().as_table().map_or(self.items().is_empty(), |table| table.is_empty())
    }

    /// A date, with or without quotes.
    pub fn date(self) -> Option<String> {
        let bare = self.value.get_ref().as_datetime().map(ToString::to_string);
        bare.or(self.as_str().map(String::from))
    }

    /// The items of a list. Any other value is its own only item.
    pub fn items(self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            None => vec![self],
        }
    }

    pub fn items_at(self, path: &str) -> Vec<Self> {
        self.at(path).map(Self::items).unwrap_or_default()
    }

    /// The values of the table at `path`, in the file's order.
    pub fn entries_at(self, path: &str) -> Result<Vec<Self>> {
        let Some(node) = self.at(path) else { return Ok(Vec::new()) };
        let table = node.value.get_ref().as_table();
        let table = node.check(table.with_context(|| format!("`{}` must be a table", node.key)))?;
        let mut entries: Vec<_> =
            table.iter().map(|(key, value)| Self { value, key: key.get_ref(), ..self }).collect();
        entries.sort_by_key(|entry| entry.value.span().start);
        Ok(entries)
    }

    /// Puts this value's line on an error.
    pub fn check<T>(self, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| format!("line {} is wrong", self.line()))
    }

    pub fn wrong(self, complaint: impl fmt::Display) -> anyhow::Error {
        anyhow!("{complaint}").context(format!("line {} is wrong", self.line()))
    }

    fn line(self) -> usize {
        self.file.line_ends.partition_point(|&end| end < self.value.span().start) + 1
    }
}

impl fmt::Display for TomlNode<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.path.display(), self.line())
    }
}
