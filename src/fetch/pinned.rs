//! Downloads the packages and sources that a SHA-256 pins.

use anyhow::{Result, anyhow};
use url::Url;

use super::resume::Resumable;
use super::{Download, Fetcher, download, urls};
use crate::error::Hint;
use crate::names::digest::Sha256;

impl Fetcher {
    /// Starts a download. Nothing read from it can be trusted until [`Download::finish`] agrees.
    pub fn download(&self, url: &Url, expected: Sha256) -> Result<Download> {
        let body = match Resumable::open(&self.transport, url) {
            Err(failure) if failure.is_absence() => match self.relocated_package(url) {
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
}
