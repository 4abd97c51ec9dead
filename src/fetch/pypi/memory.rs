//! What one run has learnt from indexes and link pages, and need not ask again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use url::Url;
use uv_normalize::PackageName;

use super::checksum::Checksum;
use crate::fetch::ProjectFile;
use crate::mutex;
use crate::names::digest::Sha256;

pub(super) type FilesByProject = HashMap<PackageName, Vec<ProjectFile>>;

#[derive(Default)]
pub(in crate::fetch) struct PypiMemory {
    pub(super) link_pages: OncePerUrl<Arc<FilesByProject>>,
    /// The hashes of the files that came without one.
    pub(super) hashes: OncePerUrl<Sha256>,
    /// [`ProjectFile`] has a released shape, so these stand beside it.
    checksums: Mutex<HashMap<Url, Checksum>>,
}

impl PypiMemory {
    pub(super) fn note_checksum(&self, url: &Url, checksum: Checksum) {
        mutex::lock(&self.checksums).insert(url.clone(), checksum);
    }

    pub(super) fn checksum(&self, url: &Url) -> Option<Checksum> {
        Checksum::in_fragment(url).or_else(|| mutex::lock(&self.checksums).get(url).cloned())
    }
}

/// Computes each value once, while others who want it wait. Failures are not remembered.
pub(super) struct OncePerUrl<T>(Mutex<HashMap<Url, Arc<Mutex<Option<T>>>>>);

impl<T> Default for OncePerUrl<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> OncePerUrl<T> {
    pub fn get(&self, url: &Url, compute: impl FnOnce() -> Result<T>) -> Result<T> {
        let slot = self.slot(url);
        let mut slot = mutex::lock(&slot);
        match &*slot {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(compute()?).clone()),
        }
    }

    pub fn known(&self, url: &Url) -> Option<T> {
        mutex::lock(&self.slot(url)).clone()
    }

    fn slot(&self, url: &Url) -> Arc<Mutex<Option<T>>> {
        Arc::clone(mutex::lock(&self.0).entry(url.clone()).or_default())
    }
}
