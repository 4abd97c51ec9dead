//! Puts programs behind scripts that set the export's variables, as `mlpkg run` would.

use std::collections::BTreeMap;

use anyhow::Result;

use super::files::{self, Content, Files, Item};
use super::python::INTERPRETER;
use super::sh::{self, ROOT};
use crate::formats::relpath::RelPath;
use crate::formats::variables::{Value, Variables};
use crate::realise::commands::{Command, Commands};
use crate::realise::merge::real_path;

const VARIABLES: &str = ".mlpkg/variables.sh";

/// Every command in `bin`, for a prefix that will be at `prefix`.
pub fn in_bin(files: &Files, prefix: &str) -> Commands {
    let names = files::below(files, "bin").filter(|(_, name)| !name.contains('/'));
    (names.filter(|(_, name)| !name.starts_with('.')))
        .map(|(path, name)| (name.into(), Command::new(format!("{prefix}/{path}"))))
        .collect()
}

/// Wraps those of the main closure's `commands` that need it. Scripts stay where their neighbours
/// expect them, and Python sets the variables by itself.
pub fn wrap_main(files: &mut Files, commands: &Commands) -> Result<()> {
    let symlinks = files::symlinks(files);
    let mut wrapped = BTreeMap::new();
    for (name, command) in commands {
        let called = program_of(command)?;
        let Some(real) = real_path(&symlinks, &called) else { continue };
        let is_compiled = files.get(&real).is_some_and(|item| item.elf().is_some());
        let has_settings = command.wrapper().is_some() || name != called.file_name();
        if has_settings || is_compiled && real.as_str() != INTERPRETER {
            let name_for_program = is_compiled.then(|| called.file_name().to_string());
            wrapped.insert(name.as_str(), (command, real, name_for_program));
        }
    }

    // A program stays in `bin`, because it may look for the rest of the prefix from there.
    let place = |real: &RelPath| match real.below("bin") {
        Some(name) if wrapped.contains_key(name) => RelPath::new(format!("bin/.{name}-wrapped")),
        _ => Ok(real.clone()),
    };
    for link in symlinks.keys() {
        if let Some(real) = real_path(&symlinks, link)
            && let (hidden, Some(item)) = (place(&real)?, files.get_mut(link))
            && hidden != real
        {
            item.content = Content::Symlink(link.route_to(&hidden));
        }
    }
    for (_, real, _) in wrapped.values() {
        if let Some(item) = files.remove(real) {
            files.insert(place(real)?, item);
        }
    }
    for (name, (command, real, name_for_program)) in &wrapped {
        let exec = sh::exec(&place(real)?, name_for_program.as_deref(), &command.args);
        add_wrapper(files, name, &exec, own_variables(command, Variables::default())?)?;
    }
    Ok(())
}

/// `variables` are set for this command alone.
pub fn wrap_tool(
    files: &mut Files,
    name: &str,
    command: &Command,
    variables: &Variables,
) -> Result<()> {
    let exec = sh::exec(&program_of(command)?, None, &command.args);
    add_wrapper(files, name, &exec, own_variables(command, variables.clone())?)
}

fn program_of(command: &Command) -> Result<RelPath> {
    RelPath::new(command.program.trim_start_matches(ROOT).trim_start_matches('/'))
}

fn own_variables(command: &Command, mut variables: Variables) -> Result<Variables> {
    if let Some(bin) = &command.own_bin {
        variables.set("PATH".parse()?, Value::Folders(vec![bin.clone()]));
    }
    for (name, text) in &command.variables {
        variables.set(name.parse()?, Value::Text(text.clone()));
    }
    Ok(variables)
}

fn add_wrapper(files: &mut Files, name: &str, exec: &str, variables: Variables) -> Result<()> {
    let path = RelPath::new(format!("bin/{name}"))?;
    let (find_root, exports) = (sh::find_root(&path), sh::exports(&variables));
    let script = format!("#!/bin/sh\n{find_root}. \"$mlpkg_root/{VARIABLES}\"\n{exports}{exec}");
    files.insert(path, Item::own(Content::script(script)));
    Ok(())
}

/// Adds the file that wrappers read `variables` from, and `bin/activate`.
pub fn add_variables(files: &mut Files, variables: &Variables) -> Result<()> {
    // Once only, so that what a program changes for its children stays changed.
    let script = format!(
        "[ \"${{MLPKG_EXPORT-}}\" = \"$mlpkg_root\" ] && return\n\
         export MLPKG_EXPORT=\"$mlpkg_root\"\n{}",
        sh::exports(variables)
    );
    files.insert(RelPath::new(VARIABLES)?, Item::own(Content::text(script)));
    let activate = Content::text(include_str!("scripts/activate.sh"));
    files.insert(RelPath::new("bin/activate")?, Item::own(activate));
    Ok(())
}
