//! What the first release made public and the design has since moved or replaced.
//!
//! Programs may rely on those paths, signatures and shapes. Nothing else in the crate uses them.

pub(crate) mod paths;
