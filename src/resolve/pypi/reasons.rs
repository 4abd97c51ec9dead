//! Works out why a solution does not have the next version of a project. It asks the index nothing new.

use std::collections::BTreeMap;

use anyhow::Result;
use uv_normalize::PackageName;
use uv_pep440::Version;
use uv_pep508::Requirement;

use super::knowledge::{Knowledge, range, without_marker};
use super::node::{Needs, Node};
use crate::resolve::reasons::{NO_FIT, PINNED, VersionReason};

pub struct Selected<'a> {
    pub knowledge: &'a Knowledge<'a>,
    pub selected: &'a BTreeMap<Node, Version>,
    pub needs: &'a Needs,
}

impl Selected<'_> {
    pub fn reason(&self, project: &PackageName, version: &Version) -> Result<VersionReason> {
        let releases = self.knowledge.releases(project)?.unwrap_or_default();
        let counts_pre_releases = version.any_prerelease() || self.knowledge.policy.pre_releases;
        let mut newer = releases.iter().filter(|(other, _)| *other > version);
        let next = newer.find(|(other, _)| counts_pre_releases || !other.any_prerelease());
        let Some((next, file)) = next else { return Ok(VersionReason::Newest) };
        let is_usable = file.as_ref().is_ok_and(|file| file.yanked.is_none());
        let was_pinned = self.knowledge.problem.preferred.get(project) == Some(version);
        let cause = self
            .limit(project, next)
            .or_else(|| {
                (!is_usable).then(|| format!("that {}", self.knowledge.picker.obstacle(file)))
            })
            .or_else(|| was_pinned.then(|| PINNED.into()))
            .or_else(|| self.unmet_need(project, next));
        Ok(VersionReason::HeldBack {
            next: next.to_string(),
            cause: cause.unwrap_or(NO_FIT.into()),
        })
    }

    fn limit(&self, project: &PackageName, next: &Version) -> Option<String> {
        let forbids = |requirement: &&Requirement| {
            requirement.name == *project && !range(requirement).contains(next)
        };
        let of_dependent = self.selected.iter().find_map(|(dependent, version)| {
            let requirement = without_marker(self.needs[dependent][version].iter().find(forbids)?);
            Some(match dependent {
                Node::Root => format!("the manifest asks for {requirement}"),
                _ => format!("{dependent} needs {requirement}"),
            })
        });
        of_dependent.or_else(|| {
            let constraint = self.knowledge.constraints(project).find(forbids)?;
            Some(format!("a constraint allows only {}", without_marker(constraint)))
        })
    }

    /// The solver knows the needs of `next` if it tried that version.
    fn unmet_need(&self, project: &PackageName, next: &Version) -> Option<String> {
        let needs = self.needs.get(&Node::Project(project.clone()))?.get(next)?;
        let unmet = needs.iter().find(|need| {
            let chosen = self.selected.get(&Node::Project(need.name.clone()));
            chosen.is_some_and(|chosen| !range(need).contains(chosen))
        })?;
        Some(format!("that needs {}", without_marker(unmet)))
    }
}
