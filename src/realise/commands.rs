//! Decides which commands a closure offers, and how each is started.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Result, anyhow};

use crate::error::Hint;
use crate::recipes::recipe::{Recipe, Words};
use crate::store::listing::{Entry, Listing};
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

/// The commands in `listing`, of an environment at `prefix`.
pub fn in_listing(listing: &Listing, prefix: &str) -> Commands {
    let in_bin = listing
        .entries
        .iter()
        .filter(|(path, entry)| path.folder() == "bin" && **entry != Entry::Folder);
    (in_bin.map(|(path, _)| path).filter(|path| !path.file_name().starts_with('.')))
        .map(|path| (path.file_name().into(), Command::new(format!("{prefix}/{path}"))))
        .collect()
}

/// Adds the other names and the arguments that `recipe` gives.
pub fn present(commands: &mut Commands, recipe: &Recipe, words: &Words) {
    let prefixes: Vec<_> =
        recipe.command_prefixes.iter().map(|prefix| words.expand(prefix)).collect();
    for (name, mut command) in commands.clone() {
        let mut stripped =
            prefixes.iter().filter(|it| !it.is_empty()).filter_map(|it| name.strip_prefix(it));
        let stem = stripped.next();
        for wrap in recipe
            .wraps
            .iter()
            .filter(|wrap| wrap.commands.iter().any(|it| it == stem.unwrap_or(&name)))
        {
            command.args.extend(wrap.args.iter().map(|arg| words.expand(arg)));
            command
                .variables
                .extend(wrap.env.iter().map(|(name, text)| (name.to_string(), words.expand(text))));
        }
        for alias in
            stem.into_iter().flat_map(|stem| prefixes.iter().map(move |it| format!("{it}{stem}")))
        {
            commands.insert(alias, command.clone());
        }
        commands.insert(name, command);
    }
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
