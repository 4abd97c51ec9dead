//! A hermetic package manager for ML stacks.
//!
//! A manifest is resolved into a lock, the lock is realised as objects in a store, objects are merged
//! into environments, and a profile presents those to the user. `ARCHITECTURE.md` is the map.

mod archive;
mod binary;
pub mod catalog;
pub mod cli;
#[cfg(test)]
mod damage;
pub mod doctor;
pub mod error;
pub mod export;
pub mod fetch;
pub mod import;
mod lock;
mod manifest;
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

pub use self::released::paths::{disk, formats, parallel, sandbox};
