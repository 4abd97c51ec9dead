//! A derivation describes how one object is made, and covers all that can change the result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::revisions;
use crate::lock::{CondaPackage, Pin};
use crate::names::digest::{Blake3, Sha256, json_line};
use crate::names::name::{Commit, VariableName};
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::python::only_python;
use crate::recipes::recipe::Recipe;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Derivation {
    /// Follows the hash in the object's name: `<name>-<version>`.
    pub label: String,
    /// The revision of mlpkg's own transform. It goes up when the same inputs give another result.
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

/// Inputs appear as hashes of their pins, so a build is found before they are fetched.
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

    pub(crate) fn of_source(step: Step) -> Self {
        Self { label: "source".into(), revision: revisions::SOURCE, step }
    }

    /// The derivation of files that mlpkg keeps for a job, and that `blake3` decides.
    pub(crate) fn of_own_files(label: &str, blake3: Blake3) -> Self {
        Self { label: label.into(), ..Self::of_source(Step::Folder { blake3 }) }
    }

    /// The derivation of a PyPI project's source.
    pub(crate) fn of_pin(pin: &Pin) -> Self {
        Self::of_source(match *pin {
            Pin::File { sha256, .. } => Step::Source { sha256, unpack: true },
            Pin::Commit { ref commit } => Step::Checkout { commit: commit.clone() },
            Pin::Folder { blake3 } => Step::Folder { blake3 },
        })
    }

    /// `recipe` is that of the package's name, if there is one.
    pub(crate) fn of_conda(package: &CondaPackage, recipe: Option<&Recipe>) -> Self {
        let CondaPackage { name, version, sha256, .. } = package;
        let step = Step::UnpackConda { sha256: *sha256 }.amended_by(recipe);
        Self { label: format!("{name}-{version}"), revision: revisions::CONDA, step }
    }

    /// `label` is the project's name and version, and `recipe` that of its name.
    pub(crate) fn of_wheel(
        label: String,
        file: &str,
        sha256: Sha256,
        recipe: Option<&Recipe>,
    ) -> Self {
        let step = Step::UnpackWheel { sha256, python: only_python(file) }.amended_by(recipe);
        Self { label, revision: revisions::WHEEL, step }
    }
}

impl Step {
    fn amended_by(self, recipe: Option<&Recipe>) -> Self {
        let clears = recipe.is_some_and(|recipe| recipe.clear_executable_stack);
        if clears { Self::ClearExecutableStack(self.into()) } else { self }
    }
}
