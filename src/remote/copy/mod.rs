//! Installs a profile on other hosts through the user's `ssh`, sending only what each one lacks.
//!
//! Environments hold their store's path, so they are never sent. A host gets packages, builds and
//! bytecode, with the records that lead to them, and installs the profile from those, offline.

mod hosts;
mod link;
mod options;
mod outcome;
mod packs;
mod protocol;
mod receive;
mod send;
mod session;
mod ssh;

pub use self::hosts::{Host, read_hosts};
pub use self::options::Options;
pub use self::outcome::{Outcome, Status};
pub use self::receive::{COMMAND, receive};
pub use self::send::copy;
