//! The types that a plan is made of. What is skipped when one is serialised does not bear on what
//! it installs, or is covered by a derivation or a hash beside it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::derivation::Derivation;
use super::downloads::{CondaFile, PypiFile, SourcePlan};
use crate::lock::{PackageId, Patch};
use crate::names::closure_id::ClosureId;
use crate::names::digest::short_hash;
use crate::names::name::{Name, VariableName};
use crate::names::platform::{MajorMinor, Platform};
use crate::names::relpath::RelPath;
use crate::recipes::export_rules::ExportRules;
use crate::recipes::recipe::Recipe;
use crate::recipes::variables::Variables;

/// A profile, or all that one build sees.
#[derive(Clone, Serialize)]
pub(crate) struct Plan {
    pub platform: Platform,
    /// The main closure comes first, and each is followed by its companions.
    pub closures: Vec<ClosurePlan>,
    /// The manifest's `[env]`.
    pub variables: Variables,
    /// Patterns for the libraries that a host may lack.
    pub optional_libraries: BTreeSet<String>,
    /// The manifest's `[export]`.
    #[serde(skip)]
    pub export: ExportRules,
}

/// One closure, which becomes one environment.
#[derive(Clone, Serialize)]
pub(crate) struct ClosurePlan {
    #[serde(serialize_with = "as_text")]
    pub id: ClosureId,
    /// The oldest glibc that its packages were chosen for.
    pub glibc: MajorMinor,
    /// Where two have a file at one path, the later one wins.
    pub packages: Vec<PackagePlan>,
    /// Those that come with a package, then those that were asked for.
    pub recipes: Vec<AppliedRecipe>,
    /// For a tool, the commands that the manifest picks.
    pub chosen_commands: Option<Vec<String>>,
}

#[derive(Clone, Serialize)]
pub(crate) struct PackagePlan {
    pub name: String,
    pub derivation: Derivation,
    #[serde(skip)]
    pub method: Method,
    /// In a tool, whether its commands are the tool's own.
    pub is_offered: bool,
    /// For a project from no index, the contents of its `direct_url.json`.
    pub direct_url: Option<serde_json::Value>,
}

/// How a package's object is made.
#[derive(Clone)]
pub(crate) enum Method {
    Conda(CondaFile),
    /// A private glibc, which is taken out of this sysroot.
    Glibc(CondaFile),
    Wheel(PypiFile),
    Build(Arc<BuildPlan>),
}

#[derive(Clone, Serialize)]
pub(crate) struct AppliedRecipe {
    pub name: String,
    #[serde(skip)]
    pub recipe: Recipe,
    /// The hashes of the lock's entries that `recipe` was read from.
    pub hashes: Vec<String>,
    /// Whether it was asked for, rather than brought along by a package.
    pub is_asked_for: bool,
    /// The closure that each `{word}` stands for.
    #[serde(skip)]
    pub companions: BTreeMap<Name, ClosureId>,
}

/// One build, whether a recipe or a PyPI project asked for it. Running it consults no recipe.
pub(crate) struct BuildPlan {
    pub label: String,
    /// The closures that it sees.
    pub inputs: Plan,
    /// Its shell, basic commands and glibc. It is absent where no seed is locked for the platform.
    pub seed: Option<ClosurePlan>,
    /// Each with its path in the build's folder.
    pub sources: Vec<(SourcePlan, Option<RelPath>)>,
    pub patches: Vec<Patch>,
    /// Where in the build's folder a PyPI project is.
    pub subdirectory: Option<RelPath>,
    pub variables: BTreeMap<VariableName, String>,
    pub gigabytes_per_job: Option<f32>,
    pub script: String,
    pub product: Product,
}

pub(crate) enum Product {
    /// Whatever a recipe installs into `$PREFIX`.
    Prefix(Box<Acceptance>),
    Wheel,
    /// One text file, `answer`.
    Answer,
}

/// What a recipe's output must pass.
pub(crate) struct Acceptance {
    pub name: String,
    /// The names of the packages that it needs at run time.
    pub depends: Vec<String>,
    /// The positions of those, and of all that they need, in the build's main closure.
    pub run_time_packages: Vec<usize>,
    pub checks: BTreeMap<String, String>,
    pub variables: Variables,
    pub optional_libraries: Vec<String>,
    pub ignore_references: Vec<String>,
}

impl Plan {
    pub fn main(&self) -> &ClosurePlan {
        &self.closures[0]
    }

    /// Two plans with the same fingerprint give the same profile.
    pub fn fingerprint(&self) -> String {
        short_hash(&(super::revisions::ALL, self))
    }
}

impl PackagePlan {
    pub(super) fn new(name: &str, derivation: Derivation, method: Method) -> Self {
        Self { name: name.into(), derivation, method, is_offered: false, direct_url: None }
    }

    pub fn id(&self) -> PackageId<'_> {
        let is_project = match &self.method {
            Method::Conda(_) | Method::Glibc(_) => false,
            Method::Wheel(_) => true,
            Method::Build(build) => !matches!(build.product, Product::Prefix(_)),
        };
        if is_project { PackageId::pypi(&self.name) } else { PackageId::conda(&self.name) }
    }

    pub fn build(&self) -> Option<&BuildPlan> {
        match &self.method {
            Method::Build(build) => Some(build),
            Method::Conda(_) | Method::Glibc(_) | Method::Wheel(_) => None,
        }
    }
}

fn as_text<S: serde::Serializer>(id: &ClosureId, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(id)
}
