//! A copy of what defines each generation, kept beside its symlink.
//!
//! An object's files are dated 1980, so a purge of old files takes them first. The copy is dated by
//! its last use, and outlives them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;

use super::Store;
use super::generations::BACKUP_PREFIX;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, process};

/// A symlink to a project's manifest, for a purge that takes every file.
const PROJECT_LINK: &str = ".project";
/// The ranks of a job need not all write to the file.
const FRESH_FOR: Duration = Duration::from_secs(60 * 60);

impl Store {
    /// Dates the backup of the generation `object` now, or makes it from `contents`.
    pub(crate) fn refresh_backup(
        &self,
        profile: &ProfileName,
        object: &ObjectName,
        project: Option<&Path>,
        contents: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let path = self.backup_path(profile, object);
        let link = path.with_file_name(PROJECT_LINK);
        if disk::is_absent(&path) {
            // The link comes first, so that the next use finishes what is cut short here.
            if self.project_of(profile).as_deref() != project {
                disk::remove_tree(&link)?;
                project.map(|project| fs_err::os::unix::fs::symlink(project, &link)).transpose()?;
            }
            disk::write_atomically(&path, &contents()?)?;
        } else if process::has_idled(&path, FRESH_FOR) {
            let now = TimeSpec::UTIME_NOW;
            utimensat(nix::fcntl::AT_FDCWD, &path, &now, &now, UtimensatFlags::FollowSymlink)?;
        }
        Ok(())
    }

    /// The backup of the generation `object`, or with none, the one that was used last.
    pub(crate) fn backup(
        &self,
        profile: &ProfileName,
        object: Option<&ObjectName>,
    ) -> Option<Vec<u8>> {
        let last_used = || {
            let entries = fs_err::read_dir(self.generations_folder(profile)).ok()?.flatten();
            let backups = entries
                .filter(|entry| entry.file_name().to_string_lossy().starts_with(BACKUP_PREFIX));
            let time = |entry: &fs_err::DirEntry| entry.metadata().ok()?.modified().ok();
            backups.max_by_key(time).map(|entry| entry.path())
        };
        fs_err::read(object.map(|object| self.backup_path(profile, object)).or_else(last_used)?)
            .ok()
    }

    /// The manifest that `profile` was installed from, if it is a project's.
    pub(crate) fn project_of(&self, profile: &ProfileName) -> Option<PathBuf> {
        fs_err::read_link(self.generations_folder(profile).join(PROJECT_LINK)).ok()
    }

    /// The profiles that have a backup, but have lost the symlinks to their current generations.
    pub(crate) fn unlinked_profiles(&self) -> Result<Vec<ProfileName>> {
        let mut profiles = disk::parsed_names(&self.home().join("generations"))?;
        profiles.retain(|profile| {
            matches!(self.current_generation(profile), Ok(None))
                && self.backup(profile, None).is_some()
        });
        Ok(profiles)
    }
}
