//! A manifest says what the user wants. Every value is checked while it is parsed, so that a mistake
//! is shown with its line.

mod choices;
mod declared_name;
mod edit;
mod entry;
mod file;
mod order;
pub(crate) mod project;
mod pyproject_edit;
mod requirement;
mod source;
mod spec;
mod tables;
mod tasks;
mod variants;

pub(crate) use self::choices::{ChannelPriority, Choices, IndexStrategy, Override, PypiChoices};
pub(crate) use self::declared_name::{declared_name, name_within};
pub use self::edit::Editor;
pub use self::entry::{ManifestEntry, Section};
pub(crate) use self::file::ManifestFile;
pub(crate) use self::requirement::written_path;
pub use self::requirement::{Origin, Requirement};
pub(crate) use self::source::IN_PYPROJECT;
pub(crate) use self::spec::split_channel;
pub(crate) use self::tables::PYPROJECT;
pub use self::tables::{Cutoff, FILE_NAME, Manifest, TOKEN_ADVICE, Target, Tool};
pub(crate) use self::tasks::{Task, Tasks};
pub(crate) use self::variants::{VARIANTS, flatten, lay_over, require_variant};
