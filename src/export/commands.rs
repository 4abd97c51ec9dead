//! Puts programs behind scripts that set the export's variables, as `mlpkg run` would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::files::{self, Content, Files, Item};
use super::host;
use super::python::INTERPRETER;
use super::sh::{self, ROOT};
use crate::binary::shebang::Script;
use crate::names::relpath::RelPath;
use crate::plan::commands::{Command, Commands};
use crate::realise::merge::real_path;
use crate::recipes::variables::{EXPORT_VARIABLES, Value, Variables};

const VARIABLES: &str = ".mlpkg/variables.sh";

/// What a command is, which decides how it gets the variables.
#[derive(PartialEq)]
enum Kind {
    Compiled,
    /// It can read them itself, and so keeps the `$0` that many act on.
    ShellScript,
    OtherScript,
    /// Python sets them by itself, and what cannot be run needs none.
    NeedsNothing,
}

impl Kind {
    fn of(item: &Item) -> Result<Self> {
        if item.elf().is_some() {
            return Ok(Self::Compiled);
        }
        if !(item.content.is_executable() && item.content.is_script()?) {
            return Ok(Self::NeedsNothing);
        }
        let contents = item.content.read()?;
        let Some(script) = Script::parse(&contents) else { return Ok(Self::NeedsNothing) };
        let language = sh::language(&script);
        Ok(if language.starts_with("python") || script.body.starts_with(b"'''exec'") {
            Self::NeedsNothing
        } else if sh::SHELLS.contains(&language) && !hands_itself_over(&script) {
            Self::ShellScript
        } else {
            Self::OtherScript
        })
    }
}

/// Whether it only starts as sh, like Tcl's `exec tclsh "$0"`, so that a line of sh would break it.
fn hands_itself_over(script: &Script) -> bool {
    String::from_utf8_lossy(script.body).lines().take(10).any(|line| {
        let mut words = line.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
        words.any(|word| word == "exec") && words.any(|word| word == "$0")
    })
}

/// Wraps those of the main closure's `commands` that need it, and returns the shell scripts that
/// are left for [`add_variables_to_scripts`].
pub fn wrap_main(files: &mut Files, commands: &Commands) -> Result<Vec<RelPath>> {
    let symlinks = files::symlinks(files);
    let mut wrapped = BTreeMap::new();
    let mut shell_scripts = Vec::new();
    for (name, command) in commands {
        let called = program_of(command)?;
        let Some(real) = real_path(&symlinks, &called) else { continue };
        let kind = match files.get(&real) {
            Some(item) if real.as_str() != INTERPRETER => Kind::of(item)?,
            _ => Kind::NeedsNothing,
        };
        let is_compiled = kind == Kind::Compiled;
        let has_settings = command.wrapper().is_some() || called.below("bin") != Some(name);
        if has_settings || matches!(kind, Kind::Compiled | Kind::OtherScript) {
            let name_for_program = is_compiled.then(|| called.file_name().to_string());
            wrapped.insert(name.as_str(), (command, real, name_for_program));
        } else if kind == Kind::ShellScript {
            shell_scripts.push(called);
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
    Ok(shell_scripts)
}

/// The path that a file had before [`wrap_main`] moved it.
pub fn unwrapped(path: &RelPath) -> Result<RelPath> {
    match path.strip_prefix("bin/.").and_then(|name| name.strip_suffix("-wrapped")) {
        Some(name) => RelPath::new(format!("bin/{name}")),
        None => Ok(path.clone()),
    }
}

/// Makes shell scripts read the variables first. One that a stranger sources has the stranger's
/// `$0`, finds no export there, and goes on without them.
pub fn add_variables_to_scripts(files: &mut Files, scripts: &[RelPath]) -> Result<()> {
    let symlinks = files::symlinks(files);
    let scripts: BTreeSet<_> =
        scripts.iter().filter_map(|script| real_path(&symlinks, script)).collect();
    for path in scripts {
        let Some(item) = files.get_mut(&path) else { continue };
        let contents = item.content.read()?;
        let Some(script) = Script::parse(&contents) else { continue };
        let shebang = contents[..contents.len() - script.body.len()].trim_ascii_end();
        let (find_top, file) =
            (sh::find_root_as("mlpkg_top", &path), format!("$mlpkg_top/{VARIABLES}"));
        let lines = format!(
            "\n{find_top}if [ -f \"{file}\" ]; then mlpkg_root=$mlpkg_top; {anchor}; . \"{file}\"; fi\n",
            anchor = sh::open_anchor()
        );
        item.content = Content::script([shebang, lines.as_bytes(), script.body].concat());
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
    let find_root = sh::find_root(&path);
    let exports = sh::exports(&variables);
    let script = format!("#!/bin/sh\n{find_root}. \"$mlpkg_root/{VARIABLES}\"\n{exports}{exec}");
    files.insert(path, Item::own(Content::script(script)));
    Ok(())
}

/// Adds the file that wrappers read `variables` from, and `bin/activate`.
pub fn add_variables(files: &mut Files, variables: &Variables) -> Result<()> {
    // Once only, so that what a program changes for its children stays changed.
    let script = format!(
        "[ \"${{MLPKG_EXPORT-}}\" = \"$mlpkg_root\" ] && return\n\
         export MLPKG_EXPORT=\"$mlpkg_root\"\n{}{}",
        sh::exports(variables),
        host::sh_lines()
    );
    host::add_script(files)?;
    files.insert(RelPath::new(VARIABLES)?, Item::own(Content::text(script)));
    let listed = Content::text(serde_json::to_string_pretty(variables)?);
    files.insert(RelPath::new(EXPORT_VARIABLES)?, Item::own(listed));
    let activate = Content::text(include_str!("scripts/activate.sh"));
    files.insert(RelPath::new("bin/activate")?, Item::own(activate));
    Ok(())
}
