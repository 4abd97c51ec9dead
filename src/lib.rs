//! A hermetic package manager for ML stacks.
//!
//! A manifest is resolved into a lock, and the lock is turned into a plan. The plan is realised as
//! objects in a store, and presented as a profile. `ARCHITECTURE.md` is the map.

mod archive;
mod binary;
mod build;
pub mod catalog;
pub mod cli;
mod cluster;
#[cfg(test)]
mod damage;
pub mod doctor;
pub mod error;
pub mod export;
pub mod fetch;
pub mod import;
mod lock;
mod manifest;
mod mutex;
mod names;
mod os;
mod plan;
pub mod profile;
mod python;
pub mod realise;
mod recipes;
mod released;
pub mod remote;
pub mod report;
pub mod resolve;
pub mod secret;
pub mod shell;
pub mod store;
mod text;

pub use crate::released::paths::root::*;
