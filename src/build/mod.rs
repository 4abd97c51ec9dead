//! Builds recipes and sdists in the sandbox.
//!
//! `builder` gets all of a plan's objects, and runs the builds among them. `site` and `paths` say
//! where one runs. `output` makes the result relocatable, and `accept`, with `references`, refuses
//! one that would not work.

mod accept;
mod builder;
pub(crate) mod logs;
pub(crate) mod options;
mod output;
mod paths;
mod project;
pub(crate) mod pyproject;
mod references;
mod site;

pub(crate) use self::accept::check_libraries;
pub(crate) use self::builder::{Builder, missing_seed};
pub use self::options::BuildOptions;
