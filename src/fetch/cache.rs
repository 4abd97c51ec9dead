//! What was fetched before. Any of it may be deleted or damaged, and is then fetched again.
//!
//! Indexes change, so the server is asked whether the copy is still good. Facts about a file that is
//! named by its hash never change, and are kept for good. Both are filed under a hash of their key.

use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{StatusCode, header};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use url::Url;

use super::failure::{Failure, FailureKind};
use super::index_form::Form;
use super::redacted;
use super::transport::{HttpReply, Retries, Transport, local_path};
use super::urls::{is_remote, mask_secrets, restore_token};
use crate::names::digest::Blake3;
use crate::os::disk;
use crate::os::disk::temporary::{self, Evidence};
use crate::report;

pub(super) struct FetchCache {
    folder: PathBuf,
    pub transport: Arc<Transport>,
}

/// An index on disk, unpacked if its name ends in `.zst` or `.bz2`.
pub(super) struct CachedIndex {
    pub path: PathBuf,
    /// Where the redirects ended, which is what its links are relative to.
    pub url: Url,
    record_path: Option<PathBuf>,
    /// What its server said of this version, if it said anything.
    validator: Option<String>,
}

#[derive(Serialize, Deserialize)]
enum IndexRecord {
    /// Lets a run that is offline tell "there is none" from "never asked".
    Missing,
    /// The server answered 403, which from a bucket means the same.
    Forbidden,
    Present(IndexVersion),
}

#[derive(Clone, Serialize, Deserialize)]
struct IndexVersion {
    /// Where the redirects ended, with its secrets masked.
    redirected_to: Option<Url>,
    etag: Option<String>,
    last_modified: Option<String>,
    /// Ties this record to one body, since the two are not replaced in one step.
    stamp: Stamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Stamp {
    inode: u64,
    size: u64,
}

impl Stamp {
    fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs_err::metadata(path)?;
        Ok(Self { inode: metadata.ino(), size: metadata.len() })
    }
}

impl CachedIndex {
    /// A text that changes whenever the contents of `file`, which is this index, do.
    pub fn edition(&self, file: &fs_err::File) -> Result<Option<String>> {
        let found = file.metadata()?;
        // The times of a copy in the cache say only when it was last used.
        let changed = || format!("{}.{}", found.ctime(), found.ctime_nsec());
        let version =
            if self.record_path.is_some() { self.validator.clone() } else { Some(changed()) };
        Ok(version.map(|version| format!("{} {} {version}", found.ino(), found.len())))
    }

    /// Parses the file. If that fails, the next run fetches it afresh.
    pub fn parse<T>(&self, parser: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        parser(&self.path).map_err(|error| {
            if let Some(path) = &self.record_path {
                let _ = fs_err::remove_file(path);
            }
            error.context(format!("cannot read the index at {}", redacted(&self.url)))
        })
    }
}

impl FetchCache {
    pub fn new(folder: PathBuf, transport: Arc<Transport>) -> Self {
        Self { folder, transport }
    }

    /// The bytes kept under `key`, computed now if there are none.
    pub fn kept(&self, key: &str, compute: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        self.kept_for(key, "", compute)
    }

    /// The same, where the bytes for one `edition` replace those for any other.
    pub fn kept_for(
        &self,
        key: &str,
        edition: &str,
        compute: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let path = self.path("facts-v1", key);
        let checksum_of = |bytes: &[u8]| {
            blake3::Hasher::new().update(edition.as_bytes()).update(bytes).finalize()
        };
        if let Ok(entry) = fs_err::read(&path)
            && let Some((checksum, bytes)) = entry.split_first_chunk::<32>()
            && checksum_of(bytes) == *checksum
        {
            return Ok(bytes.to_vec());
        }
        let bytes = compute()?;
        write_whole(&path, &[checksum_of(&bytes).as_bytes(), bytes.as_slice()].concat())?;
        Ok(bytes)
    }

    /// A file with no name. It lies in the cache because `/tmp` is often too small for a package.
    pub fn scratch_file(&self) -> Result<std::fs::File> {
        fs_err::create_dir_all(&self.folder)?;
        tempfile::tempfile_in(&self.folder)
            .with_context(|| format!("cannot write in {}", self.folder.display()))
    }

    /// The current version of the index at `url`; when offline, the last one seen.
    pub fn index(
        &self,
        url: &Url,
        form: Form,
        mut retries: Retries,
    ) -> Result<CachedIndex, Failure> {
        let url = self.transport.logins.take_from(url);
        if !is_remote(&url) && !url.path().ends_with(".zst") && !url.path().ends_with(".bz2") {
            let path = local_path(&url)?;
            report::detail(format_args!("Reading {}", path.display()));
            return Ok(CachedIndex { path, url, record_path: None, validator: None });
        }
        let path = self.path("indexes-v1", url.as_str());
        let record_path = path.with_extension("json");
        let record = fs_err::read(&record_path).ok().and_then(|b| serde_json::from_slice(&b).ok());
        let offline = self.transport.offline && is_remote(&url);
        let known = match record {
            Some(IndexRecord::Missing) if offline => return Err(Failure::missing(&url)),
            Some(IndexRecord::Forbidden) if offline => {
                return Err(Failure::status(&url, StatusCode::FORBIDDEN, &Default::default()));
            }
            Some(IndexRecord::Present(version)) => {
                Stamp::of(&path).is_ok_and(|stamp| stamp == version.stamp).then_some(version)
            }
            _ => None,
        };
        let stamp_before = known.as_ref().map(|known| known.stamp.clone());
        let version = match known {
            Some(version) if offline => version,
            known => match retries.run(|| self.refresh(&url, form, known.as_ref(), &path)) {
                Ok(version) => {
                    save(&record_path, &IndexRecord::Present(version.clone()))?;
                    version
                }
                Err(failure) => {
                    if failure.kind == FailureKind::Missing && is_remote(&url) {
                        save(&record_path, &IndexRecord::Missing)?;
                    }
                    // A login that has lapsed must not cost the copy that serves offline.
                    if failure.kind == FailureKind::Forbidden && known.is_none() {
                        save(&record_path, &IndexRecord::Forbidden)?;
                    }
                    return Err(failure);
                }
            },
        };
        let is_unchanged = stamp_before.as_ref() == Some(&version.stamp);
        let verb = if is_unchanged { "Using the cached" } else { "Fetched" };
        report::detail(format_args!("{verb} {}", redacted(&url)));
        let validator = version.etag.or(version.last_modified);
        let url = version.redirected_to.map(|last| restore_token(last, &url)).unwrap_or(url);
        Ok(CachedIndex { path, url, record_path: Some(record_path), validator })
    }

    /// Nothing pins an index, so a broken transfer starts again rather than resumes.
    fn refresh(
        &self,
        url: &Url,
        form: Form,
        known: Option<&IndexVersion>,
        path: &Path,
    ) -> Result<IndexVersion, Failure> {
        let headers = [
            (header::ACCEPT, Some(form.accept)),
            (header::ACCEPT_ENCODING, Some("gzip")),
            (header::IF_NONE_MATCH, known.and_then(|known| known.etag.as_deref())),
            (header::IF_MODIFIED_SINCE, known.and_then(|known| known.last_modified.as_deref())),
        ];
        let mut reply = self.transport.get(url, &headers)?;
        let redirected_to = (reply.url != *url).then(|| mask_secrets(&reply.url, url));
        if let (StatusCode::NOT_MODIFIED, Some(known)) = (reply.status, known) {
            disk::touch(path);
            return Ok(IndexVersion { redirected_to, ..known.clone() });
        }
        let received = self.receive(&mut reply, form)?;
        let mut unpacked = private_file_beside(path)?;
        let gzipped = reply.header(header::CONTENT_ENCODING).is_some_and(|name| name == "gzip");
        form.unpack(received, gzipped, url, &mut unpacked)
            .with_context(|| format!("cannot unpack the index at {}", redacted(url)))?;
        let stamp = Stamp::of(unpacked.path())?;
        publish(unpacked, path)?;
        let etag = reply.header(header::ETAG);
        let last_modified = reply.header(header::LAST_MODIFIED);
        Ok(IndexVersion { redirected_to, etag, last_modified, stamp })
    }

    /// This avoids `io::copy`, because a broken connection is worth a retry and a full disk is not.
    fn receive(&self, reply: &mut HttpReply, form: Form) -> Result<std::fs::File, Failure> {
        let mut file = self.scratch_file()?;
        let mut buffer = vec![0; 1 << 16];
        let HttpReply { url, body, size: stated, .. } = reply;
        let mut size = 0;
        while let count @ 1.. =
            body.read(&mut buffer).map_err(|error| Failure::interrupted(url, error))?
        {
            size += count as u64;
            form.check_size(stated.unwrap_or(size))
                .map_err(|error| Failure::permanent(url, error))?;
            file.write_all(&buffer[..count])
                .with_context(|| format!("cannot write in {}", self.folder.display()))?;
        }
        file.rewind()?;
        Ok(file)
    }

    pub fn path(&self, kind: &str, key: &str) -> PathBuf {
        self.folder.join(kind).join(Blake3::of(key).short())
    }
}

/// Most often nothing has changed, and replacing a file is far slower than reading it.
fn save(path: &Path, record: &IndexRecord) -> Result<()> {
    let bytes = serde_json::to_vec(record)?;
    if fs_err::read(path).is_ok_and(|old| old == bytes) {
        disk::touch(path);
        return Ok(());
    }
    write_whole(path, &bytes)
}

fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    let mut file = private_file_beside(path)?;
    file.write_all(bytes)?;
    publish(file, path)
}

/// The file is readable by its owner alone, since an index may be private.
pub(super) fn private_file_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().context("a cache entry has no folder")?;
    fs_err::create_dir_all(folder)?;
    temporary::file_in(folder, 0o600)
}

pub(super) fn publish(file: NamedTempFile, path: &Path) -> Result<()> {
    file.persist(path).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}

/// Removes the files in `folder` that are old, or that an interrupted download left. Returns their size.
pub fn trim_cache(folder: &Path) -> Result<u64> {
    const HOUR: Duration = Duration::from_secs(60 * 60);
    const ABANDONED: Evidence = Evidence::Idle { limit: HOUR, old_prefix: Some(".tmp") };
    let mut freed = 0;
    // What cannot be read has just been renamed by another process.
    for entry in walkdir::WalkDir::new(folder).into_iter().flatten() {
        let Ok(metadata) = entry.metadata() else { continue };
        let is_old = metadata.modified()?.elapsed().is_ok_and(|age| age > 30 * 24 * HOUR);
        if metadata.is_dir() {
            freed += temporary::sweep(entry.path(), ABANDONED).unwrap_or(0);
        } else if metadata.is_file() && is_old {
            freed += fs_err::remove_file(entry.path()).map_or(0, |()| metadata.len());
        }
    }
    Ok(freed)
}
