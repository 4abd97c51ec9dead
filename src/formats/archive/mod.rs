//! Every archive format becomes one stream of entries, so that safety is checked in one place.

use std::io::Read;

use anyhow::Result;

use super::relpath::RelPath;

pub enum Entry<'a> {
    File {
        executable: bool,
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
