//! What every kind of request shares. The files for each kind add their own methods to it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use url::Url;

use super::Settings;
use super::cache::FetchCache;
use super::clients::Clients;
use super::conda::subdir::Subdirs;
use super::proxies::NamedServers;
use super::pypi::PypiMemory;
use super::settings::MorePlaces;
use super::settings::access::Access;
use super::substituter::Substituter;
use super::transport::Transport;
use super::vars::Vars;
use crate::secret::without_login;

/// Its methods block, and it is meant to be shared between threads.
pub struct Fetcher {
    pub(super) settings: Settings,
    pub(super) more: MorePlaces,
    pub(super) transport: Arc<Transport>,
    pub(super) cache: FetchCache,
    pub(super) subdirs: Subdirs,
    pub(super) pypi: PypiMemory,
    pub(super) substituters: Vec<Substituter>,
}

impl Fetcher {
    /// Touches neither the disk nor the network.
    pub fn new(settings: Settings, cache: PathBuf, offline: bool) -> Self {
        Self::with(settings, MorePlaces::default(), Access::default, cache, offline)
    }

    /// With all that the environment and the user's config files say, conda's and pip's too.
    pub(crate) fn configured(cache: PathBuf, offline: bool) -> Result<Self> {
        const ENVIRONMENT: Vars = Vars(&|name| std::env::var(name).ok());
        let (settings, more) = Settings::with_more_places(ENVIRONMENT)?;
        Ok(Self::with(settings, more, || Access::load(ENVIRONMENT), cache, offline))
    }

    fn with(
        settings: Settings,
        more: MorePlaces,
        read_access: fn() -> Access,
        cache: PathBuf,
        offline: bool,
    ) -> Self {
        let clients =
            Clients::new(settings.network.clone(), NamedServers::of(&settings, &more), read_access);
        let transport = Arc::new(Transport::new(settings.network.clone(), clients, offline));
        let urls = [settings.conda_urls(&more), settings.pypi_urls(&more)].concat();
        for url in urls.iter().chain(&settings.source_mirror) {
            transport.logins.take_from(url);
        }
        let cache = FetchCache::new(cache, Arc::clone(&transport));
        Self {
            settings,
            more,
            transport,
            cache,
            subdirs: Subdirs::default(),
            pypi: PypiMemory::default(),
            substituters: Vec::new(),
        }
    }

    /// pip's extra indexes, without their logins. There are none where mlpkg has its own index.
    pub(crate) fn extra_pypi_indexes(&self) -> Vec<Url> {
        self.more.extra_indexes.iter().map(without_login).collect()
    }

    pub fn is_offline(&self) -> bool {
        self.transport.offline
    }
}
