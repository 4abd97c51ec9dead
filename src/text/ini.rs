//! INI files, read as Python reads them.
//!
//! Nothing is escaped or quoted, and only a whole line is a comment, so a URL keeps its `#` and `;`.

use anyhow::{Result, anyhow};
use configparser::ini::{Ini, IniDefault};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum IniDialect {
    /// In `pip.conf` and `setup.cfg`, `=` or `:` ends a key, keys are put in lower case, and a
    /// line that is indented further than its key continues the value.
    Config,
    /// In `entry_points.txt`, only `=` ends a key, keys keep their case, and indentation means
    /// nothing.
    EntryPoints,
}

/// An entry is not `Debug`, since its value may hold a password.
pub(crate) struct IniEntry {
    pub section: String,
    pub key: String,
    /// The value's lines are trimmed, and joined by `\n`. A line with no delimiter has none.
    pub value: Option<String>,
}

/// The entries in the file's order. A key that a section repeats appears once, with its last value.
/// An error gives the number of the line, and never its text.
pub(crate) fn parse_ini(text: &str, dialect: IniDialect) -> Result<Vec<IniEntry>> {
    let is_config = dialect == IniDialect::Config;
    let mut options = IniDefault::default();
    options.case_sensitive = true;
    options.enable_inline_comments = false;
    options.multiline = is_config;
    options.delimiters = if is_config { vec!['=', ':'] } else { vec!['='] };
    let sections = Ini::new_from_defaults(options).read(text.into()).map_err(|why| anyhow!(why))?;
    let mut entries = Vec::new();
    for (section, values) in sections {
        entries.extend(values.into_iter().map(|(key, value)| IniEntry {
            section: section.clone(),
            key: if is_config { key.to_lowercase() } else { key },
            value: value.map(|value| value.trim().into()),
        }));
    }
    Ok(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, dialect: IniDialect) -> Vec<String> {
        let show = |IniEntry { section, key, value }| {
            format!("{section}|{key}|{}", value.unwrap_or_default())
        };
        parse_ini(text, dialect).unwrap().into_iter().map(show).collect()
    }

    #[test]
    fn a_value_goes_on_over_deeper_lines_and_keeps_every_character() {
        let text =
            "[Top]\r\n  Links:\n    http://h/a#b ;c\n# note\n    'd\\n'\n  next = a=b:c\n; note";
        let expected = ["Top|links|http://h/a#b ;c\n'd\\n'", "Top|next|a=b:c"];
        assert_eq!(read(text, IniDialect::Config), expected);
    }

    #[test]
    fn entry_points_keep_their_case_and_colons_however_they_are_indented() {
        let text = "[s]\nZ:a = m:f\n  B = m:g";
        assert_eq!(read(text, IniDialect::EntryPoints), ["s|Z:a|m:f", "s|B|m:g"]);
    }

    #[test]
    fn an_error_does_not_quote_the_line() {
        for text in ["[a]\n[s3cret", "[a]\n= s3cret"] {
            let error = parse_ini(text, IniDialect::Config).err().unwrap().to_string();
            assert!(error.starts_with("line 2") && !error.contains("s3cret"), "{error}");
        }
    }
}
