//! A manifest says what the user wants. Every value is checked while it is parsed, so that a mistake
//! is shown with its line.

mod choices;
mod declared_name;
mod edit;
mod entry;
mod file;
pub(crate) mod project;
mod requirement;
mod spec;
mod tables;

pub(crate) use self::choices::{ChannelPriority, Choices, IndexStrategy, Override, PypiChoices};
pub(crate) use self::declared_name::{declared_name, name_within};
pub use self::edit::Editor;
pub use self::entry::{Entry, Section};
pub(crate) use self::file::ManifestFile;
pub(crate) use self::requirement::written_path;
pub use self::requirement::{Origin, Requirement};
pub(crate) use self::spec::split_channel;
pub use self::tables::{Cutoff, FILE_NAME, Manifest, TOKEN_ADVICE, Target, Tool};
