//! Objects that a store borrows from the read-only stores of `MLPKG_SHARED`.
//!
//! A borrowed object is a symlink where the object's folder would be. The lender's `gc` spares it
//! if the lender has a `borrowers/` folder in which the borrower can say so.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;

use super::Store;
use super::lease::{self, BORROWERS, STANDING_PREFIX};
use super::listing;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::os::disk::{if_present, process, write_atomically};
use crate::report;

const VARIABLE: &str = "MLPKG_SHARED";
/// For each lender's folder of objects, its mtime when every loan was last seen to be there.
pub(super) const LAST_SEEN: &str = "lenders.json";

impl Store {
    pub(crate) fn lenders(&self) -> &[Self] {
        self.lenders.get_or_init(|| {
            let listed = std::env::var_os(VARIABLE).unwrap_or_default();
            let homes = std::env::split_paths(&listed).filter(|home| !home.as_os_str().is_empty());
            let opened = homes.filter_map(|home| {
                // Opening would make a store where there is none.
                let marker = fs_err::metadata(home.join("format")).map_err(Into::into);
                let warn =
                    |error| report::warn(format_args!("skipping a store of {VARIABLE}: {error:#}"));
                marker.and_then(|_| Self::open(&home)).map_err(warn).ok()
            });
            opened.filter(|lender| lender.home() != self.home()).collect()
        })
    }

    /// Makes `object` and all that it refers to this store's, if `lender` has them.
    pub(crate) fn borrow_from(&self, lender: &Self, object: &ObjectName) -> Result<bool> {
        if self.hold(object)? {
            return Ok(true);
        }
        let original = lender.own_path(object);
        if self.distrusted().contains(object) || !original.join(listing::FILE_NAME).is_file() {
            return Ok(false);
        }
        for reference in &lender.header(object)?.references {
            if !self.borrow_from(lender, reference)? {
                return Ok(false);
            }
        }
        // Without the folder, or the right to write in it, the loan is simply unprotected.
        let _ = lease::append(&self.claim_at(lender.home()), &self.holder(), [object]);
        fs_err::write(self.home().join(LAST_SEEN), "")?;
        let link = self.own_path(object);
        if link.is_symlink() && !link.is_dir() {
            if_present(fs_err::remove_file(&link))?;
        }
        match fs_err::os::unix::fs::symlink(original, link) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error.into()),
            _ => self.has(object),
        }
    }

    /// Asks this store, which is someone else's, to keep `object` while the process `pid` lives.
    pub(crate) fn hold_as_guest(&self, pid: u32, object: &ObjectName) {
        if let Ok(id) = process::id(pid) {
            let _ = lease::append(&self.home().join(BORROWERS).join(id), &lease::host(), [object]);
        }
    }

    /// Each borrowed object, with its folder in the lender's store.
    pub(super) fn loans(&self) -> Result<BTreeMap<ObjectName, PathBuf>> {
        let mut loans = BTreeMap::new();
        for entry in fs_err::read_dir(self.objects_folder())? {
            let entry = entry?;
            if entry.file_type()?.is_symlink()
                && let Some(object) = entry.file_name().to_str().and_then(|name| name.parse().ok())
            {
                loans.extend(
                    if_present(fs_err::read_link(entry.path()))?.map(|path| (object, path)),
                );
            }
        }
        Ok(loans)
    }

    /// The places of the borrowed objects that `root` needs and that their lender no longer has.
    pub(crate) fn lost_loans(&self, root: &ObjectName) -> Result<Vec<PathBuf>> {
        let record = self.home().join(LAST_SEEN);
        let Some(text) = if_present(fs_err::read(&record))? else { return Ok(Vec::new()) };
        // Every `run` asks, so the loans are looked at only after a lender has changed.
        let changed_at = |folder: &Path| folder.metadata().and_then(|found| found.modified()).ok();
        if let Ok(seen) = serde_json::from_slice::<BTreeMap<PathBuf, SystemTime>>(&text)
            && seen.iter().all(|(folder, time)| changed_at(folder) == Some(*time))
        {
            return Ok(Vec::new());
        }
        let mut loans = self.loans()?;
        let folders: BTreeSet<_> = loans.values().filter_map(|path| path.parent()).collect();
        let now: BTreeMap<PathBuf, _> =
            folders.into_iter().map(|folder| (folder.into(), changed_at(folder))).collect();
        loans.retain(|_, original| !original.is_dir());
        if loans.is_empty() {
            // A full store only costs the next `run` the same look.
            let _ = write_atomically(&record, &serde_json::to_vec(&now)?);
            return Ok(Vec::new());
        }
        let needed = self.closure_of([root.clone()])?;
        Ok(needed.iter().filter_map(|object| loans.remove(object)).collect())
    }

    /// Tells each lender which objects are still borrowed, so that it may remove the others.
    pub(super) fn renew_claims(&self) -> Result<()> {
        let mut by_lender: BTreeMap<PathBuf, Vec<ObjectName>> =
            self.lenders().iter().map(|lender| (lender.home().into(), Vec::new())).collect();
        for (object, original) in self.loans()? {
            let home = original.ancestors().nth(2).unwrap_or(&original);
            by_lender.entry(home.into()).or_default().push(object);
        }
        for (home, objects) in by_lender {
            let _ = lease::replace(&self.claim_at(&home), &self.holder(), &objects);
        }
        Ok(())
    }

    fn claim_at(&self, lender: &Path) -> PathBuf {
        let name = format!("{STANDING_PREFIX}{}", Blake3::of(self.objects_folder()).short());
        lender.join(BORROWERS).join(name)
    }

    /// What a lender's `gc` calls this store.
    fn holder(&self) -> String {
        self.home().display().to_string()
    }
}
