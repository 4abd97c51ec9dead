//! Where each pinned file comes from, which the lock and the manifest only say together.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use url::Url;
use uv_normalize::PackageName;

use super::derivation::{Derivation, Step};
use crate::error::Hint;
use crate::lock::{CondaPackage, Pin, channel_called, is_address};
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
    /// On the first of these that has the project, or else on the configured index.
    Indexes(Vec<Url>),
    Url(Url),
    Path(PathBuf),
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
    Folder {
        path: PathBuf,
        blake3: Blake3,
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
    pub fn of(project: &PackageName, manifest: &ManifestFile, folder: &Path) -> Self {
        match manifest.location_of(project) {
            Some(Location::Url(url)) => Self::Url(url.clone()),
            Some(Location::Path(path)) => Self::Path(folder.join(path)),
            Some(Location::Git { .. }) | None => Self::Indexes(manifest.indexes.clone()),
        }
    }

    /// Whether it is an address of the manifest's, which the configured index does not cover.
    pub fn is_own_address(&self) -> bool {
        match self {
            Self::Indexes(indexes) => !indexes.is_empty(),
            Self::Url(_) => true,
            Self::Path(_) => false,
        }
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
        manifest: &ManifestFile,
        folder: &Path,
    ) -> Result<Self> {
        Ok(match (pin.clone(), manifest.location_of(project)) {
            (Pin::File { file, sha256 }, _) => {
                let place = Place::of(project, manifest, folder);
                Self::Sdist(PypiFile { project: project.clone(), file, sha256, place })
            }
            (Pin::Commit { commit }, Some(Location::Git { url, .. })) => {
                Self::Commit { repository: Self::repository(url, folder), commit }
            }
            (Pin::Folder { blake3 }, Some(Location::Path(path))) => {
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
            Self::Commit { commit, .. } => Pin::Commit { commit },
            Self::Folder { blake3, .. } => Pin::Folder { blake3 },
        };
        Derivation::of_pin(&pin)
    }
}
