//! Where each pinned file comes from, which the lock and the manifest only say together.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use url::Url;
use uv_normalize::PackageName;

use super::derivation::{Derivation, Step};
use super::listers::Listers;
use crate::error::Hint;
use crate::lock::{CondaPackage, Found, Pin, Referrer, channel_called, is_address};
use crate::manifest::ManifestFile;
use crate::manifest::project::Location;
use crate::names::digest::{Blake3, Sha256};
use crate::names::name::Commit;
use crate::recipes::source_recipe::Origin;

#[derive(Clone)]
pub(crate) struct CondaFile {
    /// As the manifest has it, which may be an address.
    pub channel: String,
    pub package: CondaPackage,
}

/// A wheel or an sdist.
#[derive(Clone)]
pub(crate) struct PypiFile {
    pub project: PackageName,
    pub file: String,
    pub sha256: Sha256,
    pub place: Place,
}

/// Where a PyPI project's files are.
#[derive(Clone)]
pub(crate) enum Place {
    /// `found` is the one of them that the lock remembers.
    Listed {
        listers: Listers,
        found: Option<Found>,
    },
    Url(Url),
    Path(PathBuf),
    Referred(Box<Referral>),
}

/// The address that a wheel's metadata gives for a project.
#[derive(Clone)]
pub(crate) struct Referral {
    pub project: PackageName,
    pub wheel: PypiFile,
    /// A hash of it.
    pub address: String,
}

/// One thing that a build reads.
#[derive(Clone)]
pub(crate) enum SourcePlan {
    /// `manual` tells the user how to get a file that has no address.
    Upstream {
        urls: Vec<Url>,
        manual: Option<String>,
        sha256: Sha256,
        unpack: bool,
    },
    Sdist(PypiFile),
    Commit {
        repository: PathBuf,
        commit: Commit,
    },
    ReferredCommit {
        referral: Box<Referral>,
        commit: Commit,
    },
    Folder {
        path: PathBuf,
        blake3: Blake3,
    },
    /// `state` is a hash of all that the build's result depends on. Its files never enter the store.
    Editable {
        path: PathBuf,
        state: Blake3,
    },
}

impl CondaFile {
    pub fn new(channels: &[String], package: &CondaPackage) -> Result<Self> {
        let channel = channel_called(channels, &package.channel, &package.name)?;
        Ok(Self { channel: channel.into(), package: package.clone() })
    }

    /// Whether it comes from an address of the manifest's, which the conda mirror does not cover.
    pub fn has_own_address(&self) -> bool {
        is_address(&self.channel)
    }
}

impl Place {
    /// `folder` is what the manifest's paths are relative to.
    pub fn of(
        project: &PackageName,
        found: Option<&Found>,
        manifest: &ManifestFile,
        folder: &Path,
    ) -> Self {
        let has_own_index = manifest.choices.pypi.indexes.contains_key(project);
        match (manifest.location_of(project), found) {
            (Some(Location::Url(url)), _) => Self::Url(url.clone()),
            (Some(Location::Path(path)), _) => Self::Path(folder.join(path)),
            (None, Some(Found::Through(referrer))) if !has_own_index => {
                let Referrer { name, file, sha256, address, found } = (**referrer).clone();
                let place = Self::of(&name, found.as_ref(), manifest, folder);
                let wheel = PypiFile { project: name, file, sha256, place };
                Self::Referred(Referral { project: project.clone(), wheel, address }.into())
            }
            (Some(Location::Git { .. }) | None, _) => {
                let listers = Listers::of(project, manifest, folder);
                Self::Listed { listers, found: found.cloned() }
            }
        }
    }

    /// Whether it is an address that the configured index does not cover.
    pub fn is_own_address(&self) -> bool {
        match self {
            Self::Listed { listers, .. } => listers.has_own_address(),
            Self::Url(_) | Self::Referred(_) => true,
            Self::Path(_) => false,
        }
    }
}

impl Referral {
    /// The error for a wheel that does not give the address after all.
    pub fn broken(&self) -> anyhow::Error {
        let Self { project, wheel, .. } = self;
        anyhow!("{} does not give the address that `{project}` was locked from", wheel.file)
            .hint(format!("run `mlpkg update pypi:{project}`"))
    }
}

impl SourcePlan {
    pub fn of_recipe(origin: &Origin, folder: &Path) -> Self {
        match origin.clone() {
            Origin::File { urls, manual, sha256, unpack } => {
                Self::Upstream { urls, manual, sha256, unpack }
            }
            Origin::Git { url, commit } => {
                Self::Commit { repository: Self::repository(&url, folder), commit }
            }
        }
    }

    pub fn of_project(
        project: &PackageName,
        pin: &Pin,
        found: Option<&Found>,
        manifest: &ManifestFile,
        folder: &Path,
    ) -> Result<Self> {
        let place = Place::of(project, found, manifest, folder);
        Ok(match (pin.clone(), manifest.location_of(project), place) {
            (Pin::File { file, sha256 }, _, place) => {
                Self::Sdist(PypiFile { project: project.clone(), file, sha256, place })
            }
            (Pin::Commit { commit }, _, Place::Referred(referral)) => {
                Self::ReferredCommit { referral, commit }
            }
            (Pin::Commit { commit }, Some(Location::Git { url, .. }), _) => {
                Self::Commit { repository: Self::repository(url, folder), commit }
            }
            (Pin::Folder { blake3 }, Some(Location::Path(path)), _) => {
                Self::Folder { path: folder.join(path), blake3 }
            }
            _ => {
                let error = anyhow!("the lock's entry for `{project}` does not match the manifest");
                return Err(error.hint("delete the lock"));
            }
        })
    }

    /// What git is given for `url`: an address as it is, or a path that starts from `folder`.
    pub fn repository(url: &str, folder: &Path) -> PathBuf {
        if url.contains(':') { url.into() } else { folder.join(url) }
    }

    pub fn derivation(&self) -> Derivation {
        let pin = match self.clone() {
            Self::Upstream { sha256, unpack, .. } => {
                return Derivation::of_source(Step::Source { sha256, unpack });
            }
            Self::Sdist(PypiFile { file, sha256, .. }) => Pin::File { file, sha256 },
            Self::Commit { commit, .. } | Self::ReferredCommit { commit, .. } => {
                Pin::Commit { commit }
            }
            Self::Folder { blake3, .. } | Self::Editable { state: blake3, .. } => {
                Pin::Folder { blake3 }
            }
        };
        Derivation::of_pin(&pin)
    }
}
