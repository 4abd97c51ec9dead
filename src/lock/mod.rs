//! A lock pins every file of a manifest by SHA-256, so that an install needs no solver and gives the
//! same result through any mirror. It names channels, projects and files, never a host.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uv_normalize::PackageName;

use crate::names::digest::{Blake3, Sha256};
use crate::names::name::{Commit, plain};
use crate::names::platform::{MajorMinor, Platform};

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
    #[serde(default, rename = "sdist", skip_serializing_if = "Vec::is_empty")]
    pub sdists: Vec<Sdist>,
    /// Each after those that it needs.
    #[serde(default, rename = "source", skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourcePackage>,
}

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
pub struct Wheel {
    pub name: PackageName,
    #[serde(deserialize_with = "plain")]
    pub version: String,
    #[serde(deserialize_with = "plain")]
    pub file: String,
    pub sha256: Sha256,
    /// For a wheel from no index, a hash of the manifest's path or address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The projects that it needs on this platform, with the chosen extras.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<PackageName>,
}

/// A PyPI project that is built: from an sdist, a git commit or a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sdist {
    pub name: PackageName,
    #[serde(deserialize_with = "plain")]
    pub version: String,
    pub pin: Pin,
    /// For a project from no index, a hash of the manifest's path or address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<PackageName>,
    pub metadata: SdistMetadata,
    /// What its build sees.
    pub build: Lock,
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

/// A package that a recipe builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourcePackage {
    #[serde(deserialize_with = "plain")]
    pub name: String,
    #[serde(deserialize_with = "plain")]
    pub version: String,
    /// Of the files that the recipe downloads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sha256: Vec<Sha256>,
    /// The names of what it needs at run time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<String>,
    /// What its build sees.
    pub build: Lock,
}

/// What every kind of package has.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Package<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub build: Option<&'a str>,
    /// A channel's name, `pypi`, `sdist` or `source`.
    pub origin: &'a str,
    /// The names of packages in the same closure.
    #[serde(skip)]
    pub depends: Vec<&'a str>,
}

impl Lock {
    pub fn new(mut closures: Vec<Closure>) -> Self {
        closures.sort_by(|a, b| (a.platform, &a.name).cmp(&(b.platform, &b.name)));
        Self { closures }
    }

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
        let (conda, wheels, sdists, sources) = Default::default();
        Self { platform, name: name.into(), request, conda, wheels, sdists, sources }
    }

    /// Sorted by name.
    pub fn packages(&self) -> Vec<Package<'_>> {
        let conda = self.conda.iter().map(|it| Package {
            name: &it.name,
            version: &it.version,
            build: Some(&it.build),
            origin: &it.channel,
            depends: it.dependency_names().map(|name| self.owner(name)).collect(),
        });
        let sources = self.sources.iter().map(|it| Package {
            name: &it.name,
            version: &it.version,
            build: None,
            origin: "source",
            depends: it.depends.iter().map(String::as_str).collect(),
        });
        let wheels = self.wheels.iter().map(|it| (&it.name, &it.version, "pypi", &it.depends));
        let sdists = self.sdists.iter().map(|it| (&it.name, &it.version, "sdist", &it.depends));
        let projects = wheels.chain(sdists).map(|(name, version, origin, depends)| Package {
            name: name.as_str(),
            version,
            build: None,
            origin,
            depends: depends.iter().map(|name| self.owner(name.as_str())).collect(),
        });
        let mut packages: Vec<_> = conda.chain(sources).chain(projects).collect();
        packages.sort_by_key(|package| package.name);
        let names: Vec<_> = packages.iter().map(|package| package.name).collect();
        for package in &mut packages {
            package.depends.retain(|name| names.contains(name));
            package.depends.sort();
            package.depends.dedup();
        }
        packages
    }

    /// The version of each PyPI project, whoever provides it.
    pub fn projects(&self) -> BTreeMap<&PackageName, &String> {
        let provided = self.conda.iter().flat_map(|package| &package.provides);
        let wheels = self.wheels.iter().map(|it| (&it.name, &it.version));
        provided.chain(wheels).chain(self.sdists.iter().map(|it| (&it.name, &it.version))).collect()
    }

    /// The package that holds the project `name`, which may be a conda package of another name.
    pub fn owner<'a>(&'a self, name: &'a str) -> &'a str {
        let provides =
            |it: &&CondaPackage| it.provides.keys().any(|project| project.as_str() == name);
        let owner = self
            .conda
            .iter()
            .find(|it| it.name == name)
            .or_else(|| self.conda.iter().find(provides));
        owner.map_or(name, |package| &package.name)
    }
}

/// Whether a manifest's channel is a URL or a path, rather than a name.
pub fn is_address(channel: &str) -> bool {
    channel.starts_with('/') || channel.contains(':')
}

/// What a lock calls a manifest's channel. Of an address, that is the last folder, with its label.
pub fn channel_name(channel: &str) -> String {
    let channel = channel.split(['?', '#']).next().unwrap_or_default();
    let path = match channel.split_once("://") {
        Some((_, rest)) => rest.split_once('/').map_or("", |(_, path)| path),
        None if is_address(channel) => channel,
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
    /// The match spec for this build and no other.
    pub fn exact_spec(&self) -> String {
        format!("{} =={} {}", self.name, self.version, self.build)
    }

    pub fn dependency_names(&self) -> impl Iterator<Item = &str> {
        self.depends
            .iter()
            .filter_map(|spec| spec.split([' ', '=', '<', '>', '!', '~', '[']).next())
    }
}
