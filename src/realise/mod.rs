//! Turns what a plan pins into objects in the store, objects into environments, and environments
//! into the folder of a profile. What must be compiled first is for `build`.

pub mod activation;
pub mod bytecode;
mod compiled;
mod compilers;
pub(crate) mod downloads;
mod environment;
mod git;
pub(crate) mod glibc;
mod head_start;
mod imports;
mod layer;
pub mod linkage;
pub(crate) mod locate;
pub mod merge;
pub(crate) mod offers;
mod packages;
mod placing;
mod plug_ins;
mod project_name;
mod promised_glibc;
mod records;
pub(crate) mod search_path;
mod sources;
mod supplier;
mod tree;
mod unpack_conda;
pub(crate) mod unpack_wheel;
mod wheel_metadata;

pub(crate) use self::environment::PREFER_SNAPSHOTS;
pub use self::environment::{IGNORE_USER_SITE, merge_spec};
pub use self::packages::Member;
pub(crate) use self::records::RECORDS;
pub use self::sources::{add_source, added_source};
pub(crate) use self::supplier::Supplier;
pub use self::tree::Tree;
pub(crate) use self::tree::{TreePlace, programs_in};
pub use crate::released::paths::realise::*;
