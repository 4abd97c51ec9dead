//! Unpacks an image once for each node, and removes the copies that are stale.

use std::ffi::OsString;
use std::io::{self, BufWriter};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use fs_err::os::unix::fs::OpenOptionsExt;

use super::slot::{Slot, bequeath};
use super::stage::{CHOOSE_ANOTHER, Stage};
use crate::archive::ArchiveEntry;
use crate::archive::squashfs::Squashfs;
use crate::error::{Hint, lacks_space};
use crate::os::disk::{self, Access, process};
use crate::recipes::variables::EXPORT_VARIABLES;
use crate::report;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// Systems delete the files in /tmp that were not read for ten days, so an older copy may have holes.
const MAX_AGE: Duration = DAY.saturating_mul(7);

/// The node's copy of `image`, if it has a whole one.
pub(super) fn find(stage: &Stage, image: &Squashfs) -> Result<Option<PathBuf>> {
    let slot = slot_of(stage, image);
    if !is_whole(&slot) {
        return Ok(None);
    }
    if process::has_idled(&slot.file("source"), MAX_AGE)
        && let Some(_claim) = slot.try_claim().filter(|_| !slot.is_seen_in_use())
    {
        return remove(&slot).map(|()| None);
    }
    let in_use = slot.lock("use", Access::Shared)?;
    if !is_whole(&slot) {
        return Ok(None);
    }
    report::say(format_args!("Using the image's unpacked copy in {}", slot.folder.display()));
    bequeath(in_use).map(|()| Some(slot.folder))
}

/// `check` runs before anything is unpacked, and so only in the one process that does it.
pub(super) fn unpack(
    stage: &Stage,
    image: &Squashfs,
    path: &Path,
    check: impl FnOnce() -> Result<()>,
) -> Result<PathBuf> {
    let slot = slot_of(stage, image);
    let in_use = slot.lock("use", Access::Shared)?;
    let _making = slot.lock("make", Access::Exclusive)?;
    if !is_whole(&slot) {
        report::say(format_args!("Unpacking {} into {}", path.display(), slot.folder.display()));
        check()?;
        sweep(stage, |other| is_stale(stage, other))?;
        match fill(&slot, image, path) {
            Err(error) if lacks_space(&error) && sweep(stage, |_| true)? => {
                fill(&slot, image, path)
            }
            outcome => outcome,
        }
        .map_err(|error| match lacks_space(&error) {
            true => {
                anyhow!("there is no space left in {}", stage.folder.display()).hint(CHOOSE_ANOTHER)
            }
            false => error,
        })
        .with_context(|| format!("cannot unpack {}", path.display()))?;
    }
    bequeath(in_use).map(|()| slot.folder)
}

fn slot_of(stage: &Stage, image: &Squashfs) -> Slot {
    Slot::new(stage, &image.hash.to_string())
}

/// A copy appears by one `rename`. A purge of old files would take the one that is looked for.
fn is_whole(slot: &Slot) -> bool {
    slot.folder.join(EXPORT_VARIABLES).is_file()
}

fn fill(slot: &Slot, image: &Squashfs, path: &Path) -> Result<()> {
    let part = slot.file("part");
    let attempt = || {
        disk::remove_tree(&part)?;
        disk::write_file(slot.file("source"), path.as_os_str().as_bytes())?;
        fs_err::create_dir(&part)?;
        // Nothing is written through a symlink, since they come last and replace nothing.
        image.read(&mut |path, entry| place(&part.join(path), entry))?;
        disk::remove_tree(&slot.folder)?;
        Ok(fs_err::rename(&part, &slot.folder)?)
    };
    attempt().inspect_err(|_| drop(disk::remove_tree(&part)))
}

fn place(path: &Path, entry: ArchiveEntry) -> Result<()> {
    match entry {
        ArchiveEntry::Folder => Ok(fs_err::create_dir(path)?),
        ArchiveEntry::Symlink { target } => Ok(fs_err::os::unix::fs::symlink(target, path)?),
        ArchiveEntry::HardLink { .. } => Err(anyhow!("an image has no hard links")),
        ArchiveEntry::File { executable, modified, data } => {
            let mode = if executable { 0o555 } else { 0o444 };
            let file =
                fs_err::OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
            let mut out = BufWriter::with_capacity(128 << 10, file);
            io::copy(data, &mut out)?;
            let file = out.into_inner().map_err(io::IntoInnerError::into_error)?;
            // Before Python 3.7, bytecode is good only for the time that its source had.
            let since_1970 = Duration::from_secs(modified.unwrap_or_default().unsigned_abs());
            file.file().set_modified(UNIX_EPOCH + since_1970)?;
            disk::close(file)
        }
    }
}

/// Whether a copy is unfinished, has lain idle, or is of an image that is gone or replaced.
fn is_stale(stage: &Stage, slot: &Slot) -> bool {
    let source = fs_err::read(slot.file("source")).map(OsString::from_vec).unwrap_or_default();
    let is_current = || {
        Squashfs::open(source.as_ref())
            .is_ok_and(|image| slot_of(stage, &image).folder == slot.folder)
    };
    !is_whole(slot) || process::has_idled(&slot.file("use"), DAY) || !is_current()
}

/// Removes the copies that are `unwanted` and not in use, and returns whether there were any.
fn sweep(stage: &Stage, unwanted: impl Fn(&Slot) -> bool) -> Result<bool> {
    let mut has_removed = false;
    for slot in Slot::all_unseen(stage)? {
        if !super::mount::is_mount_point(&slot.folder)
            && let Some(_claim) = slot.try_claim()
            && unwanted(&slot)
        {
            remove(&slot)?;
            has_removed = true;
        }
    }
    Ok(has_removed)
}

/// The caller has claimed the slot. A copy that is half removed has another name.
fn remove(slot: &Slot) -> Result<()> {
    let part = slot.file("part");
    disk::remove_tree(&part)?;
    disk::if_present(fs_err::rename(&slot.folder, &part))?;
    disk::remove_tree(&part)?;
    slot.forget()
}
