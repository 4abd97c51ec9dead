//! What every kind of request shares. The files for each kind add their own methods to it.

use std::path::PathBuf;
use std::sync::Arc;

use super::Settings;
use super::cache::FetchCache;
use super::conda::subdir::Subdirs;
use super::pypi::PypiMemory;
use super::substituter::Substituter;
use super::transport::Transport;

/// Its methods block, and it is meant to be shared between threads.
pub struct Fetcher {
    pub(super) settings: Settings,
    pub(super) transport: Arc<Transport>,
    pub(super) cache: FetchCache,
    pub(super) subdirs: Subdirs,
    pub(super) pypi: PypiMemory,
    pub(super) substituters: Vec<Substituter>,
}

impl Fetcher {
    /// Touches neither the disk nor the network.
    pub fn new(settings: Settings, cache: PathBuf, offline: bool) -> Self {
        let transport = Arc::new(Transport::new(settings.network.clone(), offline));
        let mirrors = [&settings.conda_mirror, &settings.pypi_index].into_iter();
        for url in mirrors.chain(settings.custom_channels.values()).chain(&settings.source_mirror) {
            transport.logins.take_from(url);
        }
        let cache = FetchCache::new(cache, Arc::clone(&transport));
        Self {
            settings,
            transport,
            cache,
            subdirs: Subdirs::default(),
            pypi: PypiMemory::default(),
            substituters: Vec::new(),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.transport.offline
    }
}
