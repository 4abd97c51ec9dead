//! Takes what one machine has to others.

pub mod cache;
pub mod copy;
pub mod mirror;
