//! Writes sh that finds the export by its own path, wherever that has been unpacked.

use std::fmt::Write;

use crate::binary::shebang::Script;
use crate::names::relpath::RelPath;
use crate::recipes::variables::{HOME_WORD, Value, Variables};
use crate::text::shell::quote;

pub(super) use crate::recipes::variables::EXPORT_WORD as ROOT;

/// The running script's real path. `command -p` works whatever PATH holds.
pub const SELF: &str = r#"$(command -p readlink -f -- "$0")"#;

/// Leads to the export's folder in each of its processes, whose starters open that as this descriptor.
/// It stands wherever a file names its prefix and cannot work that out. Unlike a path in /tmp, no
/// other user of the machine can put anything there.
pub const ANCHOR: &str = "/proc/self/fd/987";
/// Opens it on `$0`, in bash. Under a low `ulimit -n` that fails, and the program runs without.
const OPEN_ANCHOR: &str = r#"{ exec 987<"$0"; } 2>/dev/null"#;

pub const SHELLS: [&str; 4] = ["sh", "bash", "dash", "ksh"];

/// The name of the program that reads `script`.
pub fn language<'a>(script: &Script<'a>) -> &'a str {
    match script.program() {
        "env" => through_env(script).0,
        program => program,
    }
}

/// The program that `#!/usr/bin/env` runs, and the words before and after it.
pub fn through_env<'a>(script: &Script<'a>) -> (&'a str, Vec<&'a str>, &'a str) {
    let options = ["--split-string=", "--split-string", "-S"];
    let mut rest = options
        .iter()
        .find_map(|option| script.argument.strip_prefix(option))
        .unwrap_or(script.argument);
    let mut before = Vec::new();
    loop {
        rest = rest.trim_start();
        let (word, after) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
        let is_value =
            before.last().is_some_and(|option| ["-u", "--unset", "-C", "--chdir"].contains(option));
        if word.is_empty() || !(is_value || word.starts_with('-') || word.contains('=')) {
            return (word, before, after.trim_start());
        }
        before.push(word);
        rest = after;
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

/// The lines that run `program` with the [`ANCHOR`] open, as if it were called `name`. Programs may
/// do different things under different names. Only bash can do either, and with `-p` it reads no
/// startup file.
pub fn exec(program: &RelPath, name: Option<&str>, arguments: &[String]) -> String {
    let words = [format!("{ROOT}/{program}")].into_iter().chain(arguments.iter().cloned());
    let words: String = words.map(|text| word(&text) + " ").collect();
    let name =
        word(&format!("{ROOT}/{}/{}", program.folder(), name.unwrap_or(program.file_name())));
    format!(
        "[ -x /bin/bash ] && exec /bin/bash -pc '{OPEN_ANCHOR}; exec -a \"$@\"' \"$mlpkg_root\" {name} {words}\"$@\"\n\
         exec {words}\"$@\"\n"
    )
}

/// The command with which a shell script starts again with the [`ANCHOR`] open, at most once.
pub fn open_anchor() -> String {
    let reasons_not_to = [
        &format!(r#"[ {ANCHOR} -ef "$mlpkg_root" ]"#),
        r#"[ "${MLPKG_ANCHORED-}" = $$ ]"#,
        "[ ! -x /bin/bash ]",
        r#"[ ! -x "$0" ]"#,
    ];
    let again = format!(r#"{OPEN_ANCHOR}; [[ $1 = */* ]] || set -- "./$@"; exec "$@""#);
    let start =
        format!(r#"MLPKG_ANCHORED=$$ exec /bin/bash -pc '{again}' "$mlpkg_root" "$0" "$@""#);
    format!("{} || {start}", reasons_not_to.join(" || "))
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
