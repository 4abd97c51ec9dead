//! Turns a lock into objects in the store, and objects into environments.

mod activation;
mod bytecode;
mod commands;
mod environment;
pub mod linkage;
pub mod merge;
mod packages;
mod parallel;
mod tree;
mod unpack_conda;
mod unpack_wheel;

pub use self::environment::{environment, merge_spec};
pub use self::packages::Member;
pub use self::tree::Tree;
use crate::catalog::Catalog;
use crate::fetch::Fetcher;
use crate::store::Store;

/// Changes whenever the same lock would give another profile.
pub const REVISIONS: [u32; 5] = [
    unpack_conda::REVISION,
    unpack_wheel::REVISION,
    bytecode::REVISION,
    environment::REVISION,
    tree::REVISION,
];

#[derive(Clone, Copy)]
pub struct Realiser<'a> {
    pub store: &'a Store,
    pub fetcher: &'a Fetcher,
    pub catalog: &'a Catalog,
}
