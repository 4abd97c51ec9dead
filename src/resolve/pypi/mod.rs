//! Resolves PyPI requirements with pubgrub, choosing what pip would choose on the target.
//!
//! `release` picks each version's file, `knowledge` remembers what the index said, `choice` picks a
//! version, `solver` drives pubgrub, and `explain` words a failure.

mod choice;
mod explain;
mod knowledge;
mod node;
mod policy;
mod prefetch;
mod problem;
mod reasons;
mod release;
mod solution;
mod solver;
#[cfg(test)]
mod tests;

use anyhow::Result;

use self::knowledge::Knowledge;
pub(super) use self::knowledge::range;
pub(super) use self::policy::Policy;
pub use self::problem::{Index, Installed, Problem};
pub use self::solution::Resolved;
pub(super) use self::solution::{Outcome, Solution, Unmet};
pub(super) use self::solver::NeedsUrl;
use self::solver::Solver;
pub use crate::released::paths::pypi::*;
use crate::report;

/// The files to install from the index, sorted by project.
pub fn resolve(problem: &Problem, index: &dyn Index) -> Result<Vec<Resolved>> {
    let solution = solve(problem, &Policy::default(), index)?.map_err(|unmet| unmet.error)?;
    solution.warnings.iter().for_each(report::warn);
    Ok(solution.projects)
}

pub(super) fn solve(
    problem: &Problem,
    policy: &Policy,
    index: &dyn Index,
) -> Result<Outcome<Solution>> {
    let knowledge = Knowledge::new(problem, policy, index)?;
    prefetch::with_prefetcher(&knowledge, |prefetcher| Solver::new(&knowledge, prefetcher).solve())
}
