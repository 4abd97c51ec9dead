//! A lock as format 1 has it. Of a later format, these types show only the pins.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use uv_normalize::PackageName;

use crate::lock::{
    CondaPackage, Difference, Graph, ListedPackage, LockFile, PackageList, Pin, PinnedClosure,
    PinnedSdist, PinnedSource, PinnedWheel, Pins, ProjectNeed, Request, SdistMetadata,
};
use crate::names::digest::Sha256;
use crate::names::name::plain;
use crate::names::platform::Platform;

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
    pub fn new(closures: Vec<Closure>) -> Self {
        Self::of(&Pins::new(Self { closures }.pins().closures))
    }

    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self::of(&LockFile::parse(text)?.pins))
    }

    /// Writes format 1.
    pub fn to_toml(&self) -> Result<String> {
        LockFile::of_format_1(self.pins()).to_toml()
    }

    pub fn closure(&self, platform: Platform, name: &str) -> Option<&Closure> {
        self.closures.iter().find(|closure| closure.platform == platform && closure.name == name)
    }

    pub(super) fn of(pins: &Pins) -> Self {
        let closures = pins.closures.iter().filter(|closure| closure.variant.is_none());
        Self { closures: closures.map(Closure::of).collect() }
    }

    pub(super) fn pins_as_format_2(&self) -> Pins {
        LockFile::of_format_1(self.pins()).pins_as_format_2()
    }

    pub(super) fn pins(&self) -> Pins {
        Pins { closures: self.closures.iter().map(Closure::pinned).collect() }
    }
}

impl Closure {
    pub fn empty(platform: Platform, name: &str, request: Request) -> Self {
        Self::of(&PinnedClosure::empty(platform, name, request))
    }

    /// They are sorted by name.
    pub fn packages(&self) -> Vec<Package<'_>> {
        self.list().iter().map(Package::of).collect()
    }

    /// The version of each PyPI project, whoever provides it.
    pub fn projects(&self) -> BTreeMap<&PackageName, &String> {
        let wheels = self.wheels.iter().map(|wheel| (&wheel.name, &wheel.version));
        let sdists = self.sdists.iter().map(|sdist| (&sdist.name, &sdist.version));
        crate::lock::project_versions(&self.conda, wheels.chain(sdists))
    }

    /// The package that holds the project `name`, which may be a conda package of another name.
    pub fn owner<'a>(&'a self, name: &'a str) -> &'a str {
        self.list().called(name, None).map_or(name, |package| package.name)
    }

    fn list(&self) -> PackageList<'_> {
        let sources = (self.sources.iter())
            .map(|source| ListedPackage::of_recipe(&source.name, &source.version, &source.depends));
        let wheels = (self.wheels.iter())
            .map(|wheel| ListedPackage::of_wheel(&wheel.name, &wheel.version, &wheel.depends));
        let sdists = (self.sdists.iter())
            .map(|sdist| ListedPackage::of_sdist(&sdist.name, &sdist.version, &sdist.depends));
        PackageList::new(&self.request, &self.conda, sources.chain(wheels).chain(sdists))
    }

    pub(super) fn of(pinned: &PinnedClosure) -> Self {
        Self {
            platform: pinned.platform,
            name: pinned.name.clone(),
            request: pinned.request.clone(),
            conda: pinned.conda.clone(),
            wheels: pinned.wheels.iter().map(Wheel::of).collect(),
            sdists: pinned.sdists.iter().map(Sdist::of).collect(),
            sources: pinned.sources.iter().map(SourcePackage::of).collect(),
        }
    }

    pub(super) fn pinned(&self) -> PinnedClosure {
        PinnedClosure {
            conda: self.conda.clone(),
            wheels: self.wheels.iter().map(Wheel::pinned).collect(),
            sdists: self.sdists.iter().map(Sdist::pinned).collect(),
            sources: self.sources.iter().map(SourcePackage::pinned).collect(),
            ..PinnedClosure::empty(self.platform, &self.name, self.request.clone())
        }
    }
}

impl Wheel {
    fn of(pinned: &PinnedWheel) -> Self {
        let PinnedWheel { name, version, file, sha256, location, depends, .. } = pinned.clone();
        Self { name, version, file, sha256, location, depends: names(depends) }
    }

    fn pinned(&self) -> PinnedWheel {
        let Self { name, version, file, sha256, location, depends } = self.clone();
        PinnedWheel { name, version, file, sha256, location, found: None, depends: needs(depends) }
    }
}

impl Sdist {
    fn of(pinned: &PinnedSdist) -> Self {
        let PinnedSdist { name, version, pin, location, depends, metadata, build, .. } =
            pinned.clone();
        Self {
            name,
            version,
            pin,
            location,
            depends: names(depends),
            metadata,
            build: Lock::of(&build),
        }
    }

    pub(super) fn pinned(&self) -> PinnedSdist {
        let Self { name, version, pin, location, depends, metadata, build } = self.clone();
        PinnedSdist {
            name,
            version,
            pin,
            location,
            describe: None,
            found: None,
            depends: needs(depends),
            metadata,
            build: build.pins(),
        }
    }
}

impl SourcePackage {
    pub(super) fn of(pinned: &PinnedSource) -> Self {
        let PinnedSource { name, version, sha256, depends, build } = pinned.clone();
        Self { name, version, sha256, depends, build: Lock::of(&build) }
    }

    fn pinned(&self) -> PinnedSource {
        let Self { name, version, sha256, depends, build } = self.clone();
        PinnedSource { name, version, sha256, depends, build: build.pins() }
    }
}

impl<'a> Package<'a> {
    fn of(listed: &ListedPackage<'a>) -> Self {
        let ListedPackage { id, version, build, origin, .. } = *listed;
        let depends = listed.needs.iter().map(|needed| needed.name).collect();
        Self { name: id.name, version, build, origin, depends }
    }
}

impl Difference {
    pub fn between(before: &Lock, after: &Lock) -> Self {
        Self::of(&before.pins(), &after.pins())
    }
}

impl<'a> Graph<'a> {
    pub fn of(closure: &'a Closure) -> Self {
        Self::new(closure.list())
    }
}

fn names(needs: Vec<ProjectNeed>) -> Vec<PackageName> {
    needs.into_iter().map(|need| need.name).collect()
}

fn needs(names: Vec<PackageName>) -> Vec<ProjectNeed> {
    names.into_iter().map(|name| ProjectNeed { name, versions: String::new() }).collect()
}
