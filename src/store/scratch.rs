//! Work in progress, which never outlives the work. All of it is named `store/.tmp-LEASE-*`.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempPath};

use super::Store;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, process};
use crate::report;

const PREFIX: &str = ".tmp-";

/// Removed when dropped. If the process dies first, the next one removes it.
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

    /// Beside the drafts: inside one, it would be published if its removal failed.
    pub fn scratch_file(&self) -> Result<NamedTempFile> {
        let path = self.own_temporary_path()?;
        let file = fs_err::File::create_new(&path)?.into_file();
        Ok(NamedTempFile::from_parts(file, TempPath::try_from_path(path)?))
    }

    /// A free name that this process's lease protects.
    pub(super) fn own_temporary_path(&self) -> Result<PathBuf> {
        let prefix = self.with_lease(|lease| Ok(format!("{PREFIX}{}-", lease.id())))?;
        // Random, since a program that `run` has started keeps the id, and may be mlpkg again.
        let random = RandomState::new().hash_one(&prefix) >> 24;
        Ok(self.home().join(format!("store/{prefix}{random:010x}")))
    }

    /// A name for `object` that no lease protects.
    pub(super) fn debris_path(&self, object: &ObjectName) -> Result<PathBuf> {
        Ok(self.home().join(format!("store/{PREFIX}gone-{}-{object}", process::own_id()?)))
    }

    /// Points `link` at `target` in one step, durably. After a failure it is as it was.
    pub(super) fn replace_symlink(&self, link: &Path, target: &Path) -> Result<()> {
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
        // Listed first: a folder's lease is older than the folder, so it is in the later list.
        let mut debris = self.temporaries()?;
        let live = self.live_leases()?;
        debris.retain(|(owner, _)| !live.contains(owner));
        if !debris.is_empty() {
            // Or a power cut could bring an object back under its name, half deleted.
            disk::sync_folder(self.objects_folder().as_ref())?;
        }
        for (_, path) in debris {
            // Another process may be removing it too, and the next one will try again.
            if let Err(error) = disk::remove_tree(&path)
                && error.downcast_ref().map(io::Error::kind) != Some(ErrorKind::NotFound)
            {
                report::warn(format_args!("{error:#}"));
            }
        }
        Ok(())
    }

    /// What this process had under way before it replaced itself to handle a signal. It is debris now.
    pub fn abandon_work(self) -> Result<Vec<PathBuf>> {
        let own = self.with_lease(|lease| Ok(lease.id().to_string()))?;
        let all = self.temporaries()?.into_iter();
        Ok(all.filter(|(owner, _)| *owner == own).map(|(_, path)| path).collect())
    }

    /// Each with the id of the lease that it belongs to.
    fn temporaries(&self) -> Result<Vec<(String, PathBuf)>> {
        let folder = PathBuf::from(self.objects_folder());
        let names = disk::parsed_names::<String>(&folder)?;
        let owner = |name: &str| Some(name.strip_prefix(PREFIX)?.split('-').next()?.into());
        Ok(names.iter().filter_map(|name| Some((owner(name)?, folder.join(name)))).collect())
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
