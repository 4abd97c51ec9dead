//! Learns what a project that must be built needs, from its PKG-INFO or its build backend.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use uv_normalize::PackageName;

use super::goal::Goal;
use super::resolver::Resolver;
use super::undeclared;
use crate::archive::Ignoring;
use crate::build::pyproject::BuildSystem;
use crate::catalog::GIT_VERSIONS;
use crate::error::Hint;
use crate::lock::{Found, Pin, PinnedClosure, PinnedSdist, Pins, SdistMetadata};
use crate::manifest::project::ProjectSettings;
use crate::mutex;
use crate::names::closure_id::ClosureId;
use crate::names::platform::Platform;
use crate::os::disk::file_within;
use crate::plan::{Hook, SourcePlan};
use crate::python::{self, Metadata};
use crate::report;

#[derive(Clone)]
pub(super) struct Examined {
    pub sdist: PinnedSdist,
    /// Its backend has yet to name more build requirements. Only a chosen sdist is worth that build.
    pub is_unasked: bool,
}

impl Resolver<'_> {
    /// The lock's entry for `pin`, but for its place among the other projects of `closure`.
    pub(super) fn examine_sdist(
        &self,
        goal: Goal,
        closure: &PinnedClosure,
        name: &PackageName,
        pin: Pin,
        found: Option<Found>,
    ) -> Result<Examined> {
        let earlier = goal.consumer.into_iter().chain(goal.previous).find_map(|closure| {
            Some((closure, closure.sdists.iter().find(|sdist| sdist.name == *name)?))
        });
        let mut sdist = PinnedSdist {
            name: name.clone(),
            version: String::new(),
            pin,
            describe: None,
            location: None,
            found,
            depends: Vec::new(),
            metadata: SdistMetadata::default(),
            build: earlier.map_or_else(Pins::default, |(_, old)| old.build.clone()),
        };
        // A setup.py answers according to its Python, its variables, its patches and what it can import.
        let still_holds = earlier.filter(|(old_closure, old)| {
            old.pin == sdist.pin
                && !old.metadata.core.is_empty()
                // The lock withholds addresses.
                && old.metadata.core.iter().all(|line| python::url_requirement_in(line).is_none())
                && old_closure.request.pypi_settings == closure.request.pypi_settings
                && old_closure.python_version() == closure.python_version()
                && shared_with(&old.build, old_closure) == shared_with(&old.build, closure)
        });
        let learn = |sdist: &mut PinnedSdist| {
            let mut is_unasked = false;
            match still_holds {
                Some((_, old)) => {
                    (sdist.metadata, sdist.describe) = (old.metadata.clone(), old.describe.clone())
                }
                None => is_unasked = self.learn(goal, closure, sdist)?,
            }
            let metadata = Metadata::parse(sdist.metadata.core.join("\n").as_bytes())?;
            ensure!(metadata.name == *name, "it holds the project `{}`", metadata.name);
            sdist.version =
                metadata.version.context("its version is not one of PEP 440")?.to_string();
            anyhow::Ok(is_unasked)
        };
        let is_unasked = learn(&mut sdist).with_context(|| cannot_tell(&sdist))?;
        Ok(Examined { sdist, is_unasked })
    }

    /// The entry of an sdist that was chosen, with all that its build requires.
    pub(super) fn complete_sdist(
        &self,
        goal: Goal,
        closure: &PinnedClosure,
        Examined { mut sdist, is_unasked }: Examined,
    ) -> Result<PinnedSdist> {
        if is_unasked {
            self.ask_build_requires(goal, closure, &mut sdist)
                .with_context(|| cannot_tell(&sdist))?;
        }
        for line in &mut sdist.metadata.core {
            *line = python::withhold_url(line);
        }
        Ok(sdist)
    }

    /// Solves the closures of its build, for a result that joins `closure`.
    pub(super) fn lock_sdist_build(
        &self,
        goal: Goal,
        closure: &PinnedClosure,
        sdist: &mut PinnedSdist,
    ) -> Result<()> {
        let outline = goal.outline.sdist_build(&sdist.name, &sdist.metadata)?;
        sdist.build = self
            .lock_build(&outline, &sdist.build, closure)
            .with_context(|| format!("cannot resolve the build of {}", describe(sdist)))?;
        Ok(())
    }

    /// Returns whether its backend was left unasked, though it could run here.
    fn learn(&self, goal: Goal, closure: &PinnedClosure, sdist: &mut PinnedSdist) -> Result<bool> {
        let supplier = self.builder.supplier;
        let is_native = closure.platform == Platform::host()?;
        let known = mutex::lock(&self.sdists).get(&sdist.pin).cloned();
        if let Some(known) = known.filter(|_| !is_native) {
            (sdist.metadata, sdist.describe) = known;
            return Ok(false);
        }
        report::say(format_args!("Examining {}", describe(sdist)));
        let manifest = goal.outline.manifest_file();
        let PinnedSdist { name, pin, found, .. } = &*sdist;
        let source =
            SourcePlan::of_project(name, pin, found.as_ref(), manifest, self.catalog.folder())?;
        let ProjectSettings { subdirectory, build, .. } = goal.outline.settings(name);
        let (tree, top) = match &source {
            SourcePlan::Folder { path, .. } if manifest.is_editable(name) => {
                (path.clone(), PathBuf::new())
            }
            _ => {
                supplier.source(&source).map(|(object, top)| (supplier.store.path(&object), top))?
            }
        };
        let folder = tree.join(top).join(subdirectory.as_deref().unwrap_or_default());
        let ignoring = if manifest.is_editable(name) { Ignoring::AsGit } else { Ignoring::Nothing };
        let mut files = ignoring.walk(&tree).flatten();
        sdist.metadata.compiled =
            files.any(|file| python::is_compiled_source(&file.file_name().to_string_lossy()));
        if has_version_from_git(&tree, &folder)? {
            sdist.describe = supplier.describe(&source)?;
        }
        let patches_it =
            |patch| self.catalog.patch(patch).is_ok_and(|patch| patch.mentions("pyproject.toml"));
        if build.requires.is_none() && build.patches.iter().any(patches_it) {
            report::warn(
                "[build-system] is read before patches apply; `requires` in `build` replaces its list",
            );
        }
        let requires = build.requires.unwrap_or(BuildSystem::of(&tree, &folder)?.requires);
        sdist.metadata.build_requires = requires.iter().map(|text| located(goal, text)).collect();
        let promised = static_metadata(&tree, &folder);
        if !is_native {
            sdist.metadata.core = promised.ok_or_else(|| {
                anyhow!(
                    "only running it would tell, and code for {} cannot run here",
                    closure.platform
                )
                .hint("lock on such a machine, or add this machine's platform to `platforms`")
            })?;
            return Ok(false);
        }
        // A checkout's PKG-INFO may be left from an old build, and the user's changes void the promise.
        let is_as_published = matches!(sdist.pin, Pin::File { .. })
            && build.patches.is_empty()
            && build.before.is_empty()
            && build.env.is_empty();
        if let Some(core) = promised.filter(|_| is_as_published) {
            sdist.metadata.core = core;
            return Ok(true);
        }
        self.ask_build_requires(goal, closure, sdist)?;
        sdist.metadata.core =
            python::resolving_fields(&self.ask(goal, closure, sdist, Hook::Metadata)?);
        Ok(false)
    }

    fn ask_build_requires(
        &self,
        goal: Goal,
        closure: &PinnedClosure,
        sdist: &mut PinnedSdist,
    ) -> Result<()> {
        let more = self.ask(goal, closure, sdist, Hook::Requires)?;
        let requires = &mut sdist.metadata.build_requires;
        requires.extend(String::from_utf8_lossy(&more).lines().map(|text| located(goal, text)));
        requires.sort();
        requires.dedup();
        Ok(())
    }

    /// Asks the project's build backend, and gives it from `closure` each module that it misses.
    fn ask(
        &self,
        goal: Goal,
        closure: &PinnedClosure,
        sdist: &mut PinnedSdist,
        hook: Hook,
    ) -> Result<Vec<u8>> {
        let mut answer = self.ask_once(goal, closure, sdist, hook);
        // Only the sandbox makes it harmless to try a project that nobody has named.
        let may_guess = !self.builder.options.no_sandbox;
        while let Err(error) = &answer
            && let Some(more) = undeclared::supplier(error, closure, may_guess)
            && !sdist.metadata.build_requires.contains(&more)
        {
            sdist.metadata.build_requires.push(more.clone());
            if self.lock_sdist_build(goal, closure, sdist).is_err() {
                break;
            }
            report::say(format_args!(
                "Giving the build of {} the closure's {more}, which it imports",
                sdist.name
            ));
            answer = self.ask_once(goal, closure, sdist, hook);
        }
        sdist.metadata.build_requires.sort();
        answer
    }

    /// Its build sees what it has asked for so far.
    fn ask_once(
        &self,
        goal: Goal,
        closure: &PinnedClosure,
        sdist: &mut PinnedSdist,
        hook: Hook,
    ) -> Result<Vec<u8>> {
        self.lock_sdist_build(goal, closure, sdist)?;
        let (build, key) = self.catalog.project_build(goal.outline, sdist, Some(hook))?;
        let answer = self.builder.build(&key, &build)?;
        Ok(fs_err::read(self.builder.supplier.store.path(&answer).join("answer"))?)
    }
}

/// What `closure` says about the packages and projects that `build` has too.
fn shared_with(build: &Pins, closure: &PinnedClosure) -> Vec<String> {
    let Some(build) = build.closure(closure.platform, &ClosureId::Main) else { return Vec::new() };
    let packages = closure
        .conda
        .iter()
        .filter(|package| build.conda.iter().any(|own| own.name == package.name));
    let projects = build.projects();
    let is_shared = |text: &&String| {
        python::parse_requirement(text).is_ok_and(|needed| projects.contains_key(&needed.name))
    };
    packages
        .map(|package| package.file.clone())
        .chain(closure.request.pypi.iter().filter(is_shared).cloned())
        .collect()
}

/// A build requirement loses its address where the manifest gives the project one.
fn located(goal: Goal, text: &str) -> String {
    let has_location = |project| {
        goal.outline.all_settings().get(&project).is_some_and(|said| said.location.is_some())
    };
    python::url_requirement(text)
        .filter(|requirement| has_location(requirement.name.clone()))
        .map_or_else(|| text.into(), python::without_url)
}

/// `project` lies in `tree`, which may be someone else's.
fn has_version_from_git(tree: &Path, project: &Path) -> Result<bool> {
    #[derive(Deserialize)]
    struct Signs {
        words: Vec<String>,
    }
    let Signs { words } = toml::from_str(GIT_VERSIONS)?;
    let read = |file| fs_err::read(file_within(tree, &project.join(file)).ok()??).ok();
    let mut texts = ["pyproject.toml", "setup.py", "setup.cfg"].into_iter().filter_map(read);
    Ok(texts.any(|text| {
        words.iter().any(|word| memchr::memmem::find(&text, word.as_bytes()).is_some())
    }))
}

/// What the project's PKG-INFO says, if it promises that every build will say the same.
fn static_metadata(source: &Path, project: &Path) -> Option<Vec<String>> {
    let bytes = fs_err::read(file_within(source, &project.join("PKG-INFO")).ok()??).ok()?;
    python::has_static_needs(&bytes).then(|| python::resolving_fields(&bytes))
}

fn cannot_tell(sdist: &PinnedSdist) -> String {
    format!("cannot tell what {} needs", describe(sdist))
}

fn describe(sdist: &PinnedSdist) -> String {
    match &sdist.pin {
        Pin::File { file, .. } => file.clone(),
        Pin::Commit { commit } => format!("{} at {}", sdist.name, &commit[..12]),
        Pin::Folder { .. } => format!("the folder of {}", sdist.name),
    }
}
