//! Turns a manifest into a lock, for the manifest's target rather than for this machine.
//!
//! Each closure is solved on its own: conda packages first, then PyPI projects on top of them. Whatever
//! must be built gets a nested lock, solved the same way, but bound to the closure that it is for.

mod conda;
mod conflict;
mod ownership;
mod projects;
pub mod pypi;
mod python;
mod sdist;
mod update;

use std::collections::BTreeMap;
use std::sync::{Mutex, Once, PoisonError};

use anyhow::{Context, Result};

use self::conda::CondaSolver;
pub use self::update::Update;
use crate::catalog::{ClosureOutline, Outline, Role};
use crate::lock::{Closure, Lock, Pin, SdistMetadata};
use crate::manifest::Manifest;
use crate::names::platform::Platform;
use crate::realise::Realiser;
use crate::report;

pub struct Resolver<'a> {
    /// An sdist's metadata may take a build to learn.
    realiser: Realiser<'a>,
    /// Learnt on this machine, for the platforms whose Python cannot run here.
    sdists: Mutex<BTreeMap<Pin, SdistMetadata>>,
}

/// One closure to solve.
#[derive(Clone, Copy)]
struct Task<'a> {
    outline: &'a ClosureOutline,
    /// Its pins are kept where possible.
    previous: Option<&'a Closure>,
    /// For a build's main closure: the one that the result will run in, whose versions it must share.
    consumer: Option<&'a Closure>,
}

impl<'a> Resolver<'a> {
    pub fn new(realiser: Realiser<'a>) -> Self {
        Self { realiser, sdists: Mutex::default() }
    }

    /// Solves only the closures that `previous` is stale for, and moves only the pins that it must.
    pub fn lock(&self, manifest: &Manifest, previous: &Lock, update: &Update) -> Result<Lock> {
        let mut platforms = manifest.platforms()?;
        platforms.sort_by_key(|&platform| Platform::host().ok() != Some(platform));
        let mut closures = Vec::new();
        for platform in platforms {
            let announce = Once::new();
            for outline in &Outline::new(manifest, self.realiser.catalog, platform)?.closures {
                let old = previous.closure(platform, &outline.name);
                let loosened = old.and_then(|old| update.loosen(outline, old));
                let closure = match outline.fresh_in(previous).filter(|_| loosened.is_none()) {
                    Some(fresh) => fresh.clone(),
                    None => {
                        announce
                            .call_once(|| report::say(format_args!("Resolving for {platform}")));
                        self.solve(Task {
                            outline,
                            previous: loosened.as_ref().or(old),
                            consumer: None,
                        })?
                    }
                };
                self.remember_sdists(&closure);
                closures.push(closure);
            }
        }
        Ok(Lock::new(closures))
    }

    /// The lock of a build whose result joins `consumer`.
    fn lock_build(&self, build: &Outline, previous: &Lock, consumer: &Closure) -> Result<Lock> {
        let closures = build.closures.iter().map(|outline| {
            let consumer = (outline.role == Role::Main).then_some(consumer);
            let agrees = |fresh: &&Closure| consumer.is_none_or(|consumer| agree(fresh, consumer));
            match outline.fresh_in(previous).filter(agrees) {
                Some(fresh) => Ok(fresh.clone()),
                None => self.solve(Task {
                    outline,
                    previous: previous.closure(outline.platform, &outline.name),
                    consumer,
                }),
            }
        });
        Ok(Lock::new(closures.collect::<Result<_>>()?))
    }

    fn solve(&self, task: Task) -> Result<Closure> {
        let ClosureOutline { name, platform, role, .. } = task.outline;
        let solved = self.try_solve(task);
        match (role, Platform::host().ok() == Some(*platform)) {
            (Role::Main, true) => solved,
            (_, true) => solved.with_context(|| format!("cannot resolve `{name}`")),
            (_, false) => solved.with_context(|| format!("cannot resolve `{name}` for {platform}")),
        }
    }

    fn try_solve(&self, task: Task) -> Result<Closure> {
        let outline = task.outline;
        let mut closure = Closure::empty(outline.platform, &outline.name, outline.request.clone());
        let solver = CondaSolver::new(self.realiser.fetcher, task)?;
        match solver.solve(&outline.request.conda)? {
            Ok(records) => closure.conda = solver.pin(&records)?,
            // Nobody asked for it, and a machine with a GPU does not need it.
            Err(_) if outline.role == Role::DriverStub => {
                report::warn(format_args!(
                    "the channels have no driver stub for {}",
                    outline.platform
                ));
            }
            Err(reasons) => return Err(conflict::explain(&solver, &reasons)?),
        }
        for source in &outline.sources {
            let mut pinned = source.pin(Lock::default());
            // The consumer's own copy comes first, so that the package is built only once.
            let mut earlier =
                task.consumer.into_iter().chain(task.previous).flat_map(|it| &it.sources);
            let earlier =
                earlier.find(|it| it.name == pinned.name).map_or(&pinned.build, |it| &it.build);
            pinned.build =
                self.lock_build(&source.build, earlier, &closure).with_context(|| {
                    format!("cannot resolve the build of {}", source.recipe.label())
                })?;
            closure.sources.push(pinned);
        }
        if !outline.request.pypi.is_empty() {
            self.add_projects(task, &solver, &mut closure)?;
        }
        Ok(closure)
    }

    fn remember_sdists(&self, closure: &Closure) {
        for sdist in &closure.sdists {
            let mut known = self.sdists.lock().unwrap_or_else(PoisonError::into_inner);
            known.entry(sdist.pin.clone()).or_insert_with(|| sdist.metadata.clone());
        }
    }
}

/// Whether a build's closure surely has `consumer`'s own version of all that it shares with it.
fn agree(build: &Closure, consumer: &Closure) -> bool {
    let same_conda = build.conda.iter().all(|ours| {
        consumer.conda.iter().all(|theirs| theirs.name != ours.name || theirs.sha256 == ours.sha256)
    });
    let same_sources = build
        .sources
        .iter()
        .all(|ours| consumer.sources.iter().all(|it| it.name != ours.name || it == ours));
    // Whether a project can have the consumer's version, only solving tells.
    same_conda && same_sources && build.request.pypi.is_empty()
}
