//! Options that several commands have.

use anyhow::Result;

use crate::build::BuildOptions;
use crate::fetch::Fetcher;
use crate::profile::Installer;
use crate::store::Store;

/// Options of the commands that may download.
#[derive(clap::Args)]
pub struct NetworkArgs {
    /// Use only the store, cached indexes and `file:` mirrors
    #[arg(long)]
    pub offline: bool,
}

impl NetworkArgs {
    pub fn fetcher(&self, store: &Store) -> Result<Fetcher> {
        let mut fetcher = Fetcher::configured(store.download_cache(), self.offline)?;
        for cache in store.trusted_caches()? {
            fetcher.trust_cache(&cache.url, cache.trust);
        }
        Ok(fetcher)
    }
}

/// Options of the commands that may build from source.
#[derive(clap::Args)]
pub struct WorkArgs {
    #[command(flatten)]
    pub options: BuildOptions,
    #[command(flatten)]
    pub network: NetworkArgs,
}

impl WorkArgs {
    pub fn installer<'a>(&self, store: &'a Store, fetcher: &'a Fetcher) -> Installer<'a> {
        Installer { store, fetcher, options: self.options }
    }
}

/// Refuses a command line that is wrong in a way that clap cannot see.
pub fn usage(is_right: bool, complaint: impl std::fmt::Display) -> Result<(), clap::Error> {
    let kind = clap::error::ErrorKind::ArgumentConflict;
    if is_right { Ok(()) } else { Err(clap::Error::raw(kind, format!("{complaint}\n"))) }
}
