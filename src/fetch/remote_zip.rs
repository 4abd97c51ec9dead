//! Reads one member of a zip (a wheel or a `.conda`) without downloading the rest.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result, anyhow};
use reqwest::header::{ACCEPT_ENCODING, IF_RANGE, RANGE};
use url::Url;
use zip::ZipArchive;

use super::download::copy_unpinned;
use super::failure::Failure;
use super::metadata::read_metadata;
use super::resume::Resumable;
use super::transport::{Transport, local_path};
use super::urls::is_remote;
use super::{Fetcher, redacted};
use crate::names::digest::Sha256;

/// Usually enough for a zip's directory and the metadata just before it.
const WINDOW: u64 = 256 << 10;

impl Fetcher {
    /// The member whose name ranks highest, among those that `rank` gives a rank.
    pub(super) fn zip_member(
        &self,
        url: &Url,
        sha256: Option<Sha256>,
        rank: impl Fn(&str) -> Option<u8>,
    ) -> Result<Vec<u8>> {
        let member = if !is_remote(url)
            && let Ok(path) = local_path(url)
        {
            best_member(BufReader::new(fs_err::File::open(path)?), &rank)
        } else if let Some(member) = self.member_by_ranges(url, &rank)? {
            Ok(member)
        } else {
            best_member(BufReader::new(self.whole_file(url, sha256)?), &rank)
        };
        member.with_context(|| format!("cannot read the metadata in {}", redacted(url)))
    }

    /// Servers get ranges wrong in many ways, so `None` only means that the whole file must tell.
    pub(super) fn member_by_ranges(
        &self,
        url: &Url,
        rank: impl Fn(&str) -> Option<u8>,
    ) -> Result<Option<Vec<u8>>> {
        Ok(Ranges::open(&self.transport, url)?.and_then(|ranges| best_member(ranges, rank).ok()))
    }

    fn whole_file(&self, url: &Url, sha256: Option<Sha256>) -> Result<std::fs::File> {
        let mut file = self.cache.scratch_file()?;
        if let Some(expected) = sha256 {
            let mut download = self.download(url, expected)?;
            let copied = io::copy(&mut download, &mut file);
            download.finish()?;
            copied.with_context(|| format!("cannot save {}", redacted(url)))?;
        } else {
            copy_unpinned(Resumable::open(&self.transport, url)?, &mut file)?;
        }
        file.rewind()?;
        Ok(file)
    }
}

pub(super) fn best_member(
    file: impl Read + Seek,
    rank: impl Fn(&str) -> Option<u8>,
) -> Result<Vec<u8>> {
    let mut zip = ZipArchive::new(file)?;
    let ranked =
        zip.file_names().flatten().filter_map(|name| Some((rank(&name)?, name.into_owned())));
    let (_, name) = ranked.max().context("the archive has none")?;
    read_metadata(zip.by_name(&name)?)
}

/// A remote file that can seek.
struct Ranges<'a> {
    transport: &'a Transport,
    url: &'a Url,
    validator: Option<String>,
    size: u64,
    position: u64,
    window_start: u64,
    window: Vec<u8>,
}

impl<'a> Ranges<'a> {
    /// `None` if the server serves no ranges. The probe asks for the first byte, because some large
    /// hosts refuse a range that counts from the end.
    fn open(transport: &'a Transport, url: &'a Url) -> Result<Option<Self>> {
        let headers = [(ACCEPT_ENCODING, Some("identity")), (RANGE, Some("bytes=0-0"))];
        let mut reply = match transport.retries().run(|| transport.get(url, &headers)) {
            Ok(reply) => reply,
            Err(failure) if failure.is_transient() => return Err(failure.into()),
            Err(_) => return Ok(None),
        };
        let Some((0, Some(size))) = reply.range() else { return Ok(None) };
        // A body that was read to its end leaves the connection fit for the next request.
        let _ = reply.body.by_ref().take(2).read_to_end(&mut Vec::new());
        let validator = reply.validator();
        let window = Vec::new();
        Ok(Some(Self { transport, url, validator, size, position: 0, window_start: 0, window }))
    }

    fn fetch(&self, start: u64) -> Result<Vec<u8>, Failure> {
        let length = WINDOW.min(self.size - start);
        let range = format!("bytes={start}-{}", start + length - 1);
        let headers = [
            (ACCEPT_ENCODING, Some("identity")),
            (RANGE, Some(range.as_str())),
            (IF_RANGE, self.validator.as_deref()),
        ];
        let mut reply = self.transport.get(self.url, &headers)?;
        if reply.range() != Some((start, Some(self.size))) {
            return Err(anyhow!("the server ignored a range").into());
        }
        let mut window = vec![0; length as usize];
        reply
            .body
            .read_exact(&mut window)
            .map_err(|error| Failure::interrupted(self.url, error))?;
        Ok(window)
    }
}

impl Read for Ranges<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let held = self.window_start..self.window_start + self.window.len() as u64;
        if !held.contains(&self.position) {
            let start = self.position.min(self.size.saturating_sub(WINDOW));
            let window = self.transport.retries().run(|| self.fetch(start));
            self.window =
                window.map_err(|failure| io::Error::other(anyhow::Error::from(failure)))?;
            self.window_start = start;
        }
        let count = (&self.window[(self.position - self.window_start) as usize..]).read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Ranges<'_> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
