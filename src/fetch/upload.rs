//! Puts one whole file into a folder, or on a server by HTTP PUT.

use std::io::{Seek, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use url::Url;

use super::redacted;
use super::transport::Transport;
use super::urls::is_remote;
use crate::os::disk;
use crate::os::disk::temporary::{self, Evidence};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const ABANDONED: Evidence = Evidence::Idle { limit: DAY, old_prefix: Some(".mlpkg-upload-") };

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
        let mut file = disk::pending_in(folder)?;
        write(&mut file)?;
        let size = file.stream_position()?;
        disk::persist(file, &path).map(|()| size)
    };
    attempt().with_context(|| format!("cannot write {}", redacted(url)))
}

/// Removes what killed uploads left in a folder, as far as this user may.
pub(super) fn remove_debris(folder: &Url) {
    if let Some(path) = folder.to_file_path().ok().filter(|_| !is_remote(folder)) {
        let _ = temporary::sweep(&path, ABANDONED);
    }
}
