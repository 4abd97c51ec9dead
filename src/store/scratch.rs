//! Folders for work in progress, which never outlive the work.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Store, disk};

/// Removed when dropped. If the process dies first, the next one removes it.
pub struct Scratch(PathBuf);

impl Store {
    pub fn scratch(&self) -> Result<Scratch> {
        self.scratch_folder().map(Scratch)
    }

    /// Removes what this process had under way before it replaced itself to handle a signal.
    pub fn abandon_work(self) -> Result<()> {
        let own = self.scratch_folder()?;
        let name = own.file_name().unwrap_or_default().to_string_lossy();
        // All of one process's folders are alike up to their last dash.
        let start = name.trim_end_matches(|c| c != '-');
        for name in disk::parsed_names::<String>(self.objects_folder().as_ref())? {
            if name.starts_with(start) {
                disk::remove_tree(&own.with_file_name(name))?;
            }
        }
        Ok(())
    }
}

impl Scratch {
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = disk::remove_tree(&self.0);
    }
}
