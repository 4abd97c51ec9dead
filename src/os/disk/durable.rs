//! Gets what was written onto the disk, and hears when that fails.

use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use anyhow::{Context, Result};
use nix::libc;

/// NFS reports a full disk or quota only now, and dropping a file would not tell.
pub fn close(file: fs_err::File) -> Result<()> {
    let (file, path) = file.into_parts();
    nix::unistd::close(file)
        .map_err(io::Error::from)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file as `fs::write` does, but hears what [`close`] has to say.
pub fn write_file(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    let mut file = fs_err::File::create(path.as_ref())?;
    file.write_all(contents.as_ref())?;
    close(file)
}

/// Makes the names in `folder` durable.
pub fn sync_folder(folder: &Path) -> Result<()> {
    match fs_err::File::open(folder).and_then(|folder| folder.sync_all()) {
        // A folder that takes files but cannot be listed, or a file system that does not sync folders.
        Err(error)
            if [ErrorKind::PermissionDenied, ErrorKind::InvalidInput].contains(&error.kind()) =>
        {
            Ok(())
        }
        other => Ok(other?),
    }
}

/// Syncs a whole file system, since an `fsync` for each of thousands of files would take minutes.
pub fn sync_file_system(folder: &Path) -> Result<()> {
    nix::unistd::syncfs(fs_err::File::open(folder)?.file())
        .map_err(io::Error::from)
        .with_context(|| format!("cannot write {} to disk", folder.display()))
}

/// How much is written between two calls of [`start_writing_out`].
pub const WRITE_BEHIND: u64 = 16 << 20;

/// Lets the disk work while the processor does, so that little is left when the sync comes.
pub fn start_writing_out(file: &std::fs::File) {
    // SAFETY: it takes no pointer, and `file` is open. It is only advice; the sync reports failures.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}
