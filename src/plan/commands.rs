//! A command that a closure offers, and how it is started.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, anyhow};

use crate::error::Hint;
use crate::names::relpath::RelPath;
use crate::recipes::recipe::{Recipe, Words, Wrap};
use crate::text::shell::quote;

/// Commands by the name that the user types.
pub type Commands = BTreeMap<String, Command>;

#[derive(Clone)]
pub struct Command {
    /// The program's whole path.
    pub program: String,
    /// Goes first on PATH while it runs.
    pub own_bin: Option<String>,
    pub args: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

/// Adds the other names and the arguments that `recipe` gives.
pub fn present(commands: &mut Commands, recipe: &Recipe, words: &Words) {
    let prefixes: Vec<_> =
        recipe.command_prefixes.iter().map(|prefix| words.expand(prefix)).collect();
    for (name, mut command) in commands.clone() {
        let mut triplets = prefixes.iter().filter(|prefix| !prefix.is_empty());
        let stem = triplets.find_map(|prefix| name.strip_prefix(prefix));
        let is_ours =
            |wrap: &&Wrap| wrap.commands.iter().any(|named| named == stem.unwrap_or(&name));
        for wrap in recipe.wraps.iter().filter(is_ours) {
            let variables =
                wrap.env.iter().map(|(name, text)| (name.to_string(), words.expand(text)));
            command.variables.extend(variables);
            command.args.extend(wrap.args.iter().map(|arg| words.expand(arg)));
        }
        if let Some(stem) = stem {
            let aliases = prefixes.iter().map(|prefix| format!("{prefix}{stem}"));
            commands.extend(aliases.map(|alias| (alias, command.clone())));
        }
        commands.insert(name, command);
    }
}

/// The commands among `paths`, which are files and symlinks of a prefix that is at `prefix`.
pub(crate) fn among<'a>(paths: impl IntoIterator<Item = &'a RelPath>, prefix: &str) -> Commands {
    let is_command = |path: &&RelPath| path.folder() == "bin" && !path.file_name().starts_with('.');
    let command =
        |path: &RelPath| (path.file_name().into(), Command::new(format!("{prefix}/{path}")));
    paths.into_iter().filter(is_command).map(command).collect()
}

/// Keeps just `names`, all of which must be there.
pub fn select(mut commands: Commands, names: &[String], tool: &str) -> Result<Commands> {
    let offered = commands.keys().cloned().collect::<Vec<_>>().join(", ");
    let absent = |name| {
        anyhow!("the tool `{tool}` has no command `{name}`").hint(format!("it has {offered}"))
    };
    names.iter().map(|name| commands.remove_entry(name).ok_or_else(|| absent(name))).collect()
}

impl Command {
    pub fn new(program: String) -> Self {
        Self { program, own_bin: None, args: Vec::new(), variables: BTreeMap::new() }
    }

    /// The script that starts it, unless a symlink will do.
    pub fn wrapper(&self) -> Option<String> {
        if self.own_bin.is_none() && self.args.is_empty() && self.variables.is_empty() {
            return None;
        }
        let mut script = String::from("#!/bin/sh\n");
        if let Some(bin) = &self.own_bin {
            let _ = writeln!(script, "export PATH={}\"${{PATH:+:$PATH}}\"", quote(bin));
        }
        for (name, value) in &self.variables {
            let _ = writeln!(script, "export {name}={}", quote(value));
        }
        let words: Vec<_> =
            [&self.program].into_iter().chain(&self.args).map(|word| quote(word)).collect();
        Some(format!("{script}exec {} \"$@\"\n", words.join(" ")))
    }
}
