//! Text that users write: reading it, showing its mistakes, and quoting it for a shell.

mod file;
pub(crate) mod mistake;
pub(crate) mod shell;

pub use self::file::read;
