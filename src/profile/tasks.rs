//! Runs a manifest's tasks. They are read from the project's file, so an edit needs no install.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};

use super::installed::Profile;
use super::overlay::Environ;
use super::record::MANIFEST;
use super::written::Written;
use crate::error::Hint;
use crate::manifest::{ManifestFile, Task, Tasks};
use crate::names::name::Name;
use crate::text;

/// In a frozen job it holds the tasks as they were at submission.
pub(crate) const JOB_TASKS_VARIABLE: &str = "MLPKG_JOB_TASKS";

/// The tasks of the manifest at `path`.
pub(super) fn tasks_in(path: &Path, variant: Option<&Name>) -> Result<Tasks> {
    // Every `run` asks, and most manifests have none.
    if !text::read(path).is_ok_and(|text| text.contains("tasks")) {
        return Ok(Tasks::default());
    }
    let ManifestFile { tasks, mut variants, .. } = Written::read(path)?.manifest;
    Ok(variant.and_then(|name| variants.remove(name)).map_or(tasks, |variant| variant.tasks))
}

impl Profile {
    pub(crate) fn tasks(&self) -> Result<Tasks> {
        if self.is_of_job()
            && let Some(frozen) = Environ::of_process().decode(JOB_TASKS_VARIABLE)
        {
            return Ok(frozen);
        }
        let installed = self.root.join(MANIFEST);
        let path = self
            .record
            .manifest_path
            .as_deref()
            .filter(|path| path.is_file())
            .unwrap_or(&installed);
        tasks_in(path, self.variant()?.as_ref())
    }

    /// The shell that runs `task` in `folder`. Its `args` follow the command, unless that places them itself.
    pub(crate) fn task_command(
        &self,
        name: &str,
        task: &Task,
        folder: Option<&Path>,
        args: &[OsString],
        driver: Option<&Path>,
    ) -> Result<Command> {
        let places_them = ["$@", "${@", "$1", "${1"].iter().any(|word| task.run.contains(word));
        let tail = if args.is_empty() || places_them { "" } else { " \"$@\"" };
        let script = format!("{}{tail}", task.run);
        // A here-document may keep the words from being told apart, and then the shell has to judge.
        let is_swallowed =
            shlex::split(&script).is_some_and(|words| words.last().is_none_or(|last| last != "$@"));
        if !tail.is_empty() && is_swallowed {
            return Err(anyhow!(
                "the task `{name}` ends in a comment, which would swallow its arguments"
            )
            .hint("put \"$@\" where they belong"));
        }
        let mut command = self.command("/bin/sh", driver)?;
        command.args(["-ec", &script, name]).args(args);
        if let Some(project) = folder.filter(|folder| folder.is_dir()) {
            command.current_dir(project).env("PWD", project);
        }
        Ok(command)
    }
}
