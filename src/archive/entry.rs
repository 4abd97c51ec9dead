//! What every archive format is turned into.

use std::io::Read;

use anyhow::Result;

use crate::names::relpath::RelPath;

pub enum Entry<'a> {
    File {
        executable: bool,
        /// Seconds since 1970.
        modified: Option<i64>,
        /// Need not be read to its end.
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
pub type Visit<'v> = dyn FnMut(RelPath, Entry<'_>) -> Result<()> + 'v;
