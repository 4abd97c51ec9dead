//! Installed profiles: making a generation, choosing a profile, and running things in it.

mod blueprint;
mod change;
mod check;
mod drift;
pub mod driver;
mod history;
mod install;
mod installed;
mod locking;
mod overlay;
mod recipe_build;
mod record;
mod repair;
mod select;

pub(crate) use self::blueprint::{Blueprint, LockState};
pub use self::change::Change;
pub use self::check::check;
pub use self::history::{generation, remove, rollback};
pub use self::install::Installer;
pub use self::installed::{ACTIVE_VARIABLE, Profile};
pub use self::overlay::{Environ, Overlay};
pub use self::recipe_build::RecipeBuild;
pub use self::record::Record;
pub use self::repair::verify;
pub use self::select::{Choice, Purpose, Selection, nearest_manifest};
pub use crate::released::paths::profile::*;
