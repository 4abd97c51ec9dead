//! Notices objects that have lost files, as when a site deletes what is old and leaves the folders.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;

use super::Store;
use super::listing::{self, Listing};
use super::sealed::MODIFIED;
use crate::names::object_name::ObjectName;
use crate::os::parallel::{self, SMALL_REQUESTS};
use crate::report;

/// Fewer folders than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 256;

impl Store {
    /// Whether every file of `object` is there. Deleting one changes the time of its folder, so the
    /// files themselves are looked for only if a folder has lost the time that it was sealed with.
    pub(crate) fn is_complete(&self, object: &ObjectName) -> bool {
        let root = self.path(object);
        let Ok(text) = fs_err::read_to_string(root.join(listing::FILE_NAME)) else { return false };
        let header = listing::Header::parse(text.lines().next().unwrap_or_default());
        let is_lost = |base: &ObjectName| {
            let is_distrusted = self.distrusted().contains(base);
            // A base that was deleted may have come back as a layer.
            is_distrusted || self.is_layer(base) || !self.is_complete(base)
        };
        if header.is_ok_and(|header| header.base().is_some_and(is_lost)) {
            return false;
        }
        let is_sealed = |folder: &&str| {
            root.join(folder)
                .symlink_metadata()
                .is_ok_and(|found| found.mtime() == i64::from(MODIFIED))
        };
        let folders = Vec::from_iter(folders_in(&text));
        let shares: Vec<_> = folders.chunks(FOLDERS_PER_THREAD).collect();
        let sealed =
            parallel::map_on(SMALL_REQUESTS, &shares, |share| Ok(share.iter().all(is_sealed)));
        let has_all = |listing: Listing| {
            listing.entries.keys().all(|path| root.join(path).symlink_metadata().is_ok())
        };
        sealed.is_ok_and(|sealed| !sealed.contains(&false))
            || Listing::parse(&text).is_ok_and(has_all)
    }

    /// Like [`Store::hold`], but an object that has lost files counts as absent from now on.
    pub(crate) fn hold_complete(&self, object: &ObjectName) -> Result<bool> {
        if self.hold(object)? && !self.is_complete(object) {
            self.distrust([object.clone()]);
        }
        Ok(!self.distrusted().contains(object) && self.has(object)?)
    }

    /// Distrusts every object that has lost files, and returns whether it found any new ones.
    pub(crate) fn distrust_incomplete(&self) -> Result<bool> {
        let mut objects = self.objects()?;
        objects
            .retain(|object| !self.distrusted().contains(object) && self.own_path(object).is_dir());
        let incomplete = parallel::map(&objects, |object| {
            Ok((!self.is_complete(object)).then(|| object.clone()))
        })?;
        let incomplete: Vec<_> = incomplete.into_iter().flatten().collect();
        if incomplete.is_empty() {
            return Ok(false);
        }
        report::warn(format_args!(
            "the store has lost files of {}; getting again what this profile needs",
            report::count(incomplete.len(), "object")
        ));
        self.distrust(incomplete);
        Ok(true)
    }
}

/// The folders that hold a listing's entries. Parsing it would take ten times as long, and a name
/// that JSON has escaped only leads to the slower check.
fn folders_in(listing: &str) -> BTreeSet<&str> {
    let paths = listing.lines().skip(1).filter_map(|line| line.split('"').nth(1));
    let mut folders: Vec<_> = paths.filter_map(|path| Some(path.rsplit_once('/')?.0)).collect();
    folders.dedup();
    folders.into_iter().chain([""]).collect()
}
