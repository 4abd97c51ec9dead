//! The text of a file to import, less what none of its formats gives a meaning.

use std::path::Path;

use anyhow::{Error, Result};

use crate::error::Hint;
use crate::text;

/// Reads a file with plain line ends, and without the invisible characters that web pages leave in copied text.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let text = text::read(path)?.replace("\r\n", "\n").replace('\r', "\n");
    Ok(text.replace('\u{a0}', " ").replace(['\u{200b}', '\u{feff}'], ""))
}

/// A line without its comment, which starts with a `#` at its beginning or after a space.
pub(super) fn without_comment(line: &str) -> &str {
    let mut hashes = line.match_indices('#').map(|(at, _)| at);
    let start = hashes.find(|&at| at == 0 || line[..at].ends_with(char::is_whitespace));
    line[..start.unwrap_or(line.len())].trim()
}

/// YAML's own message for these does not say which character it means.
pub(super) fn advise_on_yaml(error: Error, text: &str) -> Error {
    if text.lines().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        error.hint("indent with spaces, since YAML forbids tabs")
    } else if text.lines().any(|line| line.starts_with("```")) {
        error.hint("remove the ``` lines, which are Markdown")
    } else {
        error
    }
}
