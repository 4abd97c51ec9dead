//! Reads what a wheel needs, with as little of the wheel as the server allows.

use std::io::BufReader;

use anyhow::{Context, Result};
use url::Url;
use uv_normalize::PackageName;

use crate::fetch::download::copy_unpinned;
use crate::fetch::failure::FailureKind;
use crate::fetch::metadata::MAX_METADATA_BYTES;
use crate::fetch::remote_zip::best_member;
use crate::fetch::resume::Resumable;
use crate::fetch::urls::{is_remote, with_suffix};
use crate::fetch::{Download, Fetcher, ProjectFile, redacted};
use crate::names::digest::Sha256;

/// A chosen wheel with no SHA-256 must be downloaded anyway. Up to this size, so is one that is tried.
const WORTH_A_GUESS: u64 = 32 << 20;

impl Fetcher {
    /// A wheel's `METADATA`, by the cheapest way that the index allows, unless it is `at_hand`.
    pub fn wheel_metadata(
        &self,
        file: &ProjectFile,
        at_hand: impl FnOnce() -> Option<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let fetch =
            || match at_hand().map_or_else(|| self.metadata_file(file), |bytes| Ok(Some(bytes)))? {
                Some(metadata) => Ok(metadata),
                None => self.metadata_in_wheel(file),
            };
        match file.sha256 {
            Some(sha256) => self.cache.kept(&format!("wheel metadata {sha256}"), fetch),
            None if is_remote(&file.url) => {
                let checksum = self.pypi.checksum(&file.url).map(|checksum| format!("#{checksum}"));
                let key = format!("wheel metadata {}{}", file.url, checksum.unwrap_or_default());
                self.cache.kept(&key, fetch)
            }
            // A wheel in a folder may be rebuilt under the same name.
            None => fetch(),
        }
    }

    /// The `METADATA` of the very wheel with this hash, where no index vouches for the two together.
    pub(crate) fn pinned_wheel_metadata(
        &self,
        name: &str,
        url: &Url,
        sha256: Sha256,
    ) -> Result<Vec<u8>> {
        self.cache.kept(&format!("wheel metadata {sha256}"), || {
            best_member(BufReader::new(self.hold(url, sha256)?), |member| {
                rank_metadata(member, name)
            })
            .with_context(|| format!("cannot read the metadata in {}", redacted(url)))
        })
    }

    /// PEP 658. Mirrors often copy the page that promises this file, but not the file.
    fn metadata_file(&self, file: &ProjectFile) -> Result<Option<Vec<u8>>> {
        if !file.has_metadata_file {
            return Ok(None);
        }
        let url = with_suffix(&file.url, ".metadata");
        let mut body = match Resumable::open(&self.transport, &url) {
            Ok(body) => body,
            Err(failure) if matches!(failure.kind, FailureKind::Transient(_)) => {
                return Err(failure.into());
            }
            // If a 403 is for want of a login, the wheel's own will say so.
            Err(_) => return Ok(None),
        };
        let Some(expected) = file.metadata_sha256 else {
            body.max_size = MAX_METADATA_BYTES;
            let mut bytes = Vec::new();
            return copy_unpinned(body, &mut bytes).map(|_| Some(bytes));
        };
        Download::new(body, expected).into_bytes().map(Some)
    }

    fn metadata_in_wheel(&self, file: &ProjectFile) -> Result<Vec<u8>> {
        let url = &file.url;
        let rank = |member: &str| rank_metadata(member, &file.name);
        if !is_remote(url) {
            return self.zip_member(url, file.sha256, rank);
        }
        let mut sha256 = file.sha256.or_else(|| self.pypi.hashes.known(url));
        if sha256.is_none() && file.size.is_none_or(|size| size <= WORTH_A_GUESS) {
            let body = Resumable::open(&self.transport, url)?;
            if body.size.is_none_or(|size| size <= WORTH_A_GUESS) {
                sha256 = Some(self.learn_from(url, || Ok(body))?);
            }
        }
        let whole = match sha256.and_then(|sha256| self.held(sha256)) {
            Some(whole) => whole,
            None => match self.member_by_ranges(url, rank)? {
                Some(member) => return Ok(member),
                None => self.hold(url, sha256.map_or_else(|| self.learn_sha256(url), Ok)?)?,
            },
        };
        best_member(BufReader::new(whole), rank)
            .with_context(|| format!("cannot read the metadata in {}", redacted(url)))
    }
}

/// Some wheels carry a second `.dist-info`, so the one named after the wheel ranks higher.
fn rank_metadata(member: &str, wheel: &str) -> Option<u8> {
    let folder = member.strip_suffix(".dist-info/METADATA").filter(|name| !name.contains('/'))?;
    let project = |name: &str| name.split('-').next()?.parse::<PackageName>().ok();
    Some(u8::from(project(folder) == project(wheel)))
}
