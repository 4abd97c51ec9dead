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

use self::knowledge::Knowledge;
pub use self::problem::{Index, Installed, Problem};
pub use self::solution::Resolved;
pub(super) use self::solution::Solution;
pub(super) use self::solver::NeedsUrl;
use self::solver::Solver;
pub use crate::released::paths::pypi::*;
use crate::report;

/// The files to install from the index, sorted by project.
pub fn resolve(problem: &Problem, index: &dyn Index) -> Result<Vec<Resolved>> {
    solve_and_warn(problem, index).map(|solution| solution.projects)
}

pub(super) fn solve_and_warn(problem: &Problem, index: &dyn Index) -> Result<Solution> {
    let solution = solve(problem, index)?;
    solution.warnings.iter().for_each(report::warn);
    Ok(solution)
}

fn solve(problem: &Problem, index: &dyn Index) -> Result<Solution> {
    let knowledge = Knowledge::new(problem, index)?;
    knowledge.with_prefetcher(|prefetcher| Solver::new(&knowledge, prefetcher).solve())
}
