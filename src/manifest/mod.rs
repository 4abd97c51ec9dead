//! A manifest says what the user wants. Every value is checked while it is parsed, so that a mistake
//! is shown with its line.

mod edit;
mod entry;
mod file;
pub(crate) mod project;
mod requirement;
mod spec;

pub use self::edit::Editor;
pub use self::entry::{Entry, Section};
pub use self::file::{Cutoff, FILE_NAME, Manifest, TOKEN_ADVICE, Target, Tool};
pub use self::requirement::{Origin, Requirement};
