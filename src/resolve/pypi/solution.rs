//! Turns pubgrub's selection into files, and warns about those alone, not about versions merely tried.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use pubgrub::Ranges;
use uv_normalize::{ExtraName, PackageName};
use uv_pep440::Version;
use uv_pep508::{Requirement, VersionOrUrl};

use super::knowledge::{Knowledge, range};
use super::node::{Needs, Node};
use super::reasons::Selected;
use crate::fetch::ProjectFile;
use crate::lock::ProjectNeed;
use crate::report;
use crate::resolve::reasons::VersionReason;

#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub name: PackageName,
    pub version: Version,
    pub file: ProjectFile,
    /// Sorted, and including the projects that conda provides.
    pub depends: Vec<PackageName>,
}

/// What was solved, or why the requirements cannot be met.
pub(crate) type Outcome<T> = Result<T, Unmet>;

pub(crate) struct Unmet {
    pub error: anyhow::Error,
    /// Whether another version of Python might do.
    pub blames_python: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Solution {
    pub projects: Vec<Resolved>,
    /// Why each of `projects` has its version, if the user has asked for details.
    pub reasons: Vec<VersionReason>,
    /// What each of `projects` needs, with the versions that will do.
    pub needs: BTreeMap<PackageName, Vec<ProjectNeed>>,
    /// The projects that conda should hold in another version, each with those that would do.
    pub conda_wishes: BTreeMap<PackageName, Ranges<Version>>,
    pub warnings: Vec<String>,
}

impl Solution {
    pub(super) fn new(
        knowledge: &Knowledge,
        selected: &BTreeMap<Node, Version>,
        needs: &Needs,
    ) -> Result<Self> {
        let mut solution = Self::default();
        for (node, version) in selected {
            match node {
                Node::Project(name) if knowledge.installed(name).is_none() => {
                    let file = knowledge.file(name, version)?;
                    let file = file.with_context(|| format!("{name} {version} has no file"))?;
                    solution.check_file(knowledge, name, &file)?;
                    let parts = selected.keys().filter(|part| part.project() == Some(name));
                    let mut needed = joined(parts.flat_map(|part| &needs[part][version]));
                    needed.retain(|need| need.name != *name);
                    let depends = needed.iter().map(|need| need.name.clone()).collect();
                    let resolved =
                        Resolved { name: name.clone(), version: version.clone(), file, depends };
                    solution.projects.push(resolved);
                    if report::is_verbose() {
                        let selection = Selected { knowledge, selected, needs };
                        solution.reasons.push(selection.reason(name, version)?);
                    }
                    solution.needs.insert(name.clone(), needed);
                }
                Node::Project(name)
                    if knowledge.installed(name).is_some_and(|held| held.version != *version) =>
                {
                    let in_force =
                        selected.iter().flat_map(|(node, version)| &needs[node][version]);
                    let limits = in_force
                        .chain(knowledge.constraints(name))
                        .filter(|limit| limit.name == *name);
                    let allowed =
                        limits.fold(Ranges::full(), |all, limit| all.intersection(&range(limit)));
                    solution.conda_wishes.insert(name.clone(), allowed);
                }
                Node::Extra(name, extra) if needs[node][version].is_empty() => {
                    solution.check_empty_extra(knowledge, name, version, extra)?;
                }
                _ => {}
            }
        }
        Ok(solution)
    }

    fn check_file(
        &mut self,
        knowledge: &Knowledge,
        name: &PackageName,
        file: &ProjectFile,
    ) -> Result<()> {
        let mut warn = |text: &str| self.warnings.push(format!("{} {text}", file.name));
        match file.yanked.as_deref() {
            Some("") => warn("is yanked"),
            Some(reason) => warn(&format!("is yanked: {reason}")),
            None => {}
        }
        if knowledge.problem.exclude_newer.is_some() && file.uploaded.is_none() {
            warn("has no upload time on the index, so it may be newer than `exclude-newer`");
        }
        for flaw in &knowledge.metadata(name, file)?.flaws {
            warn(&format!("has invalid metadata, which is ignored: `{flaw}`"));
        }
        Ok(())
    }

    fn check_empty_extra(
        &mut self,
        knowledge: &Knowledge,
        name: &PackageName,
        version: &Version,
        extra: &ExtraName,
    ) -> Result<()> {
        match knowledge.file(name, version)? {
            Some(file) if knowledge.metadata(name, &file)?.extras.contains(extra) => {}
            Some(_) => self.warnings.push(format!("{name} {version} has no extra `{extra}`")),
            None => self.warnings.push(format!(
                "nothing is added for {name}[{extra}]: conda provides {name} {version}, \
                 and the index has no usable file of that version to say what the extra needs"
            )),
        }
        Ok(())
    }
}

/// One need for each project that `requirements` name, sorted.
fn joined<'a>(requirements: impl Iterator<Item = &'a Requirement>) -> Vec<ProjectNeed> {
    let mut limits = BTreeMap::<_, BTreeSet<_>>::new();
    for requirement in requirements {
        let of_project = limits.entry(&requirement.name).or_default();
        if let Some(VersionOrUrl::VersionSpecifier(specifiers)) = &requirement.version_or_url {
            of_project.extend(specifiers.iter().map(ToString::to_string));
        }
    }
    let need = |(name, limits): (&PackageName, _)| ProjectNeed {
        name: name.clone(),
        versions: Vec::from_iter(limits).join(","),
    };
    limits.into_iter().map(need).collect()
}
