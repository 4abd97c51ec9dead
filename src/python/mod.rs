//! The names, tags and metadata of Python wheels.

mod by_url;
mod entry_points;
mod markers;
mod metadata;
mod name;
mod tags;
mod target;

pub(crate) use by_url::{
    is_withheld, url_requirement, url_requirement_in, withhold_url, without_url, written_url,
};
pub use entry_points::{EntryPoint, entry_points};
pub(crate) use markers::MarkerTooComplex;
pub(crate) use metadata::has_static_needs;
pub use metadata::{Metadata, parse_requirement, parse_specifiers, resolving_fields};
pub use name::{SDIST_SUFFIXES, WheelName, only_python, sdist_version};
pub(crate) use name::{is_compiled_source, is_distribution, projects_of_file};
pub use tags::{CompatibleTags, Tag, usual_abi};
pub use target::Target;
