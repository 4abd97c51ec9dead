//! A derivation describes how one object is made, and covers all that can change the result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::names::digest::{Blake3, Sha256, json_line};
use crate::names::name::{Commit, VariableName};
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Derivation {
    /// Follows the hash in the object's name: `<name>-<version>`.
    pub label: String,
    /// Of mlpkg's own transform. It goes up whenever the same inputs would give another result.
    pub revision: u32,
    pub step: Step,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    UnpackConda {
        sha256: Sha256,
    },
    UnpackWheel {
        sha256: Sha256,
        python: Option<String>,
    },
    /// What the inner step unpacks, with no library asking for an executable stack.
    ClearExecutableStack(Box<Step>),
    Compile {
        python: ObjectName,
        source: ObjectName,
    },
    /// A downloaded file: unpacked if `unpack` and it is an archive, else as it is.
    Source {
        sha256: Sha256,
        unpack: bool,
    },
    Checkout {
        commit: Commit,
    },
    Folder {
        blake3: Blake3,
    },
    Build(Box<BuildStep>),
}

/// Inputs appear as the hashes of their derivations, so a build is found before they are fetched.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct BuildStep {
    pub platform: Platform,
    /// Set if it ran without the sandbox.
    pub impure: bool,
    /// Each with its path in the build's folder.
    pub sources: Vec<(String, Option<RelPath>)>,
    pub patches: Vec<Blake3>,
    /// The members of each closure that it sees, the seed included.
    pub closures: BTreeMap<String, Vec<String>>,
    /// A hash of how recipes present those closures.
    pub presentation: String,
    pub variables: BTreeMap<VariableName, String>,
    pub script: String,
    /// A hash of how the output is taken in and checked.
    pub acceptance: String,
}

impl Derivation {
    pub fn hash(&self) -> Blake3 {
        Blake3::of(json_line(self))
    }
}
