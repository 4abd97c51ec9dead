//! Writes sh that finds the export by its own path, wherever that has been unpacked.

use std::fmt::Write;

use crate::formats::relpath::RelPath;
use crate::formats::shell::quote;
use crate::formats::variables::{Value, Variables};

/// Stands for the export's folder in variables and arguments, until they are written out.
pub const ROOT: &str = "/mlpkg-export-root";

/// The running script's real path. `command -p` works whatever PATH holds.
pub const SELF: &str = r#"$(command -p readlink -f -- "$0")"#;

/// The line that sets `$mlpkg_root` in the script at `script`.
pub fn find_root(script: &RelPath) -> String {
    let up = "/*".repeat(script.split('/').count());
    format!("mlpkg_root={SELF}; mlpkg_root=${{mlpkg_root%{up}}}\n")
}

/// One word that expands to `text`, with the export's folder for [`ROOT`].
pub fn word(text: &str) -> String {
    let quoted = |piece: &str| {
        if piece.is_empty() && !text.is_empty() { String::new() } else { quote(piece) }
    };
    text.split(ROOT).map(quoted).collect::<Vec<_>>().join(r#""$mlpkg_root""#)
}

pub fn exports(variables: &Variables) -> String {
    let mut lines = String::new();
    for (name, value) in variables.iter() {
        let _ = match value {
            Value::Text(text) => writeln!(lines, "export {name}={}", word(text)),
            Value::Folders(folders) if folders.is_empty() => Ok(()),
            Value::Folders(folders) => {
                let ours = word(&folders.join(":"));
                writeln!(lines, r#"export {name}={ours}"${{{name}:+:${name}}}""#)
            }
            Value::Default { default } => {
                writeln!(lines, r#"[ "${{{name}+set}}" ] || export {name}={}"#, word(default))
            }
        };
    }
    lines
}
