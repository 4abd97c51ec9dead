//! One image's place in a stage: the folder `NAME`, and the locks `NAME.use` and `NAME.make`.
//!
//! Whoever runs from the folder holds `use` shared, and whoever removes it holds `use` exclusively.
//! The ranks that start together queue for `make`, and the first of them fills the folder.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;
use nix::fcntl::{FcntlArg, fcntl};

use super::stage::{CHOOSE_ANOTHER, Stage};
use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::os::disk::{self, Access, process};

const NAME_LENGTH: usize = 20;
/// Scripts take the descriptors up to 9 for their own use.
const FIRST_SPARE_DESCRIPTOR: i32 = 100;

pub(super) struct Slot {
    pub folder: PathBuf,
}

impl Slot {
    /// `key` says all that makes this slot's contents differ from another's.
    ///
    /// Copies are not synced, so one from before the node last started is never used.
    pub fn new(stage: &Stage, key: &str) -> Self {
        let boot = fs_err::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        let name = Blake3::of(format!("{key} {boot}")).short();
        Self { folder: stage.folder.join(&name[..NAME_LENGTH]) }
    }

    /// Every slot of `stage` that no process is seen to run from.
    pub fn all_unseen(stage: &Stage) -> Result<Vec<Self>> {
        let seen = seen_in(&stage.folder)?;
        let names = disk::parsed_names::<String>(&stage.folder)?;
        let names = names.iter().filter_map(|name| name.strip_suffix(".use"));
        let unseen = names.filter(|name| !seen.contains(name.as_bytes()));
        Ok(unseen.map(|name| Self { folder: stage.folder.join(name) }).collect())
    }

    /// Whether a process runs from it. A daemon has closed the descriptor of the lock.
    pub fn is_seen_in_use(&self) -> bool {
        let (Some(stage), Some(name)) = (self.folder.parent(), self.folder.file_name()) else {
            return false;
        };
        seen_in(stage).is_ok_and(|seen| seen.contains(name.as_bytes()))
    }

    pub fn file(&self, extension: &str) -> PathBuf {
        self.folder.with_extension(extension)
    }

    pub fn lock(&self, extension: &str, access: Access) -> Result<fs_err::File> {
        loop {
            let file = self.open(extension)?;
            disk::lock(&file, access, None).hint(CHOOSE_ANOTHER)?;
            if disk::is_at(&file, file.path())? {
                return Ok(file);
            }
        }
    }

    /// The right to remove it, unless it is in use.
    pub fn try_claim(&self) -> Option<fs_err::File> {
        let file = self.open("use").ok()?;
        (file.file().try_lock().is_ok() && disk::is_at(&file, file.path()).ok()?).then_some(file)
    }

    /// Removes the slot's own files, once its folder is gone. The caller has claimed it.
    pub fn forget(&self) -> Result<()> {
        ["source", "make", "use"]
            .into_iter()
            .try_for_each(|extension| disk::remove_tree(&self.file(extension)))
    }

    fn open(&self, extension: &str) -> Result<fs_err::File> {
        let mut options = fs_err::OpenOptions::new();
        options.read(true).append(true).create(true).open(self.file(extension)).hint(CHOOSE_ANOTHER)
    }
}

/// Passes `lock` on to the program that replaces this one, and to its children.
pub(super) fn bequeath(lock: fs_err::File) -> Result<()> {
    disk::touch(lock.path());
    // The copy is not closed on `exec`, and nothing closes it before.
    let copy = |lowest| fcntl(lock.file().as_fd(), FcntlArg::F_DUPFD(lowest));
    copy(FIRST_SPARE_DESCRIPTOR).or_else(|_| copy(0))?;
    Ok(())
}

fn seen_in(stage: &std::path::Path) -> Result<BTreeSet<Vec<u8>>> {
    let prefix = [stage.as_os_str().as_bytes(), b"/"].concat();
    process::mentions(&prefix, |rest| rest.get(..NAME_LENGTH).map(Vec::from))
}
