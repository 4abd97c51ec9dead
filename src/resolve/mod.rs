//! Turns a manifest into a lock, for the manifest's target rather than for this machine.
//!
//! Each closure is solved on its own: conda packages and PyPI projects together. Whatever
//! must be built gets nested pins, solved the same way, but bound to the closure that it is for.

mod conda;
mod conda_reasons;
mod conflict;
mod cuda_builds;
mod direct;
mod goal;
mod gpu_notice;
mod listed;
mod outdated;
mod ownership;
mod projects;
pub mod pypi;
mod python;
mod reasons;
mod referrals;
mod refusals;
mod resolver;
mod retarget;
mod sdist;
pub(crate) mod search;
mod shortlist;
mod takeover;
mod together;
mod trial;
mod undeclared;
mod update;
mod variants;

pub(crate) use self::outdated::{Outdated, Upstream};
pub use self::resolver::Resolver;
pub(crate) use self::trial::{Fit, Trial};
pub(crate) use self::update::{Loosening, UpdatedName};
pub use crate::released::paths::resolve::*;
