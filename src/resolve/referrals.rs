//! Follows the addresses that wheels give for their dependencies, as in `x @ https://…`.
//!
//! The solver needs all of a project's files from the start. So it stops at an address that is new
//! to it, and starts again with that as the project's only place.

use std::path::Path;

use anyhow::{Result, anyhow};
use uv_normalize::PackageName;

use super::projects::{Projects, Referred};
use super::pypi::{NeedsUrl, Problem, Solution};
use crate::error::Hint;
use crate::manifest;
use crate::plan::referred_location;
use crate::python::{WheelName, is_withheld, parse_requirement, written_url};

impl Projects<'_> {
    /// Calls `solve` until it has every address that its solution needs, and no other.
    pub(super) fn solve(
        &self,
        problem: &Problem,
        solve: impl Fn(&Problem) -> Result<Solution>,
    ) -> Result<Solution> {
        let mut constraints = problem.constraints.to_vec();
        loop {
            let referred = self.referred().clone();
            let mut installed = problem.installed.clone();
            installed.retain(|name, _| !referred.contains_key(name));
            let abandoned = match solve(&Problem {
                installed: &installed,
                constraints: &constraints,
                ..*problem
            }) {
                Ok(solution) => {
                    let is_chosen = |Referred { wheel, .. }: &Referred| {
                        solution.projects.iter().any(|chosen| chosen.file.name == wheel.name)
                    };
                    match referred.iter().find(|(_, referred)| !is_chosen(referred)) {
                        Some((project, _)) => project.clone(),
                        None => return Ok(solution),
                    }
                }
                Err(error) => {
                    let Some(need) = error.downcast_ref::<NeedsUrl>() else {
                        return Err(self.refusals.explain(error));
                    };
                    let project = need.requirement.name.clone();
                    let new = self.referral(need, problem).ok_or_else(|| ask_for_entry(need))?;
                    match referred.get(&project) {
                        Some(old) if old.by == new.by && old.wheel.name != new.wheel.name => {
                            project
                        }
                        Some(old) => return Err(clash(old, need)),
                        None => {
                            self.referred().insert(project, new);
                            continue;
                        }
                    }
                }
            };
            // The solver gave that wheel up. Ruling it out keeps the next round from asking again.
            if let Some(Referred { by, wheel, .. }) = self.referred().remove(&abandoned) {
                let version = WheelName::parse(&wheel.name)?.version;
                constraints.push(parse_requirement(&format!("{by}!={version}"))?);
            }
        }
    }

    /// `None` where an install could not find the address again, or where the manifest forbids it.
    fn referral(&self, need: &NeedsUrl, problem: &Problem) -> Option<Referred> {
        let wheel = need.file.clone()?;
        let by = WheelName::parse(&wheel.name).ok()?.project;
        let indexes = &self.manifest().choices.pypi.indexes;
        if problem.installed.contains_key(&by) || indexes.contains_key(&need.requirement.name) {
            return None;
        }
        Some(Referred { location: referred_location(&need.requirement, &wheel.url)?, by, wheel })
    }
}

fn clash(old: &Referred, need: &NeedsUrl) -> anyhow::Error {
    let NeedsUrl { who, requirement, .. } = need;
    let error = anyhow!("{} and {who} need {} from different URLs", old.by, requirement.name);
    error.hint(advice(need))
}

fn ask_for_entry(need: &NeedsUrl) -> anyhow::Error {
    let NeedsUrl { who, requirement, .. } = need;
    let name = &requirement.name;
    anyhow!("{who} needs {name} from a URL, which the manifest must give too").hint(advice(need))
}

fn advice(NeedsUrl { requirement, .. }: &NeedsUrl) -> String {
    let name = &requirement.name;
    let url = written_url(requirement).filter(|_| !is_withheld(requirement));
    match url.and_then(|url| entry(name, &url).ok()) {
        Some(entry) => format!("if you trust that place, write under [pypi]: {entry}"),
        None => format!("give {name} a `path`, a `url` or a `git` under [pypi]"),
    }
}

fn entry(name: &PackageName, url: &str) -> Result<String> {
    let requirement = manifest::Requirement::parse(&format!("{name} @ {url}"), Path::new("/"))?;
    Ok(format!("{name} = {}", requirement.into_entry(None)?.fields))
}
