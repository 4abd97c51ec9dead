//! All that mlpkg reads from channels, indexes and mirrors.
//!
//! Every request goes through one `Transport`, so the rules for credentials, proxies, retries and
//! working offline are the same for every kind of file. The URLs that a [`Fetcher`] hands out carry
//! no user name or password: it remembers them, and adds them to the requests that they belong to.

mod binary_cache;
mod cache;
mod conda;
mod download;
mod failure;
mod index_form;
mod logins;
mod network;
mod project_file;
mod pypi;
mod remote_zip;
mod resume;
mod settings;
mod substituter;
mod transport;
mod upload;
mod urls;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use url::Url;

pub use binary_cache::BinaryCache;
pub use cache::trim_cache;
pub use download::Download;
pub use network::Network;
pub use project_file::ProjectFile;
pub use settings::Settings;
pub use substituter::Receiver;
pub use urls::{local_folder, redacted};

use self::cache::Cache;
use self::failure::Kind;
use self::resume::Resumable;
use self::substituter::Substituter;
use self::transport::Transport;
use crate::error::Hint;
use crate::names::digest::Sha256;

/// Blocks, and is meant to be shared between threads.
pub struct Fetcher {
    settings: Settings,
    transport: Arc<Transport>,
    cache: Cache,
    subdirs: conda::Subdirs,
    substituters: Vec<Substituter>,
}

impl Fetcher {
    /// Touches neither the disk nor the network.
    pub fn new(settings: Settings, cache: PathBuf, offline: bool) -> Self {
        let transport = Arc::new(Transport::new(settings.network.clone(), offline));
        let mirrors = [&settings.conda_mirror, &settings.pypi_index].into_iter();
        for url in mirrors.chain(settings.custom_channels.values()).chain(&settings.source_mirror) {
            transport.logins.take_from(url);
        }
        let cache = Cache::new(cache, Arc::clone(&transport));
        Self {
            settings,
            transport,
            cache,
            subdirs: conda::Subdirs::default(),
            substituters: Vec::new(),
        }
    }

    pub fn is_offline(&self) -> bool {
        self.transport.offline
    }

    /// Starts a download. Nothing read from it can be trusted until [`Download::finish`] agrees.
    pub fn download(&self, url: &Url, expected: Sha256) -> Result<Download> {
        let body = match Resumable::open(&self.transport, url) {
            Err(failure) if failure.kind == Kind::Missing => match self.relocated_package(url) {
                Some(elsewhere) => Resumable::open(&self.transport, &elsewhere),
                None => Err(failure),
            },
            outcome => outcome,
        };
        Ok(Download::new(body?, expected))
    }

    /// Downloads from the source mirror if there is one, else from the first URL that answers.
    pub fn download_source(&self, urls: &[Url], expected: Sha256) -> Result<Download> {
        if let Some(mirror) = &self.settings.source_mirror {
            return self.download(&urls::file_in(mirror, &expected.to_string())?, expected);
        }
        let mut message = format!("cannot get the source with SHA-256 {expected}");
        for url in urls {
            match self.download(url, expected) {
                Ok(download) => return Ok(download),
                Err(error) => message += &format!("\n{error:#}"),
            }
        }
        Err(anyhow!(message).hint(
            "put the file in a folder, named by its SHA-256, and set MLPKG_SOURCE_MIRROR to the folder",
        ))
    }

    /// The file with this hash, if there is a source mirror and it has one.
    pub fn mirrored(&self, sha256: Sha256) -> Option<Download> {
        self.download_source(&[], sha256).ok()
    }

    /// Downloads a file only to hash it, for indexes that give no SHA-256.
    pub fn sha256_of(&self, url: &Url) -> Result<Sha256> {
        download::copy_unpinned(Resumable::open(&self.transport, url)?, std::io::sink())
    }

    fn small_file(&self, url: &Url, expected: Sha256) -> Result<Vec<u8>> {
        self.download(url, expected)?.into_bytes()
    }
}
