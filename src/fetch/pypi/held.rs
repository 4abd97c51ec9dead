//! Holds the files that locking had to download, until an install takes them.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use url::Url;

use crate::fetch::cache::{private_file_beside, publish};
use crate::fetch::download::copy_unpinned;
use crate::fetch::resume::Resumable;
use crate::fetch::transport::local_path;
use crate::fetch::urls::is_remote;
use crate::fetch::{Download, Fetcher, redacted};
use crate::names::digest::Sha256;

impl Fetcher {
    /// The SHA-256 of a file that is listed without one. Any other hash that it has is checked.
    pub(crate) fn learn_sha256(&self, url: &Url) -> Result<Sha256> {
        if is_remote(url) {
            return self.learn_from(url, || Ok(Resumable::open(&self.transport, url)?));
        }
        if let Some(checksum) = self.pypi.checksum(url) {
            checksum.check(&local_path(url)?, url)?;
        }
        self.sha256_of(url)
    }

    /// The same for a remote file, where `open` starts its download if there must be one.
    pub(super) fn learn_from(
        &self,
        url: &Url,
        open: impl FnOnce() -> Result<Resumable>,
    ) -> Result<Sha256> {
        let checksum = self.pypi.checksum(url);
        let download = || {
            let mut file = private_file_beside(&self.held_path(Sha256::of("")))?;
            let sha256 = copy_unpinned(open()?, &mut file)?;
            if let Some(checksum) = &checksum {
                checksum.check(file.path(), url)?;
            }
            publish(file, &self.held_path(sha256))?;
            Ok(sha256)
        };
        self.pypi.hashes.get(url, || {
            // With no checksum, nothing would tell a later run that the file was replaced.
            let Some(checksum) = &checksum else { return download() };
            let key = format!("SHA-256 of {url} with {checksum}");
            let digits = self.cache.kept(&key, || Ok(download()?.to_string().into()))?;
            String::from_utf8_lossy(&digits).parse()
        })
    }

    /// Downloads the file unless it is held, and opens it.
    pub(super) fn hold(&self, url: &Url, sha256: Sha256) -> Result<fs_err::File> {
        if let Some(file) = self.held(sha256) {
            return Ok(file);
        }
        let path = self.held_path(sha256);
        let mut file = private_file_beside(&path)?;
        let mut download = self.download(url, sha256)?;
        let copied = io::copy(&mut download, &mut file);
        download.finish()?;
        copied.with_context(|| format!("cannot save {}", redacted(url)))?;
        let opened = fs_err::File::open(file.path())?;
        publish(file, &path)?;
        Ok(opened)
    }

    /// The file with this hash, if it is held and undamaged.
    pub(super) fn held(&self, sha256: Sha256) -> Option<fs_err::File> {
        let path = self.held_path(sha256);
        let file = fs_err::File::open(&path).ok()?;
        (Sha256::of_file(&path).ok()? == sha256).then_some(file)
    }

    /// Hands a held file over. The cache lets go of it, since the store will have its contents.
    pub(crate) fn take_held(&self, sha256: Sha256) -> Option<Download> {
        self.held(sha256)?;
        let path = std::path::absolute(self.held_path(sha256)).ok()?;
        let body = Resumable::open(&self.transport, &Url::from_file_path(&path).ok()?).ok()?;
        let _ = fs_err::remove_file(path);
        Some(Download::new(body, sha256))
    }

    fn held_path(&self, sha256: Sha256) -> PathBuf {
        self.cache.path("files-v1", &sha256.to_string())
    }
}
