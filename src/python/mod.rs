//! The names, tags and metadata of Python wheels.

mod entry_points;
mod markers;
mod metadata;
mod name;
mod tags;
mod target;

pub use entry_points::{EntryPoint, entry_points};
pub(crate) use markers::MarkerTooComplex;
pub use metadata::{Metadata, parse_requirement, parse_specifiers, resolving_fields};
pub use name::{SDIST_SUFFIXES, WheelName, only_python, sdist_version};
pub use tags::{CompatibleTags, Tag, usual_abi};
pub use target::Target;
