//! What mlpkg tells its helper to run, and what the command may see.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Spec {
    /// The program's whole path, then its arguments. If it is empty, the sandbox is only made.
    pub command: Vec<String>,
    /// The command's whole environment.
    pub variables: BTreeMap<String, String>,
    pub folder: String,
    /// Without this, the command sees the host's files and network.
    pub root: Option<Root>,
}

/// All the files that the command sees, beside a minimal `/dev`, `/etc` and `/proc`.
#[derive(Default, Serialize, Deserialize)]
pub struct Root {
    /// An empty folder of the host, to build the root on.
    pub mount_point: PathBuf,
    /// The host's folders, by their paths inside.
    pub read_only: BTreeMap<String, PathBuf>,
    pub writable: BTreeMap<String, PathBuf>,
    pub symlinks: BTreeMap<String, String>,
}
