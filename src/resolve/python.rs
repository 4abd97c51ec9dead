//! Adds PyPI projects to a closure of conda packages.

use std::collections::BTreeMap;

use anyhow::Result;
use uv_normalize::PackageName;
use uv_pep440::{Operator, Version};
use uv_pep508::{Requirement, VersionOrUrl};

use super::conda::CondaSolver;
use super::ownership;
use super::projects::Projects;
use super::pypi::{self, Problem, Solution};
use super::resolver::Resolver;
use super::task::Task;
use crate::lock::{CondaPackage, PinnedClosure};
use crate::python::{WheelName, parse_requirement};
use crate::recipes::spec::PackageSpec;
use crate::{catalog, report};

impl Resolver<'_> {
    pub(super) fn add_projects(
        &self,
        task: Task,
        solver: &CondaSolver,
        closure: &mut PinnedClosure,
    ) -> Result<()> {
        let outline = task.outline;
        ownership::learn_projects(self.fetcher(), task, &mut closure.conda)?;
        let settings = outline.all_settings();
        let mut installed = ownership::installed(&closure.conda);
        // Whatever its version, conda's is not the file that the manifest points at.
        installed.retain(|name, _| settings.get(name).is_none_or(|said| said.location.is_none()));
        let from_source = settings.iter().filter(|(_, said)| said.source);
        let requirements = parse_all(&outline.request.pypi)?;
        let problem = Problem {
            target: &closure.python_target()?,
            requirements: &requirements,
            constraints: &constraints(task)?,
            installed: &installed,
            preferred: &preferred(task, &requirements)?,
            exclude_newer: outline.request.exclude_newer,
            from_source: &from_source.map(|(name, _)| name.clone()).collect(),
        };
        let settled = closure.clone();
        let projects = Projects::new(self, task, &settled);
        let mut solution = resolve_beside_conda(task, &problem, &projects, &settled.conda)?;
        for project in &solution.projects {
            let needs = solution.needs.remove(&project.name).unwrap_or_default();
            projects.pin(project, needs, closure)?;
        }
        let is_binary = |file: &str| WheelName::parse(file).is_ok_and(|name| name.is_binary());
        if closure.wheels.iter().any(|wheel| is_binary(&wheel.file))
            || closure.sdists.iter().any(|sdist| sdist.metadata.compiled)
        {
            add_wheel_runtime(solver, closure)?;
        }
        for project in &solution.projects {
            ownership::take_over(outline, project, &mut closure.conda)?;
        }
        for index in 0..closure.sdists.len() {
            let mut sdist = closure.sdists[index].clone();
            self.lock_sdist_build(task, closure, &mut sdist)?;
            closure.sdists[index] = sdist;
        }
        Ok(())
    }
}

/// A conda package leaves when PyPI takes one of its projects over, so PyPI must give the others too.
fn resolve_beside_conda(
    task: Task,
    problem: &Problem,
    projects: &Projects,
    conda: &[CondaPackage],
) -> Result<Solution> {
    let solution = pypi::solve_and_warn(problem, projects)
        .or_else(|error| resolve_over_conda(task, problem, projects).ok_or(error))?;
    let is_chosen =
        |name: &PackageName| solution.projects.iter().any(|project| project.name == *name);
    let leaving = conda.iter().filter(|package| package.provides.keys().any(is_chosen));
    let others =
        leaving.flat_map(|package| package.provides.keys()).filter(|name| !is_chosen(name));
    let mut installed = problem.installed.clone();
    let mut preferred = problem.preferred.clone();
    for (name, lost) in others.filter_map(|name| installed.remove_entry(name)) {
        preferred.entry(name).or_insert(lost.version);
    }
    if installed.len() == problem.installed.len() {
        return Ok(solution);
    }
    let without = Problem { installed: &installed, preferred: &preferred, ..*problem };
    resolve_beside_conda(task, &without, projects, conda)
}

/// Tries again, letting PyPI take over those of conda's projects that nobody named and that do not fit.
fn resolve_over_conda(task: Task, problem: &Problem, projects: &Projects) -> Option<Solution> {
    let mut named = problem.installed.clone();
    let unnamed: BTreeMap<_, _> =
        named.extract_if(.., |_, held| !task.outline.names(&held.conda_package)).collect();
    if unnamed.is_empty() {
        return None;
    }
    let mut preferred = problem.preferred.clone();
    preferred.extend(unnamed.into_iter().map(|(name, held)| (name, held.version)));
    let trial = Problem { installed: &named, preferred: &preferred, ..*problem };
    let mut installed = problem.installed.clone();
    for project in pypi::resolve(&trial, projects).ok()? {
        installed.retain(|name, held| *name != project.name || held.version == project.version);
    }
    pypi::solve_and_warn(&Problem { installed: &installed, ..*problem }, projects).ok()
}

/// The previous lock's versions. In a build, what it asks for has the consumer's version if it can:
/// an extension must match the numpy or the torch that it will meet.
fn preferred(task: Task, requirements: &[Requirement]) -> Result<BTreeMap<PackageName, Version>> {
    let versions = |closure: &PinnedClosure| -> Vec<(PackageName, Version)> {
        let projects = closure.projects().into_iter();
        projects.filter_map(|(name, version)| Some((name.clone(), version.parse().ok()?))).collect()
    };
    let mut preferred: BTreeMap<_, _> = task.previous.into_iter().flat_map(versions).collect();
    if let Some(consumer) = task.consumer {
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
fn constraints(task: Task) -> Result<Vec<Requirement>> {
    let of_manifest = parse_all(&task.outline.manifest_file().constraints())?;
    let Some(consumer) = task.consumer else { return Ok(of_manifest) };
    // While the consumer is still being solved, its requirements are the best guess.
    let mut all = [of_manifest, parse_all(&consumer.request.pypi)?].concat();
    let exact: Vec<_> =
        consumer.projects().iter().map(|(name, version)| format!("{name}=={version}")).collect();
    all.extend(exact.iter().filter_map(|text| parse_requirement(text).ok()));
    all.retain(|requirement| task.outline.shared_projects.contains(&requirement.name));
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
