//! The indexes, link pages and folders that a manifest lets a project come from.

use std::path::{Path, PathBuf};

use url::Url;
use uv_normalize::PackageName;

use crate::lock::Found;
use crate::manifest::{IndexStrategy, ManifestFile};
use crate::names::digest::short_hash;

/// A place that lists files.
#[derive(Clone, PartialEq)]
pub(crate) enum Lister {
    /// An entry of `find-links`, and the folder that a path in it starts from.
    Links {
        written: String,
        folder: PathBuf,
    },
    Index(Url),
    /// Whatever this machine's settings name.
    Configured,
}

/// All the places of one project.
#[derive(Clone)]
pub(crate) struct Listers {
    /// In the order that decides between files of one name.
    pub all: Vec<Lister>,
    pub strategy: IndexStrategy,
}

impl Lister {
    /// What a lock calls it.
    pub fn id(&self) -> Found {
        Found::On(match self {
            Self::Links { written, .. } => short_hash(&("links", written)),
            Self::Index(url) => short_hash(&("index", url)),
            Self::Configured => "default".into(),
        })
    }
}

impl Listers {
    /// `folder` is what the manifest's paths are relative to.
    pub fn of(project: &PackageName, manifest: &ManifestFile, folder: &Path) -> Self {
        let choices = &manifest.choices.pypi;
        let strategy = choices.strategy;
        if let Some(index) = choices.indexes.get(project) {
            return Self { all: vec![Lister::Index(index.clone())], strategy };
        }
        let links = (choices.find_links.iter())
            .map(|written| Lister::Links { written: written.clone(), folder: folder.into() });
        let indexes = manifest.indexes.iter().cloned().map(Lister::Index);
        let configured = (!choices.skips_default_index).then_some(Lister::Configured);
        Self { all: links.chain(indexes).chain(configured).collect(), strategy }
    }

    pub fn configured() -> Self {
        Self { all: vec![Lister::Configured], strategy: IndexStrategy::First }
    }

    /// Whether the manifest names any of them.
    pub fn has_own_address(&self) -> bool {
        self.all.iter().any(|lister| *lister != Lister::Configured)
    }
}
