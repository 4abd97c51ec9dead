//! File system steps that must be durable, or that must cope with read-only folders.

mod pending;
pub mod process;

use std::fs::{Permissions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use nix::libc;
use walkdir::WalkDir;

pub use self::pending::{abandon_files, persist, temporary_beside, write_atomically};
use crate::report;

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Unlike `!path.exists()`, it does not take a failing disk for an absent file. Whoever then reads
/// the file reports the failure.
pub fn is_absent(path: &Path) -> bool {
    use ErrorKind::{NotADirectory, NotFound, PermissionDenied};
    fs_err::metadata(path)
        .is_err_and(|it| matches!(it.kind(), NotFound | NotADirectory | PermissionDenied))
}

/// The real path of the file at `path`, if there is one. An archive or a build may have left a
/// symlink there, to a device or to one of the user's files, so it must be a file below `root`.
pub fn file_within(root: &Path, path: &Path) -> Result<Option<PathBuf>> {
    if is_absent(path) {
        return Ok(None);
    }
    let real = fs_err::canonicalize(path)?;
    let name = path.file_name().unwrap_or_default().display();
    ensure!(
        real.starts_with(fs_err::canonicalize(root)?),
        "its {name} is a link that leads outside"
    );
    ensure!(real.is_file(), "its {name} is not a file");
    Ok(Some(real))
}

/// The names in `folder` that parse as `T`, sorted. A missing folder is empty.
pub fn parsed_names<T: FromStr + Ord>(folder: &Path) -> Result<Vec<T>> {
    let mut names = Vec::new();
    for entry in if_present(fs_err::read_dir(folder))?.into_iter().flatten() {
        names.extend(entry?.file_name().to_str().and_then(|name| name.parse().ok()));
    }
    names.sort();
    Ok(names)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs_err::set_permissions(path, Permissions::from_mode(mode))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Shared,
    Exclusive,
}

/// Takes an advisory lock. If it must wait, it says so of `subject`, which is what the file guards.
pub fn lock(file: &fs_err::File, access: Access, subject: Option<&str>) -> Result<()> {
    let (raw, shared) = (file.file(), access == Access::Shared);
    let locked = match if shared { raw.try_lock_shared() } else { raw.try_lock() } {
        Ok(()) => Ok(()),
        Err(TryLockError::Error(error)) => Err(error),
        Err(TryLockError::WouldBlock) => {
            if let Some(subject) = subject {
                report::say(format_args!("Waiting for another mlpkg to finish with {subject}"));
            }
            if shared { raw.lock_shared() } else { raw.lock() }
        }
    };
    locked.with_context(|| format!("cannot lock {}", file.path().display()))
}

/// NFS reports a full disk or quota only now, and dropping a file would not tell.
pub fn close(file: fs_err::File) -> Result<()> {
    let (file, path) = file.into_parts();
    nix::unistd::close(file)
        .map_err(io::Error::from)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Like `fs::write`, but it hears what [`close`] has to say.
pub fn write_file(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Result<()> {
    let mut file = fs_err::File::create(path.as_ref())?;
    file.write_all(contents.as_ref())?;
    close(file)
}

/// Marks a cached file as just used. Only the order of eviction depends on it.
pub fn touch(path: &Path) {
    let _ = fs_err::File::open(path).and_then(|it| it.file().set_modified(SystemTime::now()));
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

/// One call, where an `fsync` for each of thousands of files would take minutes.
pub fn sync_file_system(folder: &Path) -> Result<()> {
    nix::unistd::syncfs(fs_err::File::open(folder)?.file())
        .map_err(io::Error::from)
        .with_context(|| format!("cannot write {} to disk", folder.display()))
}

/// Removes a tree, read-only or not, if it is there.
pub fn remove_tree(root: &Path) -> Result<()> {
    match if_present(fs_err::symlink_metadata(root))? {
        None => return Ok(()),
        Some(metadata) if !metadata.is_dir() => return Ok(fs_err::remove_file(root)?),
        Some(_) => {}
    }
    // A folder with no permissions at all can be entered only on the pass after it was opened up.
    let mut blocked_before = Vec::new();
    loop {
        let mut blocked = Vec::new();
        for entry in WalkDir::new(root) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => set_mode(entry.path(), 0o700)?,
                Ok(_) => {}
                Err(error) => blocked.extend(error.path().map(Path::to_path_buf)),
            }
        }
        if blocked.is_empty() || blocked == blocked_before {
            return Ok(fs_err::remove_dir_all(root)?);
        }
        blocked_before = blocked;
    }
}

/// The contents of a file in the store or in a draft, without reading it all into memory.
pub fn map_file(path: &Path) -> Result<memmap2::Mmap> {
    let file = fs_err::File::open(path)?;
    // SAFETY: a mapping is sound while its file does not change. Objects are read-only, and a draft
    // is written only by the process that reads it.
    unsafe { memmap2::Mmap::map(file.file()) }
        .with_context(|| format!("cannot read {}", path.display()))
}

/// How much is written between two calls of [`start_writing_out`].
pub const WRITE_BEHIND: u64 = 16 << 20;

/// Lets the disk work while the processor does, so that little is left when the sync comes.
pub fn start_writing_out(file: &std::fs::File) {
    // SAFETY: it takes no pointer, and `file` is open. It is only advice; the sync reports failures.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}
