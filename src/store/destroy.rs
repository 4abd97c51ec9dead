//! Removes a whole store, whose read-only folders stop `rm -rf`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Store;
use super::home::FOLDERS;
use super::lease::BORROWERS;
use super::loans::LAST_SEEN;
use crate::os::disk::{self, Access, process};

/// All that a store may have besides [`FOLDERS`]. MLPKG_HOME may be a folder with other things in it.
const OTHER_NAMES: [&str; 10] = [
    "allowed",
    BORROWERS,
    "caches.toml",
    "drivers",
    "index.sqlite",
    "index.sqlite-journal",
    "last-installed",
    LAST_SEEN,
    "logs",
    "reserved",
];
/// In a folder that holds other things, these may have been someone's before they were the store's.
const COMMON_NAMES: [&str; 5] = ["cache", "drivers", "logs", "profiles", "store"];

impl Store {
    /// The hosts on which a process uses this store, and the stores that borrow from it.
    pub(crate) fn users(&self) -> Result<BTreeSet<String>> {
        let own = process::own_id()?;
        let leases = self.held_leases()?.into_iter().filter(|lease| lease.id != own);
        Ok(leases.map(|lease| lease.holder).collect())
    }

    /// Returns whether the folder is gone too, which it is unless it holds something else.
    pub(crate) fn destroy(self) -> Result<bool> {
        self.require_ownership()?;
        for profile in self.profiles()? {
            if self.home().join("profiles").join(&*profile).is_symlink() {
                self.delete_profile(&profile)?;
            }
        }
        // No object is ever seen half deleted, so an interrupted removal leaves a sound store.
        let lock = self.gc_lock(Access::Exclusive)?;
        self.remove_roots("")?;
        self.discard(&self.objects()?)?;
        self.renew_claims()?;
        drop(lock);
        self.remove_debris()?;
        disk::remove_tree(&self.download_cache())?;
        disk::remove_tree(&self.export_cache())?;

        let own_names = Vec::from_iter(OTHER_NAMES.into_iter().chain(FOLDERS).chain(["format"]));
        let present: Vec<String> = disk::parsed_names(self.home())?;
        let has_others = present.iter().any(|name| !own_names.contains(&name.as_str()));
        for name in own_names {
            if has_others && COMMON_NAMES.contains(&name) {
                // This fails for one that still holds something, as it should.
                let _ = fs_err::remove_dir(self.home().join(name));
            } else {
                disk::remove_tree(&self.home().join(name))?;
            }
        }
        Ok(fs_err::remove_dir(self.home()).is_ok())
    }
}
