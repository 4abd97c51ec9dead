//! Adds PyPI projects to a closure of conda packages.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use uv_normalize::PackageName;
use uv_pep440::{Operator, Version};
use uv_pep508::{Requirement, VersionOrUrl};

use super::conda::CondaSolver;
use super::projects::Projects;
use super::pypi::{self, Problem, Resolved, Target, parse_requirement};
use super::{Resolver, Task, ownership};
use crate::catalog;
use crate::lock::{Closure, CondaPackage};
use crate::python::WheelName;
use crate::recipes::spec::PackageSpec;
use crate::report;

impl Resolver<'_> {
    pub(super) fn add_projects(
        &self,
        task: Task,
        solver: &CondaSolver,
        closure: &mut Closure,
    ) -> Result<()> {
        let (outline, fetcher) = (task.outline, self.realiser.fetcher);
        ownership::learn_projects(fetcher, task, &mut closure.conda)?;
        let settings = outline.all_settings();
        let mut installed = ownership::installed(&closure.conda);
        // Whatever its version, conda's is not the file that the manifest points at.
        installed.retain(|name, _| settings.get(name).is_none_or(|it| it.location.is_none()));
        let requirements = parse_all(&outline.request.pypi)?;
        let preferred = preferred(task, &requirements)?;
        let problem = Problem {
            target: &target(closure)?,
            requirements: &requirements,
            constraints: &constraints(task)?,
            installed: &installed,
            preferred: &preferred,
            exclude_newer: outline.request.exclude_newer,
            from_source: &settings
                .iter()
                .filter(|(_, it)| it.source)
                .map(|(name, _)| name.clone())
                .collect(),
        };
        let settled = closure.clone();
        let projects = Projects::new(self, task, &settled);
        let chosen = pypi::resolve(&problem, &projects)
            .or_else(|error| resolve_over_conda(task, &problem, &projects).ok_or(error))?;
        for project in &chosen {
            projects.pin(project.clone(), closure)?;
        }
        let is_binary = |file: &str| WheelName::parse(file).is_ok_and(|name| name.is_binary());
        if closure.wheels.iter().any(|it| is_binary(&it.file))
            || closure.sdists.iter().any(|it| it.metadata.compiled)
        {
            add_wheel_runtime(solver, closure)?;
        }
        for project in &chosen {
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

/// Tries again, letting PyPI take over those of conda's projects that nobody named and that do not fit.
fn resolve_over_conda(task: Task, problem: &Problem, projects: &Projects) -> Option<Vec<Resolved>> {
    let mut named = problem.installed.clone();
    let unnamed: BTreeMap<_, _> =
        named.extract_if(.., |_, it| !task.outline.names(&it.conda_package)).collect();
    let mut preferred = problem.preferred.clone();
    preferred.extend(unnamed.iter().map(|(name, it)| (name.clone(), it.version.clone())));
    let trial = (!unnamed.is_empty()).then_some(Problem {
        installed: &named,
        preferred: &preferred,
        ..*problem
    })?;
    let mut installed = problem.installed.clone();
    for project in pypi::resolve(&trial, projects).ok()? {
        installed.retain(|name, it| *name != project.name || it.version == project.version);
    }
    pypi::resolve(&Problem { installed: &installed, ..*problem }, projects).ok()
}

/// The previous lock's versions. In a build, what it asks for has the consumer's version if it can:
/// an extension must match the numpy or the torch that it will meet.
fn preferred(task: Task, requirements: &[Requirement]) -> Result<BTreeMap<PackageName, Version>> {
    let versions = |closure: &Closure| -> Vec<(PackageName, Version)> {
        closure
            .projects()
            .into_iter()
            .filter_map(|(name, it)| Some((name.clone(), it.parse().ok()?)))
            .collect()
    };
    let mut preferred: BTreeMap<_, _> = task.previous.into_iter().flat_map(versions).collect();
    if let Some(consumer) = task.consumer {
        // While the consumer is still being solved, its exact requirements are all that is known.
        let pinned = parse_all(&consumer.request.pypi)?.into_iter().filter_map(|it| {
            match it.version_or_url? {
                VersionOrUrl::VersionSpecifier(specifiers) => {
                    let exact = specifiers
                        .iter()
                        .find(|specifier| *specifier.operator() == Operator::Equal)?;
                    Some((it.name, exact.version().clone()))
                }
                VersionOrUrl::Url(_) => None,
            }
        });
        let is_asked_for =
            |(name, _): &(PackageName, _)| requirements.iter().any(|it| it.name == *name);
        preferred.extend(pinned.chain(versions(consumer)).filter(is_asked_for));
    }
    Ok(preferred)
}

/// The manifest's, for a profile. For a build, whatever holds its shared projects to the consumer's.
fn constraints(task: Task) -> Result<Vec<Requirement>> {
    let of_manifest = parse_all(&task.outline.manifest().constraints())?;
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

/// Of the closure's Python, whether conda or a recipe provides it.
pub fn version(closure: &Closure) -> Option<&str> {
    closure
        .packages()
        .into_iter()
        .find(|package| package.name == "python")
        .map(|package| package.version)
}

fn target(closure: &Closure) -> Result<Target> {
    let version = version(closure).context("PyPI projects need the package `python`")?;
    let named = |name: &str| closure.conda.iter().find(|package| package.name == name);
    // Builds end in the ABI's tag: `4_cp37m`, `h9a34b6e_0_cp313t`.
    let mut tags = ["python_abi", "python"]
        .into_iter()
        .filter_map(|name| named(name)?.build.rsplit('_').next());
    let is_abi = |tag: &&str| {
        tag.strip_prefix("cp").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    Ok(Target {
        platform: closure.platform,
        glibc: closure.request.glibc,
        python: version.parse().with_context(|| format!("Python {version} has an odd version"))?,
        abi: tags.find(is_abi).map(String::from),
    })
}

/// Adds what binary wheels take for granted, leaving the packages that are there as they are.
fn add_wheel_runtime(solver: &CondaSolver, closure: &mut Closure) -> Result<()> {
    'libraries: for (library, candidates) in catalog::wheel_runtime()? {
        let candidates =
            candidates.iter().map(|text| text.parse()).collect::<Result<Vec<PackageSpec>>>()?;
        if candidates.iter().any(|spec| closure.conda.iter().any(|it| it.name == *spec.name)) {
            continue;
        }
        for candidate in candidates {
            let exact = closure.conda.iter().map(CondaPackage::exact_spec);
            let specs: Vec<_> = exact.chain([candidate.match_spec()]).collect();
            if let Ok(records) = solver.solve(&specs)? {
                let mut added = solver.pin(&records)?;
                added.retain(|new| !closure.conda.iter().any(|old| old.name == new.name));
                closure.conda.extend(added);
                closure.conda.sort_by(|a, b| a.name.cmp(&b.name));
                continue 'libraries;
            }
        }
        report::warn(format_args!(
            "the channels have no {library} for this closure; wheels will use the host's"
        ));
    }
    Ok(())
}
