//! Turns a manifest into a lock.

pub mod pypi;
