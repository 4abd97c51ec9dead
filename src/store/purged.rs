//! Notices objects that have lost files, as when a site deletes what is old and leaves the folders.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::Result;

use super::Store;
use super::listing::{self, Listing};
use super::sealed::MODIFIED;
use crate::names::object_name::ObjectName;
use crate::os::parallel::{self, SMALL_REQUESTS};
use crate::report;

/// Fewer folders than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 32;
/// A listing of up to this many bytes is its own sample.
const SMALL_LISTING: u64 = 512 << 10;
const SAMPLED_FILES: u64 = 128;

impl Store {
    /// Whether every file of `object` is there. Deleting one changes the time of its folder, so the
    /// files themselves are looked for only if a folder has lost the time that it was sealed with.
    pub(crate) fn is_complete(&self, object: &ObjectName) -> bool {
        let root = self.path(object);
        let Ok(text) = fs_err::read_to_string(root.join(listing::FILE_NAME)) else { return false };
        let has_all = |listing: Listing| {
            let paths = Vec::from_iter(listing.entries.keys());
            parallel::map_files(&paths, |path| Ok(root.join(path).symlink_metadata().map(drop)?))
                .is_ok()
        };
        self.has_base(object, Self::is_complete)
            && (are_sealed(&root, text.lines().skip(1)) || Listing::parse(&text).is_ok_and(has_all))
    }

    /// The same, judged by a sample of a large object. A purge takes too many files to escape that.
    pub(crate) fn seems_complete(&self, object: &ObjectName) -> bool {
        let root = self.path(object);
        let sample = sample_of(&root.join(listing::FILE_NAME));
        if sample.is_ok_and(|lines| are_sealed(&root, lines.iter().map(String::as_str))) {
            self.has_base(object, Self::seems_complete)
        } else {
            self.is_complete(object)
        }
    }

    /// Whether `object` is no layer, or its base can be used and passes `check`.
    fn has_base(&self, object: &ObjectName, check: fn(&Self, &ObjectName) -> bool) -> bool {
        let Ok(header) = self.header(object) else { return false };
        header.base().is_none_or(|base| {
            let is_distrusted = self.distrusted().contains(base);
            // A base that was deleted may have come back as a layer.
            !is_distrusted && !self.is_layer(base) && check(self, base)
        })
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

/// Some of a listing's lines about entries, evenly spread.
fn sample_of(listing: &Path) -> io::Result<Vec<String>> {
    let file = fs_err::File::open(listing)?;
    let size = file.metadata()?.len();
    if size <= SMALL_LISTING {
        return Ok(io::read_to_string(file)?.lines().skip(1).map(String::from).collect());
    }
    let mut lines = Vec::new();
    for number in 0..SAMPLED_FILES {
        let mut piece = [0; 1024];
        let length = file.file().read_at(&mut piece, number * (size / SAMPLED_FILES))?;
        let piece = String::from_utf8_lossy(&piece[..length]);
        let whole_line = piece.split_once('\n').and_then(|(_, rest)| rest.split_once('\n'));
        lines.extend(whole_line.map(|(line, _)| line.to_string()));
    }
    Ok(lines)
}

/// Whether the folders that hold the entries of a listing's `lines` have their time. Parsing the
/// lines would take ten times as long, and a name that JSON has escaped only leads to a slower check.
fn are_sealed<'a>(root: &Path, lines: impl Iterator<Item = &'a str>) -> bool {
    let folders = lines.filter_map(|line| Some(line.split('"').nth(1)?.rsplit_once('/')?.0));
    let folders = Vec::from_iter(BTreeSet::from_iter(folders.chain([""])));
    let is_sealed = |folder: &&str| {
        root.join(folder).symlink_metadata().is_ok_and(|found| found.mtime() == i64::from(MODIFIED))
    };
    let shares: Vec<_> = folders.chunks(FOLDERS_PER_THREAD).collect();
    let sealed = parallel::map_on(SMALL_REQUESTS, &shares, |share| Ok(share.iter().all(is_sealed)));
    sealed.is_ok_and(|sealed| !sealed.contains(&false))
}
