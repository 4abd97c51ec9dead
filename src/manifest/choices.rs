//! The keys that say where packages come from, and how the solvers choose among them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use url::Url;
use uv_normalize::PackageName;

use super::project::Specifiers;
use crate::names::cpu::Cpu;
use crate::names::name::Name;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Choices {
    pub conda: CondaChoices,
    pub pypi: PypiChoices,
    /// The PEP 508 requirement of each tool that is a PyPI project.
    pub tool_projects: BTreeMap<Name, String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CondaChoices {
    pub priority: ChannelPriority,
    /// The oldest processor among the target's machines.
    pub cpu: Option<Cpu>,
    /// Whether the profile brings a glibc, so that packages may need a newer one than the target has.
    pub bundles_glibc: bool,
    /// The channel, as `channels` has it, that each of these packages must come from.
    pub channels: BTreeMap<Name, String>,
    /// The names under `[packages]` that mean conda's package, even where a recipe has that name.
    pub plain: BTreeSet<Name>,
}

/// A lock holds a hash of these, so their serialised form must not change.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(crate) struct PypiChoices {
    pub strategy: IndexStrategy,
    pub skips_default_index: bool,
    /// Addresses of pages, or paths relative to the manifest, that list files.
    pub find_links: Vec<String>,
    /// The one index that serves each of these projects.
    pub indexes: BTreeMap<PackageName, Url>,
    pub pre_releases: bool,
    /// Whether a line under `[pypi]` takes a project over from conda, whoever asked conda for it.
    pub wins_over_conda: bool,
    pub overrides: BTreeMap<PackageName, Override>,
    /// The projects that are imported from their own folders.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub editable: BTreeSet<PackageName>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ChannelPriority {
    /// A package comes from the first channel that has its name.
    #[default]
    Strict,
    /// A later channel serves where the earlier ones have nothing that fits.
    Flexible,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum IndexStrategy {
    /// A project comes from the first index that has it.
    #[default]
    First,
    /// Its best version comes from whichever index has that.
    Best,
}

/// What takes the place of any project's need for another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) enum Override {
    /// PEP 440 specifiers, perhaps with a marker that says where the override applies.
    Versions(String),
    Dropped,
}

impl TryFrom<toml::Value> for Override {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(text) => {
                Ok(Self::Versions(Specifiers::try_from(text)?.as_str().into()))
            }
            toml::Value::Boolean(false) => Ok(Self::Dropped),
            _ => Err("an override is a version in quotes, or `false` to drop the project".into()),
        }
    }
}
