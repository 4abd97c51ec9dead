//! The list of a package's files, read without installing it.

use std::io::Read;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use url::Url;

use crate::archive::{self, ArchiveEntry};
use crate::fetch::metadata::read_metadata;
use crate::fetch::{Fetcher, redacted};
use crate::names::digest::Sha256;

impl Fetcher {
    /// The paths that a package holds. Usually only a part of it is read, so its hash goes unchecked.
    pub fn conda_paths(&self, url: &Url, sha256: Sha256) -> Result<Vec<String>> {
        let json = self.cache.kept(&format!("conda paths {sha256}"), || {
            Ok(serde_json::to_vec(&self.read_paths(url, sha256)?)?)
        })?;
        Ok(serde_json::from_slice(&json)?)
    }

    fn read_paths(&self, url: &Url, sha256: Sha256) -> Result<Vec<String>> {
        let paths = if url.path().ends_with(".conda") {
            let is_info = |name: &str| name.starts_with("info-") && name.ends_with(".tar.zst");
            let info = self.zip_member(url, Some(sha256), |name| is_info(name).then_some(0))?;
            listed_paths(&mut info.as_slice())
        } else {
            let mut download = self.download(url, sha256)?;
            let paths = listed_paths(&mut download);
            if paths.is_err() {
                // A wrong or broken download explains more than the decoder can.
                download.finish()?;
            }
            paths
        };
        paths.with_context(|| format!("cannot list the files of {}", redacted(url)))
    }
}

#[derive(Deserialize)]
struct PathsJson {
    paths: Vec<PathEntry>,
}

#[derive(Deserialize)]
struct PathEntry {
    #[serde(rename = "_path")]
    path: String,
}

/// Stops at the first listing, which packagers put near the start.
fn listed_paths(tar: &mut (dyn Read + Send)) -> Result<Vec<String>> {
    let mut paths = None;
    let outcome = archive::read_tar(tar, &mut |name, entry| {
        paths = Some(match (name.as_str(), entry) {
            ("info/paths.json", ArchiveEntry::File { data, .. }) => {
                let listing: PathsJson = serde_json::from_slice(&read_metadata(data)?)?;
                listing.paths.into_iter().map(|entry| entry.path).collect()
            }
            ("info/files", ArchiveEntry::File { data, .. }) => {
                let listing = String::from_utf8_lossy(&read_metadata(data)?).into_owned();
                listing.lines().filter(|line| !line.is_empty()).map(String::from).collect()
            }
            _ => return Ok(()),
        });
        bail!("only an error ends the reading")
    });
    if paths.is_none() {
        outcome?;
    }
    paths.context("it has neither `info/paths.json` nor `info/files`")
}
