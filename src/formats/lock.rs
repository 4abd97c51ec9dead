//! A lock pins every file of a manifest by SHA-256, so that an install needs no solver and gives the
//! same result through any mirror. It names channels, projects and files, never a host.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use uv_normalize::PackageName;

use super::digest::Sha256;
use super::platform::{MajorMinor, Platform};

const FORMAT: u32 = 1;
const HEADING: &str = "# Written by `mlpkg lock`. Edit the manifest, not this file.\n";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lock {
    /// Sorted by platform, then name.
    #[serde(default, rename = "closure")]
    pub closures: Vec<Closure>,
}

/// Packages that were solved together, and that share one prefix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Closure {
    pub platform: Platform,
    pub name: String,
    pub request: Request,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<CondaPackage>,
    #[serde(default, rename = "wheel", skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<Wheel>,
}

/// All that the manifest asked of one closure. The closure is stale once this differs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Request {
    pub channels: Vec<String>,
    pub glibc: MajorMinor,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cuda: Option<MajorMinor>,
    /// conda match specs, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<String>,
    /// PEP 508 requirements, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pypi: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CondaPackage {
    pub name: String,
    pub version: String,
    pub build: String,
    pub channel: String,
    pub subdir: String,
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
pub struct Wheel {
    pub name: PackageName,
    pub version: String,
    pub file: String,
    pub sha256: Sha256,
    /// The projects that it needs on this platform, with the chosen extras.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<PackageName>,
}

impl Lock {
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let Versioned { format } = toml::from_str(text)?;
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this mlpkg reads format {FORMAT}; use a newer mlpkg"
        );
        Ok(toml::from_str(text)?)
    }

    pub fn to_toml(&self) -> Result<String> {
        let body = toml::to_string(self).context("cannot write the lock")?;
        Ok(format!("{HEADING}format = {FORMAT}\n\n{body}"))
    }

    pub fn closure(&self, platform: Platform, name: &str) -> Option<&Closure> {
        self.closures.iter().find(|closure| closure.platform == platform && closure.name == name)
    }
}

impl Closure {
    pub fn empty(platform: Platform, name: &str, request: Request) -> Self {
        Self { platform, name: name.into(), request, conda: Vec::new(), wheels: Vec::new() }
    }
}

/// What a lock calls a manifest's channel. Of an address, that is the last folder, with its label.
pub fn channel_name(channel: &str) -> String {
    let path = match channel.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None if channel.starts_with('/') => channel,
        None => return channel.into(),
    };
    let folders: Vec<_> = path.split('/').filter(|folder| !folder.is_empty()).collect();
    match folders[..] {
        [.., name, "label", label] => format!("{name}/label/{label}"),
        [.., name] => name.into(),
        [] => "unnamed".into(),
    }
}

impl CondaPackage {
    pub fn dependency_names(&self) -> impl Iterator<Item = &str> {
        self.depends
            .iter()
            .filter_map(|spec| spec.split([' ', '=', '<', '>', '!', '~', '[']).next())
    }
}
