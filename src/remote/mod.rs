//! Takes what one machine has to others.

pub mod cache;
