//! Text that users write: reading it, showing its mistakes, and quoting it for a shell.

mod file;
mod ini;
pub(crate) mod mistake;
pub(crate) mod shell;

pub use self::file::read;
pub(crate) use self::ini::{IniDialect, IniEntry, parse_ini};
