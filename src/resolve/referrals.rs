//! Follows the addresses that wheels give for their dependencies, as in `x @ https://…`.
//!
//! The solver needs all of a project's files from the start. So it stops at an address that is new
//! to it, and starts again with that as the project's only place.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use uv_normalize::PackageName;

use super::projects::{Projects, Referred};
use super::pypi::{NeedsUrl, Outcome, Problem, Solution, Unmet};
use crate::error::Hint;
use crate::manifest;
use crate::plan::referred_location;
use crate::python::{WheelName, is_withheld, parse_requirement, written_url};

type Referrals = BTreeMap<PackageName, Referred>;

impl Projects<'_> {
    /// Calls `solve` until it has every address that its solution needs, and no other.
    pub(super) fn solve(
        &self,
        problem: &Problem,
        solve: impl Fn(&Problem) -> Result<Outcome<Solution>>,
    ) -> Result<Outcome<Solution>> {
        let mut constraints = problem.constraints.to_vec();
        // Later rounds rule wheels out, so their failures would puzzle the user.
        let mut first_failure = None;
        loop {
            let referrals = self.referred().clone();
            let mut installed = problem.installed.clone();
            installed.retain(|name, _| !referrals.contains_key(name));
            let round = Problem { installed: &installed, constraints: &constraints, ..*problem };
            let (project, Referred { by, wheel, .. }) = match solve(&round) {
                Ok(Ok(solution)) => match unneeded(&referrals, &solution) {
                    Some(unneeded) => unneeded,
                    None => return Ok(Ok(solution)),
                },
                Ok(Err(unmet)) => {
                    let unmet = first_failure.take().unwrap_or(unmet);
                    let mut all = referrals.iter();
                    let Some(outermost) = all.find(|(_, one)| !referrals.contains_key(&one.by))
                    else {
                        return Ok(Err(Unmet {
                            error: self.refusals.explain(unmet.error),
                            ..unmet
                        }));
                    };
                    first_failure = Some(unmet);
                    outermost
                }
                Err(error) => {
                    let need = error.downcast::<NeedsUrl>()?;
                    match referrals.get_key_value(&need.requirement.name) {
                        None => {
                            self.refer(&need, problem)?;
                            continue;
                        }
                        Some(old) if is_from_another_version(&need, old.1) => old,
                        Some((_, old)) => return Err(self.clash(old, &need)),
                    }
                }
            };
            // That wheel is given up. Ruling it out keeps the next round from asking again.
            forget(&mut self.referred(), project);
            let version = WheelName::parse(&wheel.name)?.version;
            constraints.push(parse_requirement(&format!("{by}!={version}"))?);
        }
    }

    /// Fails where an install could not find the address again, or where the manifest forbids it.
    fn refer(&self, need: &NeedsUrl, problem: &Problem) -> Result<()> {
        let NeedsUrl { who, file, requirement } = need;
        let project = &requirement.name;
        let mut referrals = self.referred();
        let referral = file.clone().and_then(|wheel| {
            let by = WheelName::parse(&wheel.name).ok()?.project;
            let is_barred = self.manifest().choices.pypi.indexes.contains_key(project)
                || (problem.installed.contains_key(&by) && !referrals.contains_key(&by))
                || comes_through(&referrals, &by, project);
            let location = referred_location(requirement, &wheel.url).filter(|_| !is_barred)?;
            Some(Referred { location, by, wheel })
        });
        let Some(referral) = referral else {
            let who = if file.is_some() { who } else { "it" };
            let error =
                anyhow!("{who} needs {project} from a URL, which the manifest must give too");
            return Err(error.hint(self.advice(need)));
        };
        forget(&mut referrals, project);
        referrals.insert(project.clone(), referral);
        Ok(())
    }

    fn clash(&self, old: &Referred, need: &NeedsUrl) -> anyhow::Error {
        let NeedsUrl { who, requirement, .. } = need;
        let error = anyhow!("{} and {who} need {} from different URLs", old.by, requirement.name);
        error.hint(self.advice(need))
    }

    fn advice(&self, NeedsUrl { requirement, .. }: &NeedsUrl) -> String {
        let name = &requirement.name;
        if self.own_location(name).is_some() {
            return format!(
                "in `build`, write just `{name}`: its entry under [pypi] gives the place"
            );
        }
        let url = written_url(requirement).filter(|_| !is_withheld(requirement));
        match url.and_then(|url| entry(name, &url).ok()) {
            Some(entry) => format!("if you trust that place, write under [pypi]: {entry}"),
            None => format!("give {name} a `path`, a `url` or a `git` under [pypi]"),
        }
    }
}

/// The outermost referral whose wheel is not in `solution`.
fn unneeded<'a>(
    referrals: &'a Referrals,
    solution: &Solution,
) -> Option<(&'a PackageName, &'a Referred)> {
    let is_unneeded = |referred: &Referred| {
        solution.projects.iter().all(|chosen| chosen.file.url != referred.wheel.url)
    };
    referrals.iter().find(|(_, referred)| {
        is_unneeded(referred) && !referrals.get(&referred.by).is_some_and(is_unneeded)
    })
}

/// Whether the solver has moved on from the wheel that gave the `old` address.
fn is_from_another_version(need: &NeedsUrl, old: &Referred) -> bool {
    need.file.as_ref().is_some_and(|file| {
        file.name != old.wheel.name
            && WheelName::parse(&file.name).is_ok_and(|wheel| wheel.project == old.by)
    })
}

/// Whether `project` is `referrer`, or has its place on that one's word.
fn comes_through(referrals: &Referrals, project: &PackageName, referrer: &PackageName) -> bool {
    let next = |name: &&PackageName| referrals.get(*name).map(|referred| &referred.by);
    std::iter::successors(Some(project), next).any(|name| name == referrer)
}

/// Drops the referral of `project`, and those that came through it.
fn forget(referrals: &mut Referrals, project: &PackageName) {
    let before = referrals.clone();
    referrals.retain(|name, _| !comes_through(&before, name, project));
}

fn entry(name: &PackageName, url: &str) -> Result<String> {
    let requirement = manifest::Requirement::parse(&format!("{name} @ {url}"), Path::new("/"))?;
    Ok(format!("{name} = {}", requirement.into_entry(None)?.fields))
}
