//! Writes sh that finds the export by its own path, wherever that has been unpacked.

use std::fmt::Write;

use crate::binary::shebang::Script;
use crate::names::relpath::RelPath;
use crate::recipes::variables::{HOME_WORD, Value, Variables};
use crate::text::shell::quote;

pub(super) use crate::recipes::variables::EXPORT_WORD as ROOT;

/// The running script's real path. `command -p` works whatever PATH holds.
pub const SELF: &str = r#"$(command -p readlink -f -- "$0")"#;

pub const SHELLS: [&str; 4] = ["sh", "bash", "dash", "ksh"];

/// The name of the program that reads `script`.
pub fn language<'a>(script: &Script<'a>) -> &'a str {
    match script.program() {
        "env" => script.argument.split(' ').find(|it| !it.starts_with('-')).unwrap_or_default(),
        program => program,
    }
}

/// The line that sets `$mlpkg_root` in the script at `script`.
pub fn find_root(script: &RelPath) -> String {
    find_root_as("mlpkg_root", script)
}

pub fn find_root_as(variable: &str, script: &RelPath) -> String {
    let up = "/*".repeat(script.split('/').count());
    format!("{variable}={SELF}; {variable}=${{{variable}%{up}}}\n")
}

/// One word that expands to `text`, with the export's folder for [`ROOT`] and the user's for [`HOME_WORD`].
fn word(text: &str) -> String {
    let quoted = |piece: &str| {
        if piece.is_empty() && !text.is_empty() { String::new() } else { quote(piece) }
    };
    let at_home =
        |piece: &str| piece.split(HOME_WORD).map(quoted).collect::<Vec<_>>().join(r#""${HOME-}""#);
    text.split(ROOT).map(at_home).collect::<Vec<_>>().join(r#""$mlpkg_root""#)
}

/// The lines that run `program`, as if it were called `name`. Programs may do different things
/// under different names, and only bash can pass one on. With `-p` it reads no startup file.
pub fn exec(program: &RelPath, name: Option<&str>, arguments: &[String]) -> String {
    let words = [format!("{ROOT}/{program}")].into_iter().chain(arguments.iter().cloned());
    let words: String = words.map(|it| word(&it) + " ").collect();
    let renamed = name.filter(|name| *name != program.file_name()).map(|name| {
        let name = word(&format!("{ROOT}/{}/{name}", program.folder()));
        format!(
            "[ -x /bin/bash ] && exec /bin/bash -pc 'exec -a \"$0\" \"$@\"' {name} {words}\"$@\"\n"
        )
    });
    format!("{}exec {words}\"$@\"\n", renamed.unwrap_or_default())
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
