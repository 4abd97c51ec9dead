//! Repairs that need nothing from outside: modes, times, and the hard links that a backup has lost.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Store;
use super::listing::{self, Kind, Listing};
use super::sealed::{self, MODIFIED};
use crate::names::object_name::ObjectName;
use crate::names::relpath::folders_above;
use crate::os::disk;

impl Store {
    /// Gives each file and folder of `object` the mode and the time that it was sealed with.
    pub(crate) fn reseal(&self, object: &ObjectName) -> Result<()> {
        let root = self.own_path(object);
        if !reseal(&root, true)? {
            return Ok(());
        }
        reseal(&root.join(listing::FILE_NAME), false)?;
        let listing = self.own_listing(object)?;
        let mut folders = Vec::from_iter(folders_above(listing.entries.keys()));
        // Each is opened up before what it holds.
        folders.sort_unstable();
        for folder in folders {
            // Through a symlink that has taken a folder's place, this would change a stranger's files.
            if !reseal(&root.join(folder), true)? {
                return Ok(());
            }
        }
        for (path, entry) in &listing.entries {
            reseal(&root.join(path), entry.as_file().is_none_or(|file| file.executable))?;
        }
        Ok(())
    }

    /// Makes environments share their members' files again, and returns the bytes that this frees.
    /// Every object must be sound.
    pub(crate) fn relink(&self) -> Result<u64> {
        self.require_ownership()?;
        let mut freed = 0;
        let mut objects = self.objects()?;
        // A base gets its members' files back before a layer links to its own.
        objects.sort_by_cached_key(|object| self.is_layer(object));
        for object in objects {
            if self.own_path(&object).is_symlink() || !self.hold(&object)? {
                continue;
            }
            if self.header(&object)?.kind == Kind::Environment {
                freed += self.relink_environment(&object, &self.own_listing(&object)?)?;
            }
            self.reseal(&object)?;
        }
        if freed > 0 {
            self.with_index(|index| index.forget_sizes())?;
        }
        Ok(freed)
    }

    fn relink_environment(&self, environment: &ObjectName, listing: &Listing) -> Result<u64> {
        let mut originals = HashMap::<_, Vec<PathBuf>>::new();
        for member in &listing.header.references {
            for (path, file) in self.own_listing(member)?.files() {
                let same = originals.entry((file.blake3, file.executable)).or_default();
                same.push(self.path(member).join(path));
            }
        }
        let mut freed = 0;
        for (path, file) in listing.files() {
            let Some(same) = originals.get(&(file.blake3, file.executable)) else { continue };
            let place = self.own_path(environment).join(path);
            let found = fs_err::symlink_metadata(&place)?;
            if !found.is_file() || found.nlink() > 1 {
                continue;
            }
            let link = self.own_temporary_path()?;
            // A file system may have no hard links, and a borrowed file allows none.
            if let Some(folder) = place.parent()
                && fs_err::hard_link(&same[0], &link).is_ok()
            {
                disk::set_mode(folder, 0o755)?;
                fs_err::rename(link, &place)?;
                freed += file.size;
            }
        }
        Ok(freed)
    }
}

/// Returns whether a file or a folder is at `path`, rather than a symlink or nothing.
fn reseal(path: &Path, executable: bool) -> Result<bool> {
    let found = disk::if_present(fs_err::symlink_metadata(path))?;
    let Some(found) = found.filter(|found| found.is_file() || found.is_dir()) else {
        return Ok(false);
    };
    let mode = sealed::mode(executable);
    if found.mode() & 0o7777 != mode || found.mtime() != i64::from(MODIFIED) {
        disk::set_mode(path, mode)?;
        sealed::seal(&fs_err::File::open(path)?, executable)?;
    }
    Ok(true)
}
