//! Finds, reads and removes files, some of which may be missing or read-only.

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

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
        .is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory | PermissionDenied))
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

/// Marks a cached file as just used. Only the order of eviction depends on it.
pub fn touch(path: &Path) {
    let _ = fs_err::File::open(path).and_then(|file| file.file().set_modified(SystemTime::now()));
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
