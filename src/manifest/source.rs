//! Finds the line of a manifest's key in the file that the user wrote.

use std::fmt::Display;

use anyhow::{Error, anyhow};
use toml_edit::Document;

/// The table of a pyproject.toml that has a manifest's keys.
pub(crate) const IN_PYPROJECT: [&str; 2] = ["tool", "mlpkg"];

#[derive(Clone, Copy)]
pub(crate) struct ManifestText<'a> {
    pub text: &'a str,
    /// The keys of the table that stands for the manifest's top.
    pub top: &'a [&'a str],
}

impl ManifestText<'_> {
    /// An error about the key at `path`, with the line of as much of that path as is there.
    pub fn wrong(self, path: &[&str], complaint: impl Display) -> Error {
        match self.line_of(path) {
            Some(line) => anyhow!("line {line}: {complaint}"),
            None => anyhow!("{complaint}"),
        }
    }

    fn line_of(self, path: &[&str]) -> Option<usize> {
        let document = Document::parse(self.text).ok()?;
        let mut item = document.as_item();
        let mut start = None;
        for wanted in self.top.iter().chain(path) {
            let Some(table) = item.as_table_like() else { break };
            let Some((key, inner)) = table.iter().find(|(key, _)| key.eq_ignore_ascii_case(wanted))
            else {
                break;
            };
            start = table.key(key)?.span().map(|span| span.start).or(start);
            item = inner;
        }
        Some(self.text.get(..start?)?.matches('\n').count() + 1)
    }
}
