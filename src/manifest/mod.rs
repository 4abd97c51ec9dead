//! A manifest says what the user wants. Every value is checked while it is parsed, so that a mistake
//! is shown with its line.

mod choices;
mod edit;
mod entry;
mod file;
pub(crate) mod project;
mod requirement;
mod spec;
mod tables;

pub(crate) use self::choices::{ChannelPriority, Choices, IndexStrategy, Override, PypiChoices};
pub use self::edit::Editor;
pub use self::entry::{Entry, Section};
pub(crate) use self::file::ManifestFile;
pub use self::requirement::{Origin, Requirement};
pub use self::tables::{Cutoff, FILE_NAME, Manifest, TOKEN_ADVICE, Target, Tool};
