//! Solves one closure, with the builds in it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Context, Result};
use pubgrub::Ranges;
use uv_pep440::Version;

use super::conda::CondaSolver;
use super::goal::Goal;
use super::gpu_notice::announce_cpu_builds;
use super::reasons::VersionReasons;
use super::refusals::Refusals;
use super::{conda_reasons, conflict, retarget};
use crate::build::Builder;
use crate::catalog::{Catalog, ClosureOutline, Outline, Role};
use crate::fetch::Fetcher;
use crate::lock::{CondaPackage, Pin, PinnedClosure, Pins, SdistMetadata};
use crate::mutex;
use crate::names::platform::Platform;
use crate::report;

pub struct Resolver<'a> {
    /// An sdist's metadata may take a build to learn.
    pub(super) builder: Builder<'a>,
    pub(super) catalog: &'a Catalog,
    /// What was learnt on this machine serves the platforms whose Python cannot run here.
    pub(super) sdists: Mutex<BTreeMap<Pin, (SdistMetadata, Option<String>)>>,
    /// The 403s that sent a chosen project to another index.
    pub(super) refusals: Refusals,
    pub(super) reasons: VersionReasons,
}

impl<'a> Resolver<'a> {
    pub(crate) fn with(builder: Builder<'a>, catalog: &'a Catalog) -> Self {
        Self {
            builder,
            catalog,
            sdists: Mutex::default(),
            refusals: Refusals::default(),
            reasons: VersionReasons::default(),
        }
    }

    pub(super) fn fetcher(&self) -> &'a Fetcher {
        self.builder.supplier.fetcher
    }

    /// The pins of a build whose result joins `consumer`.
    pub(super) fn lock_build(
        &self,
        build: &Outline,
        previous: &Pins,
        consumer: &PinnedClosure,
    ) -> Result<Pins> {
        let closures = build.closures.iter().map(|outline| {
            let consumer = (outline.role == Role::Main).then_some(consumer);
            let agrees =
                |fresh: &&PinnedClosure| consumer.is_none_or(|consumer| agree(fresh, consumer));
            match outline.fresh_among(previous).filter(agrees) {
                Some(fresh) => Ok(fresh.clone()),
                None => {
                    let previous = previous.closure(outline.platform, &outline.id);
                    self.solve(Goal { outline, previous, consumer })
                }
            }
        });
        Ok(Pins::new(closures.collect::<Result<_>>()?))
    }

    pub(super) fn solve(&self, goal: Goal) -> Result<PinnedClosure> {
        let ClosureOutline { name, platform, role, .. } = goal.outline;
        let solved = self.try_solve(goal, &[]);
        match (role, Platform::host().ok() == Some(*platform)) {
            (Role::Main, true) => solved,
            (_, true) => solved.with_context(|| format!("cannot resolve `{name}`")),
            (_, false) => solved.with_context(|| format!("cannot resolve `{name}` for {platform}")),
        }
    }

    /// Each package in `held` can only have the version that it has there.
    pub(super) fn try_solve(&self, goal: Goal, held: &[&CondaPackage]) -> Result<PinnedClosure> {
        let outline = goal.outline;
        let _spinner = report::spinner(match goal.consumer {
            Some(_) => "Resolving what a build needs".into(),
            None => format!("Resolving `{}`", outline.name),
        });
        let unmoved = CondaSolver::new(self.fetcher(), goal)?;
        let retargeted = goal
            .previous
            .map(|previous| retarget::loosen(&unmoved, previous))
            .transpose()?
            .flatten();
        let goal = Goal { previous: retargeted.as_ref().or(goal.previous), ..goal };
        let mut solver = CondaSolver::new(self.fetcher(), goal)?;
        for package in held {
            if let Ok(version) = package.version.parse::<Version>() {
                solver = solver.limited(&package.name, &Ranges::singleton(version));
            }
        }
        let mut closure = match self.solve_conda(goal, &solver)? {
            Ok(closure) => closure,
            // Nobody asked for it, and a machine with a GPU does not need it.
            Err(_) if outline.role == Role::DriverStub => {
                report::warn(format_args!(
                    "the channels have no driver stub for {}",
                    outline.platform
                ));
                outline.unsolved()
            }
            Err(reasons) => return Err(conflict::explain(&solver, &reasons)?),
        };
        if !outline.request.pypi.is_empty() {
            closure = self.solve_together(goal, &solver, closure)?;
        }
        if outline.role == Role::Main && goal.consumer.is_none() {
            announce_cpu_builds(&solver, &closure, goal.previous)?;
        }
        if report::is_verbose() && goal.consumer.is_none() {
            conda_reasons::note(&self.reasons, &solver, &closure)?;
        }
        closure.note_exceptions();
        Ok(closure)
    }

    /// The closure's conda packages and what recipes build beside them, or why there are none.
    pub(super) fn solve_conda(
        &self,
        goal: Goal,
        solver: &CondaSolver,
    ) -> Result<Result<PinnedClosure, String>> {
        let outline = goal.outline;
        let mut closure = match solver.solve(&outline.request.conda)? {
            Ok(records) => PinnedClosure { conda: solver.pin(&records)?, ..outline.unsolved() },
            Err(reasons) => return Ok(Err(reasons)),
        };
        for source in &outline.sources {
            // The consumer's own copy comes first, so that the package is built only once.
            let earlier = goal.consumer.into_iter().chain(goal.previous);
            let mut earlier = earlier.flat_map(|closure| &closure.sources);
            let earlier = earlier.find(|pinned| pinned.name == *source.recipe.name);
            let none = Pins::default();
            let build = self
                .lock_build(&source.build, earlier.map_or(&none, |pinned| &pinned.build), &closure)
                .with_context(|| {
                    format!("cannot resolve the build of {}", source.recipe.label())
                })?;
            closure.sources.push(source.pinned(build));
        }
        Ok(Ok(closure))
    }

    pub(super) fn remember_sdists(&self, closure: &PinnedClosure) {
        for sdist in &closure.sdists {
            let mut known = mutex::lock(&self.sdists);
            known
                .entry(sdist.pin.clone())
                .or_insert_with(|| (sdist.metadata.clone(), sdist.describe.clone()));
        }
    }
}

/// Whether a build's closure surely has `consumer`'s own version of all that it shares with it.
fn agree(build: &PinnedClosure, consumer: &PinnedClosure) -> bool {
    let same_conda = build.conda.iter().all(|ours| {
        consumer.conda.iter().all(|theirs| theirs.name != ours.name || theirs.sha256 == ours.sha256)
    });
    let same_sources = build.sources.iter().all(|ours| {
        consumer.sources.iter().all(|theirs| theirs.name != ours.name || theirs.has_pins_of(ours))
    });
    // Whether a project can have the consumer's version, only solving tells.
    same_conda && same_sources && build.request.pypi.is_empty()
}
