//! The files of a binary cache, in a folder or on a web server. `docs/cache.md` has the layout.
//!
//! All are in one folder, because servers disagree on how a PUT makes another.

use std::fmt;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow};
use url::Url;

use super::failure::{Failure, FailureKind, if_present};
use super::resume::Resumable;
use super::transport::{Retries, Transport};
use super::{local_folder, redacted, upload, urls};
use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::signing::{PublicKey, SecretKey};

const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "mlpkg-cache";
/// Far more than a record or a format number takes.
const MAX_SMALL_FILE: u64 = 4096;

pub struct BinaryCache {
    url: Url,
    transport: Arc<Transport>,
    is_down: Arc<AtomicBool>,
}

impl BinaryCache {
    pub(super) fn new(transport: &Arc<Transport>, url: &Url) -> Self {
        let url = transport.logins.take_from(url);
        Self { url, transport: Arc::clone(transport), is_down: Arc::default() }
    }

    /// Reads a URL, or the path of a folder.
    pub fn locate(text: &str) -> Result<Url> {
        let mut url = if text.contains("://") || text.starts_with("file:") {
            urls::parse_location(text)?
        } else {
            urls::parse_location(&local_folder(text.as_ref())?.to_string_lossy())?
        };
        // Setting the path again takes `..` out of it.
        url.set_path(url.clone().path());
        if let Ok(mut parts) = url.path_segments_mut() {
            parts.pop_if_empty();
        }
        Ok(url)
    }

    pub fn is_remote(&self) -> bool {
        urls::is_remote(&self.url)
    }

    /// Whether the server has failed to answer, so that asking again would only cost time.
    pub fn is_down(&self) -> bool {
        self.is_down.load(Ordering::Relaxed)
    }

    /// Whether anything was ever pushed here. A cache that this mlpkg cannot read is an error.
    pub fn exists(&self) -> Result<bool> {
        let Some(bytes) = if_present(self.small_file(FORMAT_FILE))? else { return Ok(false) };
        match String::from_utf8_lossy(&bytes).trim().parse::<u32>() {
            Ok(format) if format <= FORMAT => Ok(true),
            Ok(format) => {
                Err(anyhow!("it has format {format}, and this mlpkg reads format {FORMAT}")
                    .hint("use a newer mlpkg"))
            }
            Err(_) => Err(anyhow!("its file `{FORMAT_FILE}` does not hold a format number")
                .hint("check the address, and whether the server wants a login")),
        }
    }

    /// The object that the holder of `key` got from `derivation`.
    pub fn find(&self, derivation: Blake3, key: &PublicKey) -> Result<Option<ObjectName>> {
        let record = if_there(self.small_file(&record_file(derivation, key)))?;
        record.map(|record| key.verify(derivation, &record)).transpose()
    }

    /// The pack of `object`, and its size if the server says.
    pub fn open(&self, object: &ObjectName) -> Result<Option<(impl Read + use<>, Option<u64>)>> {
        let url = urls::file_in(&self.url, &pack_file(object))?;
        let opened = Resumable::open_with(&self.transport, &url, self.patience());
        let Some(body) = if_there(noting(&self.is_down, opened))? else { return Ok(None) };
        let size = body.size;
        Ok(Some((Body { body, is_down: Arc::clone(&self.is_down) }, size)))
    }

    /// Makes the cache, unless it is there.
    pub fn create(&self) -> Result<()> {
        if !self.exists()? {
            self.put(FORMAT_FILE, |out| Ok(writeln!(out, "{FORMAT}")?))?;
        }
        upload::remove_debris(&self.url);
        Ok(())
    }

    /// Returns the size of the pack that `write` gave.
    pub fn put_pack(
        &self,
        object: &ObjectName,
        write: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<u64> {
        self.put(&pack_file(object), write)
    }

    /// To be called once the object's pack is there.
    pub fn put_record(
        &self,
        derivation: Blake3,
        object: &ObjectName,
        key: &SecretKey,
    ) -> Result<()> {
        let name = record_file(derivation, &key.public());
        let record = key.sign(derivation, object);
        self.put(&name, |out| Ok(out.write_all(record.as_bytes())?)).map(drop)
    }

    fn put(&self, name: &str, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<u64> {
        upload::put(&self.transport, &urls::file_in(&self.url, name)?, write)
    }

    fn small_file(&self, name: &str) -> Result<Vec<u8>, Failure> {
        let url = urls::file_in(&self.url, name)?;
        let outcome = self.patience().run(|| {
            let mut bytes = Vec::new();
            let mut body = self.transport.get(&url, &[])?.body.take(MAX_SMALL_FILE);
            body.read_to_end(&mut bytes).map_err(|error| Failure::interrupted(&url, error))?;
            Ok(bytes)
        });
        noting(&self.is_down, outcome)
    }

    /// Little, since there is an origin to turn to.
    fn patience(&self) -> Retries {
        self.transport.retries().at_most(1)
    }
}

fn noting<T>(is_down: &AtomicBool, outcome: Result<T, Failure>) -> Result<T, Failure> {
    is_down.fetch_or(outcome.as_ref().is_err_and(Failure::is_transient), Ordering::Relaxed);
    outcome
}

/// For a cache whose format could be read, so that "forbidden" is not about the login.
fn if_there<T>(outcome: Result<T, Failure>) -> Result<Option<T>> {
    match outcome {
        Err(failure) if failure.kind == FailureKind::Forbidden => Ok(None),
        outcome => if_present(outcome),
    }
}

impl fmt::Display for BinaryCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        redacted(&self.url).fmt(f)
    }
}

fn pack_file(object: &ObjectName) -> String {
    format!("{}.zst", object.hash())
}

fn record_file(derivation: Blake3, key: &PublicKey) -> String {
    format!("{}.{}.json", derivation.short(), key.id())
}

struct Body {
    body: Resumable,
    is_down: Arc<AtomicBool>,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = noting(&self.is_down, self.body.read(buffer)).map_err(anyhow::Error::from);
        outcome
            .context("the download failed")
            .map_err(|error| io::Error::other(format!("{error:#}")))
    }
}
