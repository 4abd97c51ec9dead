//! Resolves PyPI requirements with pubgrub, choosing what pip would choose on the target.
//!
//! `release` picks each version's file, `knowledge` remembers what the index said, `choice` picks a
//! version, `solver` drives pubgrub, and `explain` words a failure.

mod choice;
mod explain;
mod knowledge;
mod release;
mod solution;
mod solver;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use uv_normalize::PackageName;
use uv_pep440::Version;
use uv_pep508::Requirement;

use self::knowledge::Knowledge;
use self::solution::Solution;
use self::solver::Solver;
use crate::fetch::ProjectFile;
pub use crate::python::Target;
pub use crate::python::parse_requirement;
use crate::report;

/// Where projects come from. It is asked from several threads at once.
pub trait Index: Sync {
    /// The project's page, or `None` if there is no such project.
    fn files(&self, project: &PackageName) -> Result<Option<Vec<ProjectFile>>>;

    /// The core metadata of a wheel or, only if [`Self::builds_sdists`], of an sdist.
    fn metadata(&self, project: &PackageName, file: &ProjectFile) -> Result<Vec<u8>>;

    fn builds_sdists(&self) -> bool;
}

pub struct Problem<'a> {
    pub target: &'a Target,
    pub requirements: &'a [Requirement],
    /// Limits on versions, which do not themselves bring a project in.
    pub constraints: &'a [Requirement],
    /// What conda provides. Each is the only candidate for its project, unless `requirements` asks
    /// for another version or `from_source` names it: then PyPI takes the project over.
    pub installed: &'a BTreeMap<PackageName, Installed>,
    /// The previous lock's versions, which are kept where possible, even if since yanked.
    pub preferred: &'a BTreeMap<PackageName, Version>,
    /// Files uploaded later are left out.
    pub exclude_newer: Option<Timestamp>,
    /// Projects that must come from their sdist.
    pub from_source: &'a BTreeSet<PackageName>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Installed {
    pub version: Version,
    pub conda_package: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub name: PackageName,
    pub version: Version,
    pub file: ProjectFile,
    /// Sorted, and including the projects that conda provides.
    pub depends: Vec<PackageName>,
}

/// The files to install from the index, sorted by project.
pub fn resolve(problem: &Problem, index: &dyn Index) -> Result<Vec<Resolved>> {
    let Solution { projects, warnings } = solve(problem, index)?;
    warnings.iter().for_each(report::warn);
    Ok(projects)
}

fn solve(problem: &Problem, index: &dyn Index) -> Result<Solution> {
    let knowledge = Knowledge::new(problem, index)?;
    knowledge.with_prefetcher(|prefetcher| Solver::new(&knowledge, prefetcher).solve())
}
