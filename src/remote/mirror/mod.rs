//! Saves all that a lock needs in a folder, laid out as the mirror variables expect.
//!
//! A file appears whole and checked, and only then is it listed. Nothing is ever removed, so any
//! number of locks can share a folder, and a run that was cut short is simply repeated.

mod channel;
mod folder;
mod needs;
mod page;

pub use self::folder::{Mirror, Summary};
