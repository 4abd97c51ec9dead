//! Work in progress, which never outlives the work. It lies beside the objects, under a lease.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use super::Store;
use crate::names::object_name::ObjectName;
use crate::os::disk::temporary::{self, Evidence};
use crate::os::disk::{self, process};

/// A folder that is removed when dropped. If the process dies first, the next one removes it.
pub struct Scratch(PathBuf);

impl Store {
    pub fn scratch(&self) -> Result<Scratch> {
        self.scratch_folder().map(Scratch)
    }

    /// A new folder beside the objects. If this process dies, the next one removes it.
    pub fn scratch_folder(&self) -> Result<PathBuf> {
        let folder = self.own_temporary_path()?;
        fs_err::create_dir(&folder)?;
        Ok(folder)
    }

    /// The file lies beside the drafts: inside one, it would be published if its removal failed.
    pub fn scratch_file(&self) -> Result<NamedTempFile> {
        self.with_lease(|_| temporary::file_in(self.objects_folder().as_ref(), 0o666))
    }

    /// A free name that this process's lease protects.
    pub(super) fn own_temporary_path(&self) -> Result<PathBuf> {
        self.with_lease(|_| temporary::path_in(self.objects_folder().as_ref()))
    }

    /// A name for `object` that no lease protects.
    pub(super) fn debris_path(&self, object: &ObjectName) -> Result<PathBuf> {
        temporary::discarded_path_in(self.objects_folder().as_ref(), object.as_str())
    }

    /// Points `link` at `target` in one step, durably. After a failure it is as it was.
    pub(crate) fn replace_symlink(&self, link: &Path, target: &Path) -> Result<()> {
        let folder = link.parent().context("a symlink needs a folder")?;
        let point = |target: &Path| -> Result<()> {
            let temporary = Scratch(self.own_temporary_path()?);
            fs_err::os::unix::fs::symlink(target, temporary.path())?;
            disk::sync_folder(self.objects_folder().as_ref())?;
            Ok(fs_err::rename(temporary.path(), link)?)
        };
        let before = disk::if_present(fs_err::read_link(link))?;
        point(target)?;
        disk::sync_folder(folder).inspect_err(|_| {
            // The first error is the one to report.
            let _ = before.map_or_else(|| disk::remove_tree(link), |before| point(&before));
        })
    }

    /// Removes what dead processes left half made, and what `gc` has discarded.
    pub fn remove_debris(&self) -> Result<()> {
        let leases = self.home().join("leases");
        temporary::sweep(self.objects_folder().as_ref(), Evidence::NoLeaseIn(&leases)).map(drop)
    }

    /// What this process had under way before it replaced itself to handle a signal. It is debris now.
    pub fn abandon_work(self) -> Result<Vec<PathBuf>> {
        let own = self.with_lease(|_| process::own_id())?;
        let folder = PathBuf::from(self.objects_folder());
        let paths =
            disk::parsed_names::<PathBuf>(&folder)?.into_iter().map(|name| folder.join(name));
        Ok(paths.filter(|path| temporary::writer_of(path) == Some(&own)).collect())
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
