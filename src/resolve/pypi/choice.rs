//! Which version of a project to try next.
//!
//! Pre-releases and yanked files are candidates only if some requirement admits them (PEPs 440 and
//! 592), and that requirement may turn up after they were passed over. [`Chooser`] notices this, so
//! that the solver can go round again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use pubgrub::Ranges;
use uv_normalize::PackageName;
use uv_pep440::{Operator, Version};
use uv_pep508::Requirement;

use super::knowledge::{Knowledge, is_pin, range, specifiers};
use super::release::Releases;

pub struct Chooser<'a> {
    knowledge: &'a Knowledge<'a>,
    /// Every requirement met so far, including those of versions since abandoned.
    seen: BTreeMap<PackageName, BTreeSet<Requirement>>,
    /// Projects whose pre-releases compete as equals. For others they are the last resort.
    invited: BTreeSet<PackageName>,
    /// Versions that were denied to the solver when it had no other.
    withheld: BTreeSet<(PackageName, Version)>,
}

impl<'a> Chooser<'a> {
    pub fn new(knowledge: &'a Knowledge<'a>) -> Self {
        let mut chooser = Self {
            knowledge,
            seen: Default::default(),
            invited: Default::default(),
            withheld: Default::default(),
        };
        chooser.invite(knowledge.roots());
        chooser
    }

    /// Returns whether the requirement is new.
    pub fn see(&mut self, requirement: &Requirement) -> bool {
        self.seen.entry(requirement.name.clone()).or_default().insert(requirement.clone())
    }

    /// Takes note of requirements that name a pre-release. Returns whether that changes anything.
    pub fn invite<'r>(&mut self, requirements: impl Iterator<Item = &'r Requirement>) -> bool {
        let before = self.invited.len();
        for requirement in requirements {
            let mut constraints = self.knowledge.constraints(&requirement.name);
            if names_prerelease(requirement) || constraints.any(names_prerelease) {
                self.invited.insert(requirement.name.clone());
            }
        }
        self.invited.len() > before
    }

    /// Whether an exact pin leaves no choice within `allowed`.
    pub fn is_pinned(&self, project: &PackageName, allowed: &Ranges<Version>) -> bool {
        let mut seen = self.seen.get(project).into_iter().flatten();
        seen.any(|requirement| is_pin(requirement) && allowed.subset_of(&range(requirement)))
    }

    /// The best version in `allowed`, from `likely` if possible.
    pub fn choose(
        &mut self,
        project: &PackageName,
        allowed: &Ranges<Version>,
        likely: &Ranges<Version>,
    ) -> Result<Option<Version>> {
        let constraints = self.knowledge.constraints(project);
        let allowed = constraints
            .fold(allowed.clone(), |all, constraint| all.intersection(&range(constraint)));
        if let Some(installed) = self.knowledge.installed(project) {
            let others =
                self.knowledge.policy.conda_alternatives.get(project).into_iter().flatten();
            let mut versions = [&installed.version].into_iter().chain(others.rev());
            let found = versions.find(|version| allowed.contains(*version));
            if found.is_some() || !self.knowledge.policy.replaceable.contains(project) {
                return Ok(found.cloned());
            }
        }
        let Some(releases) = self.knowledge.releases(project)? else { return Ok(None) };
        let usable =
            releases.iter().filter(|(version, file)| file.is_ok() && allowed.contains(*version));
        let (admitted, denied): (Vec<_>, Vec<_>) = usable
            .map(|(version, _)| version)
            .partition(|version| self.admits(project, &releases, version));
        if admitted.is_empty() {
            self.withheld
                .extend(denied.into_iter().map(|version| (project.clone(), version.clone())));
        }
        let preferred = self.knowledge.problem.preferred.get(project);
        let best = admitted.into_iter().max_by_key(|&version| {
            let welcome = !version.any_prerelease()
                || self.knowledge.policy.pre_releases
                || self.invited.contains(project);
            let sound = !is_yanked(&releases, version);
            (likely.contains(version), preferred == Some(version), sound, welcome, version)
        });
        Ok(best.cloned())
    }

    /// Whether a version withheld since the last call would be admitted now.
    pub fn has_regrets(&mut self) -> Result<bool> {
        for (project, version) in std::mem::take(&mut self.withheld) {
            let releases = self.knowledge.releases(&project)?;
            if releases.is_some_and(|releases| self.admits(&project, &releases, &version)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn admits(&self, project: &PackageName, releases: &Releases, version: &Version) -> bool {
        if self.knowledge.problem.preferred.get(project) == Some(version) {
            return true;
        }
        let seen = self.seen.get(project).into_iter().flatten();
        let mut matching = seen
            .chain(self.knowledge.constraints(project))
            .filter(|requirement| range(requirement).contains(version));
        if is_yanked(releases, version) {
            matching.any(is_pin)
        } else {
            !version.any_prerelease()
                || self.knowledge.policy.pre_releases
                || matching.any(|requirement| {
                    names_prerelease(requirement) || !has_final_release(releases, requirement)
                })
        }
    }
}

fn names_prerelease(requirement: &Requirement) -> bool {
    specifiers(requirement)
        .iter()
        .any(|specifier| *specifier.operator() != Operator::NotEqual && specifier.any_prerelease())
}

fn has_final_release(releases: &Releases, requirement: &Requirement) -> bool {
    let wanted = range(requirement);
    releases.iter().rev().any(|(version, file)| {
        let sound = file.as_ref().is_ok_and(|file| file.yanked.is_none());
        sound && !version.any_prerelease() && wanted.contains(version)
    })
}

fn is_yanked(releases: &Releases, version: &Version) -> bool {
    matches!(releases.get(version), Some(Ok(file)) if file.yanked.is_some())
}
