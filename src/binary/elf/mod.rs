//! Reads and edits the dynamic linking facts of ELF files.
//!
//! Every platform is 64-bit and little-endian, so only such files are understood. Only headers and
//! linking tables are read, however large the file is.

mod edit;
mod facts;
mod grow;
mod image;
mod stub;
mod symbols;
mod versions;

pub use self::edit::{clear_executable_stack, set_search_path};
pub(crate) use self::edit::{has_payload, set_run_path};
pub use self::facts::Elf;
pub use self::stub::stub;
pub(crate) use self::symbols::Symbols;

#[cfg(test)]
mod tests;
