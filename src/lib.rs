//! A hermetic package manager for ML stacks.
//!
//! A manifest is resolved into a lock, the lock is realised as objects in a store, objects are merged
//! into environments, and a profile presents those to the user. `ARCHITECTURE.md` is the map.

pub mod catalog;
pub mod cli;
pub mod disk;
pub mod doctor;
pub mod error;
pub mod export;
pub mod fetch;
pub mod formats;
pub mod import;
pub mod parallel;
pub mod profile;
pub mod realise;
pub mod remote;
pub mod report;
pub mod resolve;
pub mod sandbox;
pub mod secret;
pub mod shell;
pub mod store;
