//! Puts programs behind scripts that set the export's variables, as `mlpkg run` would.

use anyhow::Result;

use super::files::{self, Content, Files, Item};
use super::python::INTERPRETER;
use super::sh::{self, ROOT};
use crate::formats::relpath::RelPath;
use crate::formats::variables::{Value, Variables};
use crate::realise::commands::{Command, Commands};
use crate::realise::merge::real_path;

/// Holds the wrapped programs. It is as deep as `bin`, so `$ORIGIN/../lib` stays right.
const HIDDEN_BIN: &str = ".bin";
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
pub fn wrap_main(files: &mut Files, mut commands: Commands) -> Result<()> {
    let symlinks = files::symlinks(files);
    let bin = format!("{ROOT}/bin/");
    let name_of = |command: &Command| command.program.replacen(&bin, "", 1);
    let real_of = |name: &str| real_path(&symlinks, &RelPath::new(format!("bin/{name}")).ok()?);
    let is_compiled = |name: &str| {
        let real = real_of(name).filter(|real| real.as_str() != INTERPRETER);
        real.is_some_and(|real| files.get(&real).is_some_and(|item| item.elf().is_some()))
    };
    let to_hide: Vec<_> = (commands.iter())
        .filter(|(name, command)| **name == name_of(command))
        .filter(|(name, command)| command.wrapper().is_some() || is_compiled(name))
        .map(|(name, _)| name.clone())
        .collect();
    let place = |path: RelPath| match path.below("bin") {
        Some(name) if to_hide.iter().any(|it| it == name) => format!("{HIDDEN_BIN}/{name}"),
        _ => path.to_string(),
    };

    for name in &to_hide {
        let hidden = RelPath::new(format!("{HIDDEN_BIN}/{name}"))?;
        let Some(mut item) = files.remove(format!("bin/{name}").as_str()) else { continue };
        if let (Content::Symlink(target), Some(real)) = (&mut item.content, real_of(name)) {
            *target = hidden.route_to(&place(real));
        }
        files.insert(hidden, item);
    }
    commands.retain(|name, command| *name != name_of(command) || to_hide.contains(name));
    for (name, mut command) in commands {
        command.program =
            format!("{ROOT}/{}", place(RelPath::new(format!("bin/{}", name_of(&command)))?));
        add_wrapper(files, &name, &command, &Variables::default())?;
    }
    Ok(())
}

/// `variables` are set for this command alone.
pub fn add_wrapper(
    files: &mut Files,
    name: &str,
    command: &Command,
    variables: &Variables,
) -> Result<()> {
    let path = RelPath::new(format!("bin/{name}"))?;
    let mut variables = variables.clone();
    if let Some(bin) = &command.own_bin {
        variables.set("PATH".parse()?, Value::Folders(vec![bin.clone()]));
    }
    for (name, text) in &command.variables {
        variables.set(name.parse()?, Value::Text(text.clone()));
    }
    let words: Vec<_> =
        [&command.program].into_iter().chain(&command.args).map(|it| sh::word(it)).collect();
    let script = format!(
        "#!/bin/sh\n{}. \"$mlpkg_root/{VARIABLES}\"\n{}exec {} \"$@\"\n",
        sh::find_root(&path),
        sh::exports(&variables),
        words.join(" ")
    );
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
