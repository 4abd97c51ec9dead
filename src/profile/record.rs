//! What a generation says about itself, in its `.mlpkg` folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::names::digest::Blake3;
use crate::names::name::Name;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::recipes::variables::Variables;

pub(super) const RECORD: &str = ".mlpkg/profile.json";
pub(super) const MANIFEST: &str = ".mlpkg/mlpkg.toml";
pub(super) const LOCK: &str = ".mlpkg/mlpkg.lock";
pub(super) const RECIPES: &str = ".mlpkg/recipes.json";
pub(super) const WHOLE: &str = ".mlpkg/whole.json";
pub(super) const DRIVER_STUB: &str = ".mlpkg/driver-stub";

/// All that `run` needs, so that it reads one small file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Record {
    /// Covers all that the generation was made from.
    pub inputs: Blake3,
    pub platform: Platform,
    /// The store's path, which the environments have written into them.
    pub home: PathBuf,
    /// Set for a project's profile.
    pub manifest_path: Option<PathBuf>,
    /// By the names of their closures.
    pub environments: BTreeMap<String, ObjectName>,
    pub variables: Variables,
    pub optional_libraries: BTreeSet<String>,
    /// The packages that were built without the sandbox.
    #[serde(default)]
    pub impure: BTreeSet<String>,
}

/// What a generation remembers of the files that it is a part of.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Whole {
    pub variant: Option<Name>,
    /// These are hashes of the files' lines, which spare `run` from parsing them.
    pub manifest: Blake3,
    pub lock: Blake3,
}

/// The files that a generation can be made again from.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Origins {
    pub manifest_path: Option<PathBuf>,
    pub manifest: String,
    pub lock: String,
    pub recipes: String,
    pub whole: Option<Whole>,
}
