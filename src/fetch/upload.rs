//! Puts one whole file into a folder, or on a server by HTTP PUT.

use std::fs::Permissions;
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use anyhow::{Context, Result};
use url::Url;

use super::redacted;
use super::transport::Transport;
use super::urls::is_remote;
use crate::os::disk;

const TEMPORARY: &str = ".mlpkg-upload-";
/// The writer may be on another host, so only age tells that it has died.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// Readers see all that `write` gave, or none of it. Returns its size.
pub(super) fn put(
    transport: &Transport,
    url: &Url,
    write: impl FnOnce(&mut dyn Write) -> Result<()>,
) -> Result<u64> {
    let attempt = || {
        if is_remote(url) {
            // Many servers want the size first, and a retry wants the bytes again.
            let mut spool = tempfile::tempfile().context("cannot make a file in TMPDIR")?;
            write(&mut spool)?;
            transport.retries().run(|| transport.put(url, &spool))?;
            return Ok(spool.metadata()?.len());
        }
        let path = url.to_file_path().ok().context("it is not a local path")?;
        let folder = path.parent().context("it is not a file")?;
        fs_err::create_dir_all(folder)?;
        let mut builder = tempfile::Builder::new();
        builder.prefix(TEMPORARY).permissions(Permissions::from_mode(0o666));
        let mut file = builder.tempfile_in(folder)?;
        write(&mut file)?;
        let size = file.stream_position()?;
        disk::persist(file, &path).map(|()| size)
    };
    attempt().with_context(|| format!("cannot write {}", redacted(url)))
}

/// Removes what killed uploads left in a folder, as far as this user may.
pub(super) fn remove_debris(folder: &Url) {
    let path = folder.to_file_path().ok().filter(|_| !is_remote(folder));
    for entry in path.into_iter().flat_map(fs_err::read_dir).flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if entry.file_name().to_string_lossy().starts_with(TEMPORARY) && age() > Some(ABANDONED) {
            let _ = fs_err::remove_file(entry.path());
        }
    }
}
