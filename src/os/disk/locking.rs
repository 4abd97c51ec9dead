//! Advisory locks on files.

use std::fs::TryLockError;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::files::if_present;
use crate::report;

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Shared,
    Exclusive,
}

/// Takes an advisory lock. If it must wait, it says so of `subject`, which is what the file guards.
pub fn lock(file: &fs_err::File, access: Access, subject: Option<&str>) -> Result<()> {
    let raw = file.file();
    let shared = access == Access::Shared;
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

/// Whether `path` still leads to `file`. The holder of a lock may have removed its file.
pub(crate) fn is_at(file: &fs_err::File, path: &Path) -> Result<bool> {
    let current = if_present(fs_err::metadata(path))?.map(|metadata| metadata.ino());
    Ok(current == Some(file.metadata()?.ino()))
}
