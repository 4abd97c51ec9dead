//! What a manifest asks for: its packages, projects, tools and variables.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;
use url::Url;
use uv_normalize::PackageName;

use super::project::{Location, Project, ProjectSettings, Specifiers};
use crate::names::name::Name;
use crate::names::platform::{MajorMinor, Platform};
use crate::recipes::export_rules::ExportRules;
use crate::recipes::packages::{OnlyOn, Package, entries};
use crate::recipes::spec::{Constraint, PackageSpec};
use crate::recipes::variables::Variables;

pub const FILE_NAME: &str = "mlpkg.toml";
pub(crate) const PYPROJECT: &str = "pyproject.toml";
pub const TOKEN_ADVICE: &str = "give the channel by its name, and the token in MLPKG_CONDA_MIRROR \
    or under `custom_channels` in ~/.condarc";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Manifest {
    pub name: Option<String>,
    pub description: Option<String>,
    /// Empty means this machine's.
    pub platforms: Vec<Platform>,
    /// In order of priority. Empty means conda-forge.
    pub channels: Vec<String>,
    /// Searched in order, before the configured one.
    pub indexes: Vec<Url>,
    pub exclude_newer: Option<Cutoff>,
    /// Patterns for libraries that the host may lack.
    pub optional_libraries: Vec<String>,
    pub export: ExportRules,
    pub target: Target,
    #[serde(deserialize_with = "entries")]
    pub packages: BTreeMap<Name, Package>,
    #[serde(deserialize_with = "entries")]
    pub pypi: BTreeMap<PackageName, Project>,
    /// Limits on PyPI projects, which do not themselves bring one in.
    pub constraints: BTreeMap<PackageName, Specifiers>,
    #[serde(deserialize_with = "entries")]
    pub tools: BTreeMap<Name, Tool>,
    pub env: Variables,
    /// Shell commands by name.
    pub checks: BTreeMap<String, String>,
}

/// The machines that will run the profile, whatever machine locks it.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub cuda: Option<MajorMinor>,
    pub glibc: Option<MajorMinor>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub version: Constraint,
    pub source: bool,
    /// Empty means the package of the tool's own name.
    pub packages: Vec<PackageSpec>,
    /// Absent means all that those packages have.
    pub commands: Option<Vec<String>>,
    pub platforms: OnlyOn,
}

/// A moment, or a day in UTC up to its end.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Cutoff(pub Timestamp);

impl Manifest {
    /// As PEP 508 requirements.
    pub fn constraints(&self) -> Vec<String> {
        self.constraints
            .iter()
            .map(|(name, version)| format!("{name}{}", version.as_str()))
            .collect()
    }

    /// What it says about a PyPI project beyond its version.
    pub(crate) fn settings_of(&self, project: &PackageName) -> ProjectSettings {
        self.pypi.get(project).map(|project| project.settings.clone()).unwrap_or_default()
    }

    pub(crate) fn location_of(&self, project: &PackageName) -> Option<&Location> {
        self.pypi.get(project)?.settings.location.as_ref()
    }

    /// The projects that have a `path`, each with it.
    pub(crate) fn local_projects(&self) -> impl Iterator<Item = (&PackageName, &str)> {
        self.pypi.iter().filter_map(|(name, project)| match &project.settings.location {
            Some(Location::Path(path)) => Some((name, path.as_str())),
            _ => None,
        })
    }

    pub fn platforms(&self) -> Result<Vec<Platform>> {
        let mut platforms = self.platforms.clone();
        if platforms.is_empty() {
            platforms.push(Platform::host()?);
        }
        platforms.sort();
        platforms.dedup();
        Ok(platforms)
    }
}

impl Tool {
    pub fn specs(&self, name: &Name) -> Result<Vec<PackageSpec>> {
        if self.packages.is_empty() {
            return Ok(vec![PackageSpec {
                name: name.clone(),
                version: self.version.clone(),
                source: self.source,
            }]);
        }
        ensure!(
            self.version.is_any() && !self.source,
            "the tool `{name}` has `packages`, so each of those says its own version and source"
        );
        Ok(self.packages.clone())
    }
}

impl TryFrom<toml::Value> for Cutoff {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        let text = match &value {
            toml::Value::String(text) => text.trim().into(),
            toml::Value::Datetime(moment) => moment.to_string(),
            other => other.to_string(),
        };
        let parsed =
            ["", "Z", "T23:59:59Z"].iter().find_map(|rest| format!("{text}{rest}").parse().ok());
        parsed.map(Self).ok_or_else(|| format!("`{text}` is not a date such as 2021-03-01"))
    }
}
