//! Starts a new shell in a profile, with the hook loaded whether or not the user has set it up.

use std::convert::Infallible;
use std::ffi::OsStr;
use std::fs::DirBuilder;
use std::io::{IsTerminal, stderr, stdin};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::Shell;
use super::session::STACK_VARIABLE;
use crate::error::Hint;
use crate::os::disk;
use crate::os::disk::temporary::{self, Evidence};
use crate::profile::{Environ, Profile};
use crate::store::Store;

/// What a pure shell keeps: the user, the terminal, a scheduler's choice of GPUs, and mlpkg's settings.
const KEPT: &[&str] = &[
    "CUDA_VISIBLE_DEVICES",
    "DISPLAY",
    "HOME",
    "LANG",
    "LOGNAME",
    "NO_COLOR",
    "SHELL",
    "SSH_AUTH_SOCK",
    "TERM",
    "TMPDIR",
    "TZ",
    "USER",
];
const KEPT_PREFIXES: &[&str] = &["LC_", "MLPKG_", "XDG_"];

/// Replaces this process with `program`. A `pure` one reads none of the user's startup files.
pub fn launch(program: &Path, profile: &Profile, pure: bool) -> Result<Infallible> {
    let variables = profile.variables_with_driver(&Store::open_default()?)?;
    let mut environ = Environ::of_process();
    environ.undo();
    environ.set(STACK_VARIABLE, None);
    if pure {
        environ.retain(is_kept);
    }
    environ.apply(profile, &variables)?;
    let mut command = environ.command(program);

    let shell = Shell::of_program(program);
    let interactive = stdin().is_terminal() && stderr().is_terminal();
    command.args(match shell {
        Some(Shell::Zsh) if pure && !interactive => Some("--no-rcs"),
        Some(Shell::Fish) if pure => Some("--no-config"),
        _ => None,
    });
    let mut startup = None;
    if let Some(shell) = shell.filter(|_| interactive) {
        let folder = startup.insert(startup_folder()?);
        load_hook(&mut command, shell, folder, pure)?;
    }
    let failure = command.exec();
    // Had the shell started, the startup file would have removed itself.
    if let Some(folder) = startup {
        let _ = disk::remove_tree(&folder);
    }
    Err(failure)
        .with_context(|| format!("cannot start {}", program.display()))
        .hint("set SHELL to your shell's path")
}

/// A private folder in `TMPDIR`. Those of shells that were killed as they started are removed.
fn startup_folder() -> Result<PathBuf> {
    let parent = std::path::absolute(std::env::temp_dir())?;
    let _ = temporary::sweep(&parent, Evidence::USUAL);
    let folder = temporary::path_in(&parent)?;
    let made = DirBuilder::new().mode(0o700).create(&folder);
    made.with_context(|| format!("cannot write in {}", parent.display()))?;
    Ok(folder)
}

fn is_kept(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    KEPT.contains(&&*name) || KEPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Makes `command` read a startup file, which is written in `folder`.
fn load_hook(command: &mut Command, shell: Shell, folder: &Path, pure: bool) -> Result<()> {
    // Only zsh minds the name.
    let file = folder.join(".zshenv");
    let mut lines = vec![format!("command rm -r -- {}", shell.quote(folder))];
    match shell {
        Shell::Bash => {
            command.arg("--rcfile").arg(&file);
            lines.extend((!pure).then(|| "[[ ! -r ~/.bashrc ]] || . ~/.bashrc".into()));
        }
        Shell::Zsh => {
            command.env("ZDOTDIR", folder);
            lines.push(match std::env::var_os("ZDOTDIR").filter(|_| !pure) {
                Some(own) => shell.assign("ZDOTDIR", own),
                None => "unset ZDOTDIR".into(),
            });
            let own = "[[ ! -r ${ZDOTDIR:-~}/.zshenv ]] || . ${ZDOTDIR:-~}/.zshenv";
            lines.push(if pure { "unsetopt rcs" } else { own }.into());
        }
        Shell::Fish => {
            command.arg("--init-command").arg(format!("source {}", shell.quote(&file)));
        }
    }
    lines.push(shell.hook()?);
    Ok(fs_err::write(file, lines.join("\n"))?)
}
