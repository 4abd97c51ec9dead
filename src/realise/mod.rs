//! Turns a lock into objects in the store, and objects into environments.

pub mod activation;
mod build;
pub mod bytecode;
pub mod commands;
mod compiled;
mod downloads;
mod environment;
mod git;
pub mod linkage;
pub mod merge;
mod obtain;
mod packages;
mod plan;
mod search_path;
mod sources;
mod tree;
mod unpack_conda;
mod unpack_wheel;
mod wheel_metadata;

pub use self::build::{BuildOptions, Hook, Job, Seed, logs, pyproject};
pub use self::environment::{IGNORE_USER_SITE, merge_spec};
pub use self::packages::Member;
pub use self::sources::{Input, add_source, added_source};
pub use self::tree::Tree;
use crate::catalog::Catalog;
use crate::fetch::Fetcher;
use crate::store::Store;

/// Changes whenever the same lock would give another profile.
pub const REVISIONS: [u32; 7] = [
    build::REVISION,
    sources::REVISION,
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
    pub options: BuildOptions,
}
