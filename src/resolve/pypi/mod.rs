//! Resolves PyPI requirements with pubgrub, choosing what pip would choose on the target.
//!
//! `release` picks each version's file, `knowledge` remembers what the index said, `choice` picks a
//! version, `solver` drives pubgrub, and `explain` words a failure.

mod choice;
mod explain;
mod knowledge;
mod node;
mod problem;
mod release;
mod solution;
mod solver;
#[cfg(test)]
mod tests;

use anyhow::Result;
use uv_normalize::PackageName;
use uv_pep440::Version;

use self::knowledge::Knowledge;
pub use self::problem::{Index, Installed, Problem};
use self::solution::Solution;
use self::solver::Solver;
use crate::fetch::ProjectFile;
pub use crate::python::Target;
pub use crate::python::parse_requirement;
use crate::report;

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
