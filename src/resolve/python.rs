//! Adds PyPI projects to a closure of conda packages.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use pubgrub::Ranges;
use uv_normalize::PackageName;
use uv_pep440::{Operator, Version};
use uv_pep508::{Requirement, VersionOrUrl};

use super::conda::CondaSolver;
use super::cuda_builds::CudaBuilds;
use super::goal::Goal;
use super::projects::Projects;
use super::pypi::{Policy, Problem, Resolved, Solution, Unmet, range};
use super::resolver::Resolver;
use super::takeover::Takeover;
use super::{ownership, undeclared};
use crate::lock::{CondaPackage, PackageId, PinnedClosure};
use crate::manifest::Override;
use crate::python::{WheelName, parse_requirement};
use crate::recipes::spec::PackageSpec;
use crate::{catalog, report};

/// For each project that conda holds, the other versions in which it could.
pub(super) type Alternatives = BTreeMap<PackageName, BTreeSet<Version>>;

pub(super) enum Attempt {
    Solved(Box<PinnedClosure>),
    /// These projects should have one of these versions, which conda may be able to give.
    CondaShouldGiveWay(BTreeMap<PackageName, Ranges<Version>>),
    Unmet(Unmet),
}

impl Resolver<'_> {
    /// `settled` has the conda packages, and knows which projects they hold.
    pub(super) fn add_projects(
        &self,
        goal: Goal,
        solver: &CondaSolver,
        settled: &PinnedClosure,
        alternatives: &Alternatives,
        wheels_only: bool,
    ) -> Result<Attempt> {
        let outline = goal.outline;
        let settings = outline.all_settings();
        let mut installed = ownership::installed(&settled.conda);
        // Whatever its version, conda's is not the file that the manifest points at.
        let own_indexes = &outline.manifest_file().choices.pypi.indexes;
        installed.retain(|name, _| {
            settings.get(name).is_none_or(|said| said.location.is_none())
                && !own_indexes.contains_key(name)
        });
        let from_source = settings.iter().filter(|(_, said)| said.source);
        let requirements = parse_all(&outline.request.pypi)?;
        let problem = Problem {
            target: &settled.python_target()?,
            requirements: &requirements,
            constraints: &constraints(goal)?,
            installed: &installed,
            preferred: &preferred(goal, &requirements)?,
            exclude_newer: outline.request.exclude_newer,
            from_source: &from_source.map(|(name, _)| name.clone()).collect(),
        };
        let policy =
            Policy { conda_alternatives: alternatives.clone(), wheels_only, ..policy(goal)? };
        let projects = Projects::new(self, goal, settled);
        let takeover =
            Takeover { outline, conda: &settled.conda, policy: &policy, index: &projects };
        let solution = match projects.solve(&problem, |problem| takeover.solve(problem))? {
            Ok(solution) => solution,
            Err(unmet) => return Ok(Attempt::Unmet(unmet)),
        };
        let mut wishes = solution.conda_wishes.clone();
        // Where conda cannot let go of a project that the manifest names, it may have that version.
        for root in requirements.iter().filter(|root| takeover.is_refused(&root.name, &solution)) {
            let allowed = range(root);
            let held =
                installed.get(&root.name).is_some_and(|held| !allowed.contains(&held.version));
            if held
                && alternatives
                    .get(&root.name)
                    .into_iter()
                    .flatten()
                    .any(|other| allowed.contains(other))
            {
                wishes.insert(root.name.clone(), allowed);
            }
        }
        if !wishes.is_empty() {
            return Ok(Attempt::CondaShouldGiveWay(wishes));
        }
        for (Resolved { name, version, .. }, reason) in
            solution.projects.iter().zip(&solution.reasons)
        {
            let id = PackageId::pypi(name.as_str());
            self.reasons.note(settled, id, &version.to_string(), reason.clone());
        }
        let mut closure = pin(&solution, &projects, solver, settled)?;
        takeover.apply(&solution, &mut closure)?;
        for index in 0..closure.sdists.len() {
            let mut sdist = closure.sdists[index].clone();
            undeclared::require_shared(&sdist, &closure)?;
            self.lock_sdist_build(goal, &closure, &mut sdist)?;
            closure.sdists[index] = sdist;
        }
        Ok(Attempt::Solved(closure.into()))
    }

    pub(super) fn learn_projects(&self, goal: Goal, closure: &mut PinnedClosure) -> Result<()> {
        let _spinner = report::spinner("Finding the PyPI projects that conda's packages hold");
        ownership::learn_projects(self.fetcher(), goal, &mut closure.conda)
    }
}

/// `settled` with the solution's files, and with the libraries that those take for granted.
fn pin(
    solution: &Solution,
    projects: &Projects,
    solver: &CondaSolver,
    settled: &PinnedClosure,
) -> Result<PinnedClosure> {
    solution.warnings.iter().for_each(report::warn);
    let mut closure = settled.clone();
    for project in &solution.projects {
        projects.pin(project, solution.needs[&project.name].clone(), &mut closure)?;
    }
    let is_binary = |file: &str| WheelName::parse(file).is_ok_and(|name| name.is_binary());
    if closure.wheels.iter().any(|wheel| is_binary(&wheel.file))
        || closure.sdists.iter().any(|sdist| sdist.metadata.compiled)
    {
        add_wheel_runtime(solver, &mut closure)?;
    }
    Ok(closure)
}

/// A build runs on no GPU, and its tools are not what the user's overrides are about.
fn policy(goal: Goal) -> Result<Policy> {
    let choices = &goal.outline.manifest_file().choices.pypi;
    if goal.consumer.is_some() {
        return Ok(Policy::default());
    }
    let mut overrides = BTreeMap::new();
    for (name, instead) in &choices.overrides {
        let requirement = match instead {
            Override::Versions(versions) => Some(parse_requirement(&format!("{name}{versions}"))?),
            Override::Dropped => None,
        };
        overrides.insert(name.clone(), requirement);
    }
    let cuda = goal.outline.drivers_cuda().zip(Some(CudaBuilds::shipped()?));
    Ok(Policy { pre_releases: choices.pre_releases, overrides, cuda, ..Policy::default() })
}

/// The previous lock's versions. In a build, what it asks for has the consumer's version if it can:
/// an extension must match the numpy or the torch that it will meet.
fn preferred(goal: Goal, requirements: &[Requirement]) -> Result<BTreeMap<PackageName, Version>> {
    let versions = |closure: &PinnedClosure| -> Vec<(PackageName, Version)> {
        let projects = closure.projects().into_iter();
        projects.filter_map(|(name, version)| Some((name.clone(), version.parse().ok()?))).collect()
    };
    let mut preferred: BTreeMap<_, _> = goal.previous.into_iter().flat_map(versions).collect();
    if let Some(consumer) = goal.consumer {
        // While the consumer is still being solved, its exact requirements are all that is known.
        let exact = parse_all(&consumer.request.pypi)?.into_iter().filter_map(exact_version);
        let is_asked_for = |(name, _): &(PackageName, _)| {
            requirements.iter().any(|requirement| requirement.name == *name)
        };
        preferred.extend(exact.chain(versions(consumer)).filter(is_asked_for));
    }
    Ok(preferred)
}

fn exact_version(requirement: Requirement) -> Option<(PackageName, Version)> {
    let VersionOrUrl::VersionSpecifier(specifiers) = requirement.version_or_url? else {
        return None;
    };
    let exact = specifiers.iter().find(|specifier| *specifier.operator() == Operator::Equal)?;
    Some((requirement.name, exact.version().clone()))
}

/// The manifest's, for a profile. For a build, whatever holds its shared projects to the consumer's.
fn constraints(goal: Goal) -> Result<Vec<Requirement>> {
    let of_manifest = parse_all(&goal.outline.manifest_file().constraints())?;
    let Some(consumer) = goal.consumer else { return Ok(of_manifest) };
    // While the consumer is still being solved, its requirements are the best guess.
    let mut all = [of_manifest, parse_all(&consumer.request.pypi)?].concat();
    let exact: Vec<_> =
        consumer.projects().iter().map(|(name, version)| format!("{name}=={version}")).collect();
    all.extend(exact.iter().filter_map(|text| parse_requirement(text).ok()));
    all.retain(|requirement| goal.outline.shared_projects.contains(&requirement.name));
    Ok(all)
}

fn parse_all(texts: &[String]) -> Result<Vec<Requirement>> {
    texts.iter().map(|text| parse_requirement(text)).collect()
}

/// Adds what binary wheels take for granted, leaving the packages that are there as they are.
fn add_wheel_runtime(solver: &CondaSolver, closure: &mut PinnedClosure) -> Result<()> {
    'libraries: for (library, candidates) in catalog::wheel_runtime()? {
        let candidates =
            candidates.iter().map(|text| text.parse()).collect::<Result<Vec<PackageSpec>>>()?;
        if candidates
            .iter()
            .any(|spec| closure.conda.iter().any(|pinned| pinned.name == *spec.name))
        {
            continue;
        }
        for candidate in candidates {
            let exact = closure.conda.iter().map(CondaPackage::exact_spec);
            let specs: Vec<_> = exact.chain([candidate.match_spec()]).collect();
            if let Ok(records) = solver.solve(&specs)? {
                let mut added = solver.pin(&records)?;
                added.retain(|new| !closure.conda.iter().any(|old| old.name == new.name));
                closure.conda.extend(added);
                closure.conda.sort_by(|left, right| left.name.cmp(&right.name));
                continue 'libraries;
            }
        }
        report::warn(format_args!(
            "the channels have no {library} for this closure; wheels will use the host's"
        ));
    }
    Ok(())
}
