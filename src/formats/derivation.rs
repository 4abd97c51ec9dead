//! A derivation describes how one object is made, and covers all that can change the result.

use serde::{Deserialize, Serialize};

use super::digest::{Blake3, Sha256};
use super::listing::json_line;
use super::object_name::ObjectName;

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
    UnpackConda { sha256: Sha256 },
    UnpackWheel { sha256: Sha256, python: Option<String> },
    Compile { python: ObjectName, source: ObjectName },
}

impl Derivation {
    pub fn hash(&self) -> Blake3 {
        Blake3::of(json_line(self))
    }
}
