//! What a lock and its manifest mean on one platform: the objects to make, and how to present them.
//!
//! Nothing here reads a store, a network or a catalog. `planner` makes a [`Plan`], and `present`
//! decides from it the commands and variables of a profile, an export and a build's sandbox alike.

mod build_key;
pub(crate) mod commands;
pub(crate) mod derivation;
mod direct_url;
mod downloads;
mod glibc;
mod listers;
mod parts;
mod planner;
mod present;
mod referred;
pub(crate) mod revisions;
mod script;

pub(crate) use self::downloads::{CondaFile, Place, PypiFile, Referral, SourcePlan};
pub(crate) use self::glibc::sysroot_name;
pub(crate) use self::listers::{Lister, Listers};
pub(crate) use self::parts::{
    Acceptance, AppliedRecipe, BuildPlan, ClosurePlan, Method, PackagePlan, Plan, Product,
};
pub(crate) use self::planner::Planner;
pub(crate) use self::present::{Layout, Presentation};
pub(crate) use self::referred::referred_location;
pub use self::script::Hook;
