//! Keeps the commands in a hint about the profile that the user named.
//!
//! The library advises `mlpkg lock`, and does not know that `-f other.toml` led to it.

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

use crate::text::shell::quote;

/// The ids of the options that pick a profile, and how a hint writes them.
const PICKING: [(&str, &str); 3] = [("profile", "-p"), ("file", "-f"), ("variant", "--variant")];

/// `rendered` is the error of the command line that gave `matches`.
pub fn with_users_options(rendered: &str, mlpkg: &Command, matches: &ArgMatches) -> String {
    let mut innermost = matches;
    while let Some((_, inner)) = innermost.subcommand() {
        innermost = inner;
    }
    let complete_hint = |line: &str| {
        let parts = line.split('`');
        let parts = parts.map(|part| complete(part, mlpkg, innermost).unwrap_or(part.into()));
        parts.collect::<Vec<_>>().join("`")
    };
    let lines = rendered.split_inclusive('\n');
    lines
        .map(|line| if line.starts_with("hint: ") { complete_hint(line) } else { line.into() })
        .collect()
}

/// `None` unless `call` is a command that leaves its profile open.
fn complete(call: &str, mlpkg: &Command, matches: &ArgMatches) -> Option<String> {
    let mut words: Vec<_> = call.strip_prefix("mlpkg ")?.split(' ').map(String::from).collect();
    let command = mlpkg.find_subcommand(&words[0])?;
    let settles_it = |word: &String| {
        ["-p", "-f", "--profiles"].contains(&&**word) || word.starts_with("profile:")
    };
    if words.iter().any(settles_it) {
        return None;
    }
    let typed = |&(id, option): &(&str, &str)| {
        let value = matches.try_get_raw(id).ok()??.next()?;
        let is_wanted = matches.value_source(id) == Some(ValueSource::CommandLine)
            && command.get_arguments().any(|argument| argument.get_id() == id)
            && !words.iter().any(|word| word == option);
        is_wanted.then(|| format!("{option} {}", quote(&value.to_string_lossy())))
    };
    let options: Vec<_> = PICKING.iter().filter_map(typed).collect();
    words.splice(1..1, options);
    Some(format!("mlpkg {}", words.join(" ")))
}
