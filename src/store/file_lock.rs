//! Advisory locks between processes, taken in this order:
//!
//! 1. a profile's, exclusive, while it changes;
//! 2. an environment's, then a derivation's, exclusive, while it is made;
//! 3. `gc`: shared for the moment of adding a root, exclusive while garbage is found;
//! 4. the index's, exclusive.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Store;
use crate::error::Hint;
use crate::os::disk::{self, Access, is_at};

/// A lock is released when dropped, or by the kernel when the process dies.
pub struct FileLock {
    _file: fs_err::File,
    /// Locks that are named after a piece of work leave no file behind.
    remove: Option<PathBuf>,
    /// The file stays all the same if this exists.
    kept_while: Option<PathBuf>,
    _claim: Arc<()>,
}

impl Store {
    /// Waits until no other process holds `key`. `subject` names it for the user.
    pub fn lock(&self, key: &str, subject: &str) -> Result<FileLock> {
        let path = self.home().join("locks").join(key);
        // To wait for a thread of this very process is no news.
        let (_claim, is_first) = self.claims.add(key);
        loop {
            let file = acquire(&path, Access::Exclusive, is_first.then_some(subject))?;
            // The holder before us removed the file that we waited on.
            if is_at(&file, &path)? {
                return Ok(FileLock { _file: file, remove: Some(path), kept_while: None, _claim });
            }
        }
    }

    /// Objects are read-only, and only their owner can undo that. So a group's right to write to a
    /// store would let its members add what nobody else can remove.
    pub fn require_ownership(&self) -> Result<()> {
        let marker = self.home().join("format");
        let metadata = fs_err::metadata(&marker)?;
        if metadata.uid() == nix::unistd::geteuid().as_raw() {
            return Ok(());
        }
        // Root may, and so may a user whose files NFS shows under another id.
        fs_err::set_permissions(&marker, metadata.permissions())
            .with_context(|| format!("the store at {} is another user's", self.home().display()))
            .hint("to change a store, set MLPKG_HOME to one of your own; a binary cache shares the work")
    }

    pub(super) fn gc_lock(&self, access: Access) -> Result<FileLock> {
        let file = acquire(&self.home().join("locks/gc"), access, Some("the store's roots"))?;
        Ok(FileLock { _file: file, remove: None, kept_while: None, _claim: Arc::default() })
    }

    /// Removes the files of the locks that died with their holders.
    pub(super) fn remove_stale_locks(&self) -> Result<()> {
        let folder = self.home().join("locks");
        let is_for_work = |key: &&String| *key != "gc" && !key.starts_with("profile-");
        for key in disk::parsed_names::<String>(&folder)?.iter().filter(is_for_work) {
            let path = folder.join(key);
            if let Ok(file) = fs_err::OpenOptions::new().append(true).open(&path)
                && file.file().try_lock().is_ok()
                && is_at(&file, &path)?
            {
                fs_err::remove_file(path)?;
            }
        }
        Ok(())
    }
}

impl FileLock {
    pub(super) fn kept_while(mut self, path: PathBuf) -> Self {
        self.kept_while = Some(path);
        self
    }
}

fn acquire(path: &Path, access: Access, subject: Option<&str>) -> Result<fs_err::File> {
    let file = fs_err::OpenOptions::new().read(true).append(true).create(true).open(path);
    let file = file.hint("to change a store, set MLPKG_HOME to one that you can write to")?;
    disk::lock(&file, access, subject).hint(
        "put MLPKG_HOME on a file system with locks: NFS without `nolock`, Lustre with `flock`",
    )?;
    Ok(file)
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if let Some(path) = &self.remove
            && !self.kept_while.as_deref().is_some_and(Path::exists)
        {
            // A file that stays is harmless: the next holder uses it.
            let _ = fs_err::remove_file(path);
        }
    }
}
