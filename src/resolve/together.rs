//! Solves conda packages and PyPI projects as one stack.
//!
//! conda is solved first, but not for good. Where the manifest leaves the version of Python open, the
//! newest one that the projects have wheels for is taken. And where a wheel needs another version of
//! a project that conda holds, conda is solved again for that version.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use pubgrub::Ranges;
use rattler_conda_types::{MatchSpec, Matches};
use uv_normalize::PackageName;
use uv_pep440::Version;

use super::conda::{Candidates, CondaSolver, parse_all};
use super::goal::Goal;
use super::pypi::{Outcome, Unmet};
use super::python::{Alternatives, Attempt};
use super::resolver::Resolver;
use crate::lock::{CondaPackage, PinnedClosure};
use crate::names::platform::MajorMinor;
use crate::report;

/// Each round narrows what conda may choose, and real stacks settle in two or three.
const MAX_ROUNDS: usize = 10;

impl Resolver<'_> {
    /// `base` has the conda packages that `solver` chooses by itself.
    pub(super) fn solve_together(
        &self,
        goal: Goal,
        solver: &CondaSolver,
        base: PinnedClosure,
    ) -> Result<PinnedClosure> {
        let others = other_pythons(goal, solver, &base)?;
        let is_locked = goal
            .previous
            .is_some_and(|previous| previous.python_version() == base.python_version());
        // While another Python may have a wheel, that is better than a build.
        let wheels_first = !others.is_empty() && !is_locked;
        let unmet = match self.settle(goal, solver.clone(), base.clone(), wheels_first)? {
            Ok(closure) => return Ok(closure),
            Err(unmet) => unmet,
        };
        for series in others.into_iter().filter(|_| unmet.blames_python) {
            let solver = solver.limited("python", &versions_of(series)?);
            let Ok(closure) = self.solve_conda(goal, &solver)? else { continue };
            match self.settle(goal, solver, closure, true)? {
                Ok(closure) => {
                    let first = base.python_version().unwrap_or_default();
                    report::say(format_args!(
                        "Taking Python {series}, since the projects have no wheels for {first}"
                    ));
                    return Ok(closure);
                }
                Err(Unmet { blames_python: true, .. }) => {}
                Err(_) => break,
            }
        }
        if wheels_first && unmet.blames_python {
            return self.settle(goal, solver.clone(), base, false)?.map_err(|unmet| unmet.error);
        }
        Err(unmet.error)
    }

    /// Adds the projects to `closure`, letting conda give way for as long as it can.
    fn settle(
        &self,
        goal: Goal,
        mut solver: CondaSolver,
        mut closure: PinnedClosure,
        wheels_only: bool,
    ) -> Result<Outcome<PinnedClosure>> {
        self.learn_projects(goal, &mut closure)?;
        let mut alternatives = alternatives(goal, &solver, &closure)?;
        let mut blames_python = false;
        for round in 1.. {
            if round == MAX_ROUNDS {
                alternatives.clear();
            }
            let wishes =
                match self.add_projects(goal, &solver, &closure, &alternatives, wheels_only)? {
                    Attempt::Solved(closure) => return Ok(Ok(*closure)),
                    Attempt::Unmet(unmet) => {
                        return Ok(Err(Unmet {
                            blames_python: blames_python || unmet.blames_python,
                            ..unmet
                        }));
                    }
                    Attempt::CondaShouldGiveWay(wishes) => wishes,
                };
            let mut any_python = solver.clone();
            for (project, allowed) in &wishes {
                let left = alternatives
                    .get(project)
                    .into_iter()
                    .flatten()
                    .filter(|version| allowed.contains(*version));
                let left = left.fold(Ranges::empty(), |all, version| {
                    all.union(&Ranges::singleton(version.clone()))
                });
                any_python = holders(&closure, project)
                    .fold(any_python, |solver, package| solver.limited(&package.name, &left));
            }
            // The wheels were chosen for this Python, so it stays.
            let series = closure.python_version().and_then(|version| version.parse().ok());
            let narrower =
                any_python.limited("python", &series.map_or(Ok(Ranges::full()), versions_of)?);
            let Ok(mut solved) = self.solve_conda(goal, &narrower)? else {
                blames_python |= any_python.solve(&goal.outline.request.conda)?.is_ok();
                for (project, allowed) in &wishes {
                    alternatives
                        .entry(project.clone())
                        .or_default()
                        .retain(|version| !allowed.contains(version));
                }
                continue;
            };
            // A package's version was only a guess at that of the project in it.
            self.learn_projects(goal, &mut solved)?;
            let mut is_granted = true;
            for (project, allowed) in &wishes {
                let versions = alternatives.entry(project.clone()).or_default();
                for package in holders(&solved, project) {
                    versions
                        .retain(|version| package.version.parse().ok().as_ref() != Some(version));
                    is_granted &= package.provides[project]
                        .parse::<Version>()
                        .is_ok_and(|held| allowed.contains(&held));
                }
            }
            if is_granted {
                for (project, allowed) in &wishes {
                    alternatives
                        .entry(project.clone())
                        .or_default()
                        .retain(|version| allowed.contains(version));
                }
                solver = narrower;
                closure = solved;
            }
        }
        unreachable!("with no alternatives, conda is not asked to give way")
    }
}

fn holders<'a>(
    closure: &'a PinnedClosure,
    project: &'a PackageName,
) -> impl Iterator<Item = &'a CondaPackage> {
    closure.conda.iter().filter(move |package| package.provides.contains_key(project))
}

/// The other series of Python that the manifest allows, newest first. A build has its consumer's.
fn other_pythons(
    goal: Goal,
    solver: &CondaSolver,
    base: &PinnedClosure,
) -> Result<Vec<MajorMinor>> {
    let python = base.conda.iter().find(|package| package.name == "python");
    let own = python.and_then(|python| python.version.parse::<MajorMinor>().ok());
    let Some(own) = own.filter(|_| goal.consumer.is_none()) else { return Ok(Vec::new()) };
    let released = CondaVersions::of(solver)?
        .versions("python")
        .into_iter()
        .filter(|version| !version.any_prerelease());
    let series: BTreeSet<MajorMinor> =
        released.filter_map(|version| version.to_string().parse().ok()).collect();
    Ok(series.into_iter().rev().filter(|series| series.0 == own.0 && *series != own).collect())
}

/// For each project that conda holds, the versions in which it could hold it instead.
fn alternatives(goal: Goal, solver: &CondaSolver, closure: &PinnedClosure) -> Result<Alternatives> {
    let on_offer = CondaVersions::of(solver)?;
    let mut alternatives = BTreeMap::new();
    // A build must have the very packages of its consumer.
    let is_shared = |name: &str| {
        goal.consumer
            .is_some_and(|consumer| consumer.conda.iter().any(|package| package.name == name))
    };
    for package in closure.conda.iter().filter(|package| !is_shared(&package.name)) {
        let own = package.version.parse::<Version>().ok();
        let mut others = on_offer.versions(&package.name);
        others.retain(|version| Some(version) != own.as_ref());
        // Beside others, a project of another version is one that the package merely bundles.
        let is_its_own = |version: &String| {
            let shared = version.parse::<Version>().ok().zip(own.as_ref());
            package.provides.len() == 1
                || shared.is_some_and(|(held, own)| *held.release() == *own.release())
        };
        for (project, _) in package.provides.iter().filter(|(_, version)| is_its_own(version)) {
            alternatives.insert(project.clone(), others.clone());
        }
    }
    Ok(alternatives)
}

/// The versions of each conda package that the channels have and the request allows.
struct CondaVersions<'a> {
    candidates: Candidates<'a>,
    specs: Vec<MatchSpec>,
}

impl<'a> CondaVersions<'a> {
    fn of(solver: &'a CondaSolver) -> Result<Self> {
        Ok(Self {
            candidates: solver.candidates()?,
            specs: parse_all(&solver.outline.request.conda)?,
        })
    }

    fn versions(&self, name: &str) -> BTreeSet<Version> {
        let specs = self
            .specs
            .iter()
            .filter(|spec| spec.name.as_exact().is_some_and(|exact| exact.as_normalized() == name));
        let records = self.candidates.get(name).into_iter().flatten();
        let allowed = records.filter(|record| specs.clone().all(|spec| spec.matches(**record)));
        let distinct: BTreeSet<_> = allowed.map(|record| record.version.as_str()).collect();
        distinct.iter().filter_map(|version| version.parse().ok()).collect()
    }
}

/// Its pre-releases count as part of a series.
fn versions_of(MajorMinor(major, minor): MajorMinor) -> Result<Ranges<Version>> {
    let first_of = |minor: u64| format!("{major}.{minor}.dev0").parse::<Version>();
    Ok(Ranges::between(first_of(minor.into())?, first_of(u64::from(minor) + 1)?))
}
