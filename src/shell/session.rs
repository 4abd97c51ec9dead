//! Which profiles a shell has activated, and what each event does to them.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::dialect::Watch;
use super::{ProjectFolder, Shell};
use crate::error;
use crate::manifest::{FILE_NAME, PYPROJECT};
use crate::names::name::ProfileName;
use crate::profile::{Environ, Profile};
use crate::report;
use crate::store::Store;

pub(super) const STACK_VARIABLE: &str = "MLPKG_STACK";
/// The hook evaluates only output that starts so, and prints any other, such as help.
const SCRIPT_HEADER: &str = "# mlpkg";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Event {
    FirstPrompt,
    Prompt,
    /// An mlpkg command has changed something. Scripts have no prompt to notice that.
    Command,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Stack {
    /// Only the last is applied. The others wait for `deactivate`.
    profiles: Vec<ProfileName>,
    /// The project whose folder the shell was last seen in.
    visit: Option<(ProfileName, ProjectVisit)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum ProjectVisit {
    /// Not allowed or not installed.
    Waiting,
    /// Activated on entering, so deactivated on leaving.
    Entered,
    /// The user has chosen what is active here.
    Overruled,
}

/// One exchange with a shell's hook.
pub struct Session<'a> {
    store: &'a Store,
    pid: u32,
    environ: Environ,
    stack: Stack,
    project: Option<ProjectFolder>,
}

impl<'a> Session<'a> {
    /// Takes up the state of the shell whose process id is `pid`.
    pub fn resume(store: &'a Store, pid: u32) -> Result<Self> {
        let environ = Environ::of_process();
        let project = ProjectFolder::around_here(store)?;
        let mut stack: Stack = environ.decode(STACK_VARIABLE).unwrap_or_default();
        let applied = environ.overlay().map(|overlay| overlay.profile);
        // `run` or `shell` has started this shell in a profile of the user's choice.
        if stack.profiles.last() != applied.as_ref() {
            let visit =
                project.as_ref().map(|project| (project.name.clone(), ProjectVisit::Overruled));
            stack = Stack { profiles: applied.into_iter().collect(), visit };
        }
        Ok(Self { store, pid, environ, stack, project })
    }

    pub fn activate(&mut self, profile: &Profile) -> Result<()> {
        self.hold(profile)?;
        self.environ.apply(profile, &profile.variables_with_driver(self.store)?)?;
        self.overrule(&profile.name);
        self.stack.profiles.retain(|name| *name != profile.name);
        self.stack.profiles.push(profile.name.clone());
        Ok(())
    }

    /// With nothing active this only warns, so that a script under `set -e` may always call it.
    pub fn deactivate(&mut self) {
        match self.stack.profiles.pop() {
            Some(name) => self.overrule(&name),
            None => report::warn("no profile is active"),
        }
        self.apply_top();
    }

    pub fn handle(&mut self, event: Event) {
        if event == Event::FirstPrompt {
            self.environ.reassert_folders();
        }
        if event != Event::Command {
            self.visit_folder();
        }
        self.apply_top();
    }

    /// What the hook evaluates.
    pub fn script(mut self, shell: Shell) -> Result<String> {
        if self.stack == Stack::default() {
            self.environ.set(STACK_VARIABLE, None);
        } else {
            self.environ.encode(STACK_VARIABLE, &self.stack)?;
        }
        let old = Environ::of_process();
        let mut lines = vec![SCRIPT_HEADER.to_string()];
        for (name, value) in self.environ.changes_from(&old) {
            // Only valid names are ever changed.
            let name = name.to_string_lossy();
            let Some(value) = value else {
                lines.push(format!("_mlpkg_unset {name}"));
                continue;
            };
            ensure!(!value.as_bytes().contains(&0), "the value of {name} holds a NUL character");
            if old.get(&name).is_none() {
                lines.push(format!("_mlpkg_keep_unexported {name}"));
            }
            lines.push(format!("_mlpkg_export {name} {}", shell.quote(value)));
        }
        let mark = self.stack.profiles.last().map(|name| {
            let profile = self.profile(name);
            format!("({}) ", profile.map_or(name.to_string(), |profile| profile.short_name()))
        });
        // The hook cannot tell which pyproject.toml is a manifest, so it asks at each that it meets.
        let here = std::env::current_dir().unwrap_or_default();
        let has_file =
            |folder: &&Path| [FILE_NAME, PYPROJECT].iter().any(|file| folder.join(file).is_file());
        let folder = here.ancestors().find(has_file);
        lines.push(shell.assign("_mlpkg_mark", mark.unwrap_or_default()));
        lines.push(shell.assign("_mlpkg_project", folder.unwrap_or(Path::new(""))));
        lines.push(shell.watch(&self.watches()));
        Ok(lines.join("\n"))
    }

    fn watches(&self) -> Vec<Watch> {
        let mut watches = Vec::new();
        if let Some(overlay) = self.environ.overlay() {
            let mut lenders = self.store.lenders().iter();
            let lender = lenders.find(|lender| overlay.root.starts_with(lender.objects_folder()));
            let link = lender.unwrap_or(self.store).profile_path(&overlay.profile);
            watches.push(Watch::Leads(link, Some(overlay.root)));
        }
        if let Some(project) = &self.project {
            let link = self.store.profile_path(&project.name);
            let folder = fs_err::canonicalize(&link).ok();
            watches.push(Watch::Leads(link, folder));
            let record = project.record(self.store);
            watches.push(if record.exists() {
                Watch::Exists(record)
            } else {
                Watch::Leads(record, None)
            });
        }
        watches
    }

    fn overrule(&mut self, name: &ProfileName) {
        if let Some((_, visit)) = self.stack.visit.as_mut().filter(|(visited, _)| visited == name) {
            *visit = ProjectVisit::Overruled;
        }
    }

    fn visit_folder(&mut self) {
        let Self { store, stack, project, .. } = self;
        let last = stack.visit.take();
        if let (Some((name, visit)), Some(project)) = (&last, &project)
            && *name == project.name
            && (*visit == ProjectVisit::Overruled
                || *visit == ProjectVisit::Entered && project.record(store).exists())
        {
            stack.visit = last;
            return;
        }
        if let Some((left, ProjectVisit::Entered)) = &last {
            stack.profiles.retain(|name| name != left);
        }
        let Some(project) = project else { return };
        let visit = if stack.profiles.contains(&project.name) {
            ProjectVisit::Overruled
        } else if let Err(obstacle) = project.require_ready(store) {
            if last.is_none_or(|(name, _)| name != project.name) {
                warn(&obstacle);
            }
            ProjectVisit::Waiting
        } else {
            stack.profiles.push(project.name.clone());
            ProjectVisit::Entered
        };
        stack.visit = Some((project.name.clone(), visit));
    }

    /// Applies the current generation of the last profile that can still be used.
    fn apply_top(&mut self) {
        while let Some(name) = self.stack.profiles.last().cloned() {
            let Err(error) = self.apply(&name) else { return };
            warn(&error.context(format!("leaving `{name}`")));
            self.stack.profiles.pop();
            if self.stack.visit == Some((name.clone(), ProjectVisit::Entered)) {
                self.stack.visit = Some((name, ProjectVisit::Waiting));
            }
        }
        self.environ.undo();
    }

    /// What `name` means in this shell, which may be part of a frozen job.
    fn profile(&self, name: &ProfileName) -> Result<Profile> {
        Profile::of_job(self.store, name)?.map_or_else(|| Profile::current(self.store, name), Ok)
    }

    fn apply(&mut self, name: &ProfileName) -> Result<()> {
        let profile = self.profile(name)?;
        self.hold(&profile)?;
        let variables = profile.variables_with_driver(self.store)?;
        match self.environ.overlay().filter(|overlay| overlay.profile == *name) {
            Some(overlay) if overlay.root == profile.root => Ok(()),
            Some(_) => self.environ.follow(&profile, &variables),
            None => self.environ.apply(&profile, &variables),
        }
    }

    /// Keeps the generation from `gc` while the shell lives.
    fn hold(&self, profile: &Profile) -> Result<()> {
        profile.enter(self.store)?;
        profile.hold_for(self.store, self.pid);
        Ok(())
    }
}

/// The user ran no command, so the message says who is speaking.
fn warn(problem: &anyhow::Error) {
    report::say(error::render(problem).replacen("error:", "mlpkg:", 1).trim_end());
}
