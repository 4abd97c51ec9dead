//! What every archive format is turned into.

use std::io::Read;

use anyhow::Result;

use crate::names::relpath::RelPath;

pub enum ArchiveEntry<'a> {
    File {
        executable: bool,
        /// The time of the last change, in seconds since 1970.
        modified: Option<i64>,
        /// The contents need not be read to their end.
        data: &'a mut dyn Read,
    },
    Folder,
    Symlink {
        target: String,
    },
    /// Another name for a file earlier in the archive.
    HardLink {
        original: RelPath,
    },
}

/// Receives each entry, in the archive's order.
pub type Visit<'v> = dyn FnMut(RelPath, ArchiveEntry<'_>) -> Result<()> + 'v;
