//! Lets PyPI take a project over from conda, where conda has no version that will do.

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
        let is_preferred = self.is_preferred();
        let replaceable = problem
            .installed
            .iter()
            .filter(|(_, held)| is_preferred || !self.outline.names(&held.conda_package));
        let replacing = Policy {
            replaceable: replaceable.map(|(name, _)| name.clone()).collect(),
            ..self.policy.clone()
        };
        // Otherwise it is the last resort, after older wheels.
        let outcome = match pypi::solve(
            problem,
            if is_preferred { &replacing } else { self.policy },
            self.index,
        )? {
            Err(unmet) if !is_preferred && !replacing.replaceable.is_empty() => {
                pypi::solve(problem, &replacing, self.index)?.map_err(|_| unmet)
            }
            outcome => outcome,
        };
        let solution = match outcome {
            Ok(solution) => solution,
            Err(unmet) => return Ok(Err(unmet)),
        };
        let is_beyond_conda = |name: &PackageName| {
            let mut alternatives = self.policy.conda_alternatives.get(name).into_iter().flatten();
            solution
                .conda_wishes
                .get(name)
                .is_some_and(|allowed| !alternatives.any(|version| allowed.contains(version)))
        };
        if problem.installed.keys().any(is_beyond_conda) {
            let mut installed = problem.installed.clone();
            installed.retain(|name, _| !is_beyond_conda(name));
            return self.solve(&Problem { installed: &installed, ..*problem });
        }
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

    /// Whether `solution` takes `project` from a conda package that had better stay.
    pub fn is_refused(&self, project: &PackageName, solution: &Solution) -> bool {
        let pair = self.owner(project).zip(chosen(solution, project));
        pair.is_some_and(|(owner, project)| {
            !(self.is_preferred() && self.outline.names(&owner.name))
                && self.objection(owner, project).is_some()
        })
    }

    /// Removes from `closure` the conda packages whose projects `solution` takes.
    pub fn apply(&self, solution: &Solution, closure: &mut PinnedClosure) -> Result<()> {
        for project in &solution.projects {
            let Resolved { name, version, .. } = project;
            let holds = |package: &CondaPackage| package.provides.contains_key(name);
            let Some(position) = closure.conda.iter().position(holds) else { continue };
            let owner = closure.conda.remove(position);
            let what = format!("{} {} from conda", owner.name, owner.version);
            match self.objection(&owner, project) {
                Some(objection) if !self.is_preferred() => {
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

    /// With `prefer-pypi`, PyPI wins whatever conda says, as pip does when it runs after conda.
    fn is_preferred(&self) -> bool {
        self.outline.manifest_file().choices.pypi.wins_over_conda
    }

    fn owner(&self, project: &PackageName) -> Option<&CondaPackage> {
        self.conda.iter().find(|package| package.provides.contains_key(project))
    }
}

fn chosen<'a>(solution: &'a Solution, name: &PackageName) -> Option<&'a Resolved> {
    solution.projects.iter().find(|project| project.name == *name)
}
