//! The recipes and profiles that ship in the binary, and the user's own recipes on top of them.
//!
//! Only locking reads recipes. An outline says what they make of a manifest, and `record` writes
//! the ones that were applied into the lock.

mod editable;
mod freshness;
mod kept;
mod local;
mod lookup;
mod outline;
mod outliner;
mod record;
mod scope;
mod seed;
mod shipped;
#[cfg(test)]
mod tests;

pub(crate) use self::kept::Kept;
pub use self::lookup::Catalog;
pub use self::outline::{ClosureOutline, Outline, Role, SourceOutline, Wanted};
pub(crate) use self::record::Recorder;
pub(crate) use self::seed::{SeedTexts, chosen_seed, warn_of_unused_seed};
pub(crate) use self::shipped::{CUDA_BUILDS, GIT_VERSIONS, PLUG_IN_LIBRARIES};
pub use self::shipped::{CUDA_TABLE, SEED, ShippedProfile, profile, profile_names, wheel_runtime};
pub use crate::released::paths::catalog::*;
