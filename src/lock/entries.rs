//! The entries of a lock that hold no other lock.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uv_normalize::PackageName;

use super::found::Found;
use crate::manifest::ChannelPriority;
use crate::names::cpu::Cpu;
use crate::names::digest::{Blake3, Sha256};
use crate::names::name::{Commit, Name, plain};
use crate::names::platform::MajorMinor;
use crate::names::serde_as_text;

/// All that the manifest asked of one closure. The closure is stale once this differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Request {
    pub channels: Vec<String>,
    pub glibc: MajorMinor,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<MajorMinor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exclude_newer: Option<Timestamp>,
    /// conda match specs, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<String>,
    /// The names of what recipes build, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source: Vec<String>,
    /// PEP 508 requirements, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pypi: Vec<String>,
    /// A hash of the rest that bears on PyPI, since that may hold addresses: indexes, constraints,
    /// and the places, hashes and build settings of single projects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pypi_settings: Option<String>,
}

/// The rest of what the manifest asked of conda's solver, which [`Request`] has no fields for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct SolverRules {
    pub channel_priority: ChannelPriority,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Cpu>,
    /// The name of the channel that each of these packages must come from.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub channels: BTreeMap<Name, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CondaPackage {
    #[serde(deserialize_with = "plain")]
    pub name: String,
    #[serde(deserialize_with = "plain")]
    pub version: String,
    #[serde(deserialize_with = "plain")]
    pub build: String,
    pub channel: String,
    #[serde(deserialize_with = "plain")]
    pub subdir: String,
    #[serde(deserialize_with = "plain")]
    pub file: String,
    pub sha256: Sha256,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Match specs, as the channel's index has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<String>,
    /// The PyPI projects in this package, with their versions. Learnt only for closures that use PyPI.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub provides: BTreeMap<PackageName, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PinnedWheel {
    pub name: PackageName,
    #[serde(deserialize_with = "plain")]
    pub version: String,
    #[serde(deserialize_with = "plain")]
    pub file: String,
    pub sha256: Sha256,
    /// For a wheel from no index, a hash of the manifest's path or address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// Absent where the manifest names no index or link page, and in format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    /// The projects that it needs on this platform, with the chosen extras.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<ProjectNeed>,
}

/// A project that another one needs, as in `numpy>=1.17`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ProjectNeed {
    pub name: PackageName,
    /// PEP 440 specifiers. They are empty where any version will do, and in format 1.
    pub versions: String,
}

/// Fixes the contents of a project's source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Pin {
    File { file: String, sha256: Sha256 },
    Commit { commit: Commit },
    Folder { blake3: Blake3 },
}

/// What may have taken a build to learn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct SdistMetadata {
    /// The lines of the core metadata that bear on resolving.
    pub core: Vec<String>,
    pub build_requires: Vec<String>,
    /// Whether it holds code for a C or C++ compiler.
    pub compiled: bool,
}

impl SolverRules {
    pub fn are_default(&self) -> bool {
        *self == Self::default()
    }

    /// Whether `package` may come from the channel called `channel`.
    pub fn allow(&self, package: &str, channel: &str) -> bool {
        self.channels.get(package).is_none_or(|bound| bound == channel)
    }
}

impl CondaPackage {
    /// The match spec for this build and no other.
    pub fn exact_spec(&self) -> String {
        format!("{} =={} {}", self.name, self.version, self.build)
    }

    pub fn dependency_names(&self) -> impl Iterator<Item = &str> {
        self.depends.iter().map(|spec| name_in_spec(spec))
    }
}

impl FromStr for ProjectNeed {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, versions) = text.split_at(name_in_spec(text).len());
        Ok(Self { name: name.parse()?, versions: versions.into() })
    }
}

impl fmt::Display for ProjectNeed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.versions)
    }
}

serde_as_text!(ProjectNeed);

/// The name that a conda spec or a Python requirement starts with.
pub(super) fn name_in_spec(spec: &str) -> &str {
    spec.split([' ', '=', '<', '>', '!', '~', '[', ';']).next().unwrap_or_default()
}
