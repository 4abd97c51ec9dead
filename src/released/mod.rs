//! What the first release made public and the design has since moved or replaced.
//!
//! Programs may rely on those paths, signatures and shapes. `paths` has every re-export. The other
//! files turn released types into today's, call today's code, and are used by nothing else here.

mod definition;
mod job;
mod lock;
mod outline;
pub(crate) mod paths;
mod realiser;
mod update;
