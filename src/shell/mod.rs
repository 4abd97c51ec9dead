//! Profiles in the user's own shell.
//!
//! The hook is a few functions that run mlpkg and evaluate what it prints: the changes to the
//! variables, and the file tests that tell, without starting mlpkg, when to ask again. All state is
//! in exported variables, so a subshell or a child shell has its own consistent copy.

mod dialect;
mod launch;
mod session;
mod trust;

pub use self::dialect::Shell;
pub use self::launch::launch;
pub use self::session::{Event, Session};
pub use self::trust::ProjectFolder;
