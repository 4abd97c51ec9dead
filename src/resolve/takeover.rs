//! Lets PyPI take a project over from conda, where conda has no version that will do.

use std::collections::BTreeMap;

use anyhow::{Error, Result, anyhow};
use uv_normalize::PackageName;

use super::pypi::{self, Index, Outcome, Policy, Problem, Resolved, Solution};
use crate::catalog::ClosureOutline;
use crate::error::Hint;
use crate::lock::{CondaPackage, PinnedClosure};
use crate::python::parse_requirement;
use crate::recipes::spec::parse_match_spec;
use crate::report;

pub(super) struct Takeover<'a> {
    pub outline: &'a ClosureOutline,
    pub conda: &'a [CondaPackage],
    pub policy: &'a Policy,
    pub index: &'a dyn Index,
}

impl Takeover<'_> {
    /// A conda package leaves when PyPI takes one of its projects, so PyPI must give its others too.
    pub fn solve(&self, problem: &Problem) -> Result<Outcome<Solution>> {
        let solution = match pypi::solve(problem, self.policy, self.index)? {
            Ok(solution) => solution,
            Err(unmet) => match self.solve_over_conda(problem) {
                Some(solution) => solution,
                None => return Ok(Err(unmet)),
            },
        };
        let is_chosen = |name: &PackageName| chosen(&solution, name).is_some();
        let leaving = self.conda.iter().filter(|package| package.provides.keys().any(is_chosen));
        let others = leaving.flat_map(|package| package.provides.keys());
        let mut installed = problem.installed.clone();
        let mut preferred = problem.preferred.clone();
        let mut requirements = problem.requirements.to_vec();
        let mut owners = Vec::new();
        for (name, lost) in
            others.filter(|name| !is_chosen(name)).filter_map(|name| installed.remove_entry(name))
        {
            requirements.push(parse_requirement(name.as_str())?);
            owners.push(format!("conda's {} also holds {name}", lost.conda_package));
            preferred.entry(name).or_insert(lost.version);
        }
        if owners.is_empty() {
            return Ok(Ok(solution));
        }
        let whole = Problem {
            installed: &installed,
            preferred: &preferred,
            requirements: &requirements,
            ..*problem
        };
        Ok(self.solve(&whole)?.map_err(|mut unmet| {
            let reason = format!(
                "{}, which PyPI must give if it takes that package's place",
                owners.join(", and ")
            );
            unmet.error = unmet.error.context(reason);
            unmet
        }))
    }

    /// Whether `solution` takes `project` from a conda package that must stay.
    pub fn is_refused(&self, project: &PackageName, solution: &Solution) -> bool {
        let pair = self.owner(project).zip(chosen(solution, project));
        pair.is_some_and(|(owner, project)| {
            !self.is_forced(project) && self.objection(owner, project).is_some()
        })
    }

    /// Removes from `closure` the conda packages whose projects `solution` takes.
    pub fn apply(&self, solution: &Solution, closure: &mut PinnedClosure) -> Result<()> {
        // What the manifest names goes first, since it may take along a package that others could not.
        let mut projects: Vec<_> = solution.projects.iter().collect();
        projects.sort_by_key(|project| !self.is_forced(project));
        for project in projects {
            let Resolved { name, version, .. } = project;
            let holds = |package: &CondaPackage| package.provides.contains_key(name);
            let Some(position) = closure.conda.iter().position(holds) else { continue };
            let owner = closure.conda.remove(position);
            let what = format!("{} {} from conda", owner.name, owner.version);
            match self.objection(&owner, project) {
                Some(objection) if !self.is_forced(project) => {
                    return Err(objection
                        .context(format!("{name} {version} from PyPI cannot replace {what}")));
                }
                Some(objection) if !self.outline.names(&owner.name) => {
                    report::warn(format_args!(
                        "{name} {version} from PyPI replaces {what}, though {objection}"
                    ));
                }
                _ => report::say(format_args!("{name} {version} from PyPI replaces {what}")),
            }
            closure.replaced.extend(self.outline.names(&owner.name).then_some(owner.name));
        }
        Ok(())
    }

    /// Tries again, letting PyPI have those of conda's projects that nobody named and that do not fit.
    fn solve_over_conda(&self, problem: &Problem) -> Option<Solution> {
        let mut named = problem.installed.clone();
        let unnamed: BTreeMap<_, _> =
            named.extract_if(.., |_, held| !self.outline.names(&held.conda_package)).collect();
        if unnamed.is_empty() {
            return None;
        }
        let mut preferred = problem.preferred.clone();
        preferred.extend(unnamed.into_iter().map(|(name, held)| (name, held.version)));
        let solve = |problem: &Problem| pypi::solve(problem, self.policy, self.index).ok()?.ok();
        let trial = solve(&Problem { installed: &named, preferred: &preferred, ..*problem })?;
        let mut installed = problem.installed.clone();
        for project in trial.projects {
            installed.retain(|name, held| *name != project.name || held.version == project.version);
        }
        solve(&Problem { installed: &installed, ..*problem })
    }

    /// Why `owner` should not give way to `project`.
    fn objection(&self, owner: &CondaPackage, project: &Resolved) -> Option<Error> {
        if self.outline.names(&owner.name) {
            return Some(
                anyhow!("the manifest asks for both")
                    .hint("keep it under [packages] or under [pypi]"),
            );
        }
        let version = &project.version;
        let as_conda = version.to_string().parse().ok()?;
        let forbids = |text: &&String| {
            let allowed = parse_match_spec(text).ok().and_then(|spec| spec.version);
            allowed.is_some_and(|allowed| !allowed.matches(&as_conda))
        };
        self.conda.iter().find_map(|dependent| {
            let needs = dependent.depends.iter().zip(dependent.dependency_names());
            let text = needs.filter(|(_, name)| *name == owner.name).map(|(text, _)| text).find(forbids)?;
            Some(anyhow!("{} needs {text}", dependent.name).hint(format!(
                "put `{} = \"{version}\"` under [packages] instead, or `prefer-pypi = true` above the tables",
                owner.name
            )))
        })
    }

    /// With `prefer-pypi`, a line under `[pypi]` wins whatever conda says, as a `pip:` line does.
    fn is_forced(&self, project: &Resolved) -> bool {
        let manifest = self.outline.manifest_file();
        manifest.choices.pypi.wins_over_conda && manifest.pypi.contains_key(&project.name)
    }

    fn owner(&self, project: &PackageName) -> Option<&CondaPackage> {
        self.conda.iter().find(|package| package.provides.contains_key(project))
    }
}

fn chosen<'a>(solution: &'a Solution, name: &PackageName) -> Option<&'a Resolved> {
    solution.projects.iter().find(|project| project.name == *name)
}
