//! A profile is a symlink to one of its numbered generations, each a symlink to an object.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{FileLock, Store};
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, Access};

pub(super) const BACKUP_PREFIX: &str = ".backup-";

#[derive(Clone, Debug)]
pub struct Generation {
    pub number: u32,
    pub object: ObjectName,
    pub created: Timestamp,
}

impl Store {
    /// The path that follows a profile from generation to generation.
    pub fn profile_path(&self, profile: &ProfileName) -> PathBuf {
        self.home().join("profiles").join(&**profile)
    }

    pub fn profiles(&self) -> Result<Vec<ProfileName>> {
        disk::parsed_names(&self.home().join("profiles"))
    }

    /// Held while a profile changes, so that two changes do not lose each other.
    pub fn lock_profile(&self, profile: &ProfileName) -> Result<FileLock> {
        self.require_ownership()?;
        let lock = self.lock(&format!("profile-{profile}"), &format!("profile `{profile}`"))?;
        // So that old generations can be deleted when the quota allows no new file.
        Ok(lock.kept_while(self.generations_folder(profile)))
    }

    /// Lists a profile's generations, oldest first.
    pub fn generations(&self, profile: &ProfileName) -> Result<Vec<Generation>> {
        let numbers = disk::parsed_names(&self.generations_folder(profile))?;
        numbers
            .into_iter()
            .filter_map(|number| self.generation(profile, number).transpose())
            .collect()
    }

    pub fn current_generation(&self, profile: &ProfileName) -> Result<Option<Generation>> {
        match link_name(&self.profile_path(profile))? {
            Some(number) => self.generation(profile, number),
            None => Ok(None),
        }
    }

    /// Makes `object`, which this process holds, the newest generation and the current one.
    pub fn add_generation(&self, profile: &ProfileName, object: &ObjectName) -> Result<u32> {
        let newest = self.generations(profile)?.pop();
        // A crash may have left this very generation, made but never current.
        let is_new = newest.as_ref().is_none_or(|newest| newest.object != *object);
        let number = newest.map_or(0, |newest| newest.number).saturating_add(is_new.into());
        self.point_generation(profile, number, object)?;
        self.switch_generation(profile, number).inspect_err(|_| {
            if is_new && self.is_current(profile, number).is_ok_and(|is_current| !is_current) {
                let _ = self.delete_generation(profile, number);
            }
        })?;
        Ok(number)
    }

    /// Makes generation `number` stand for `object`, which this process holds.
    pub fn point_generation(
        &self,
        profile: &ProfileName,
        number: u32,
        object: &ObjectName,
    ) -> Result<()> {
        let folder = self.generations_folder(profile);
        fs_err::create_dir_all(&folder)?;
        // Objects are synced before their rename, and the renames must be on disk too.
        disk::sync_file_system(&folder)?;
        let _lock = self.gc_lock(Access::Shared)?;
        self.replace_symlink(
            &folder.join(number.to_string()),
            &Path::new("../../store").join(object),
        )
    }

    pub fn switch_generation(&self, profile: &ProfileName, number: u32) -> Result<()> {
        let target = format!("../generations/{profile}/{number}");
        self.replace_symlink(&self.profile_path(profile), target.as_ref())
    }

    pub fn delete_generation(&self, profile: &ProfileName, number: u32) -> Result<()> {
        let deleted = self.generation(profile, number)?;
        // Another generation of the same object gets its backup again when it is used.
        let current = self.current_generation(profile)?.map(|current| current.object);
        if let Some(deleted) = deleted.filter(|deleted| Some(&deleted.object) != current.as_ref()) {
            // It goes first, since nothing else would lead to it after a crash.
            disk::remove_tree(&self.backup_path(profile, &deleted.object))?;
        }
        Ok(fs_err::remove_file(self.generations_folder(profile).join(number.to_string()))?)
    }

    /// The generations that a later one had replaced by `time`, apart from each profile's current one.
    pub fn generations_before(&self, time: Timestamp) -> Result<Vec<(ProfileName, u32)>> {
        let all = self.all_generations()?;
        let mut old = Vec::new();
        for (index, (profile, generation)) in all.iter().enumerate() {
            let next = all.get(index + 1).filter(|(other, _)| other == profile);
            let ended = next.map_or(generation.created, |(_, next)| next.created);
            if ended < time && !self.is_current(profile, generation.number)? {
                old.push((profile.clone(), generation.number));
            }
        }
        Ok(old)
    }

    /// Deletes each of them that has not meanwhile gone, or become current.
    pub fn retire_generations(&self, generations: &[(ProfileName, u32)]) -> Result<()> {
        for &(ref profile, number) in generations {
            let _lock = self.lock_profile(profile)?;
            if self.generation(profile, number)?.is_some() && !self.is_current(profile, number)? {
                self.delete_generation(profile, number)?;
            }
        }
        Ok(())
    }

    /// The profile's symlink goes first, so that it never dangles.
    pub fn delete_profile(&self, profile: &ProfileName) -> Result<()> {
        let last = self.home().join("last-installed");
        if disk::if_present(fs_err::read_link(&last))?
            .is_some_and(|target| target.ends_with(&**profile))
        {
            disk::remove_tree(&last)?;
        }
        // A backup that outlived the symlink would make a repair bring the profile back.
        self.remove_backups(profile)?;
        disk::remove_tree(&self.profile_path(profile))?;
        disk::sync_folder(&self.home().join("profiles"))?;
        disk::remove_tree(&self.generations_folder(profile))
    }

    /// Makes every removal of a generation or a root durable.
    pub(super) fn sync_roots(&self) -> Result<()> {
        let all = self.home().join("generations");
        for profile in disk::parsed_names::<ProfileName>(&all)? {
            let folder = self.generations_folder(&profile);
            // It may be being removed.
            disk::sync_folder(&folder)
                .or_else(|error| if folder.exists() { Err(error) } else { Ok(()) })?;
        }
        disk::sync_folder(&all)?;
        disk::sync_folder(&self.home().join("roots"))
    }

    fn is_current(&self, profile: &ProfileName, number: u32) -> Result<bool> {
        Ok(link_name(&self.profile_path(profile))? == Some(number))
    }

    /// The profile last named to `install`.
    pub fn last_installed(&self) -> Option<ProfileName> {
        link_name(&self.home().join("last-installed")).ok().flatten()
    }

    pub fn set_last_installed(&self, profile: &ProfileName) -> Result<()> {
        if self.last_installed().as_ref() == Some(profile) {
            return Ok(());
        }
        let target = format!("profiles/{profile}");
        self.replace_symlink(&self.home().join("last-installed"), target.as_ref())
    }

    /// Lists the generations of every profile, even one whose own symlink is missing.
    pub fn all_generations(&self) -> Result<Vec<(ProfileName, Generation)>> {
        let mut all = Vec::new();
        for profile in disk::parsed_names::<ProfileName>(&self.home().join("generations"))? {
            all.extend(self.generations(&profile)?.into_iter().map(|one| (profile.clone(), one)));
        }
        Ok(all)
    }

    fn generation(&self, profile: &ProfileName, number: u32) -> Result<Option<Generation>> {
        let link = self.generations_folder(profile).join(number.to_string());
        let Some(object) = link_name(&link)? else { return Ok(None) };
        let Some(metadata) = disk::if_present(fs_err::symlink_metadata(&link))? else {
            return Ok(None);
        };
        Ok(Some(Generation { number, object, created: metadata.modified()?.try_into()? }))
    }

    pub(super) fn backup_path(&self, profile: &ProfileName, object: &ObjectName) -> PathBuf {
        self.generations_folder(profile).join(format!("{BACKUP_PREFIX}{}.json", object.hash()))
    }

    fn remove_backups(&self, profile: &ProfileName) -> Result<()> {
        let folder = self.generations_folder(profile);
        let names = disk::parsed_names::<String>(&folder)?;
        let mut backups = names.iter().filter(|name| name.starts_with(BACKUP_PREFIX));
        backups.try_for_each(|name| disk::remove_tree(&folder.join(name)))
    }

    pub(super) fn generations_folder(&self, profile: &ProfileName) -> PathBuf {
        self.home().join("generations").join(&**profile)
    }
}

/// The last component of a symlink's target, if the symlink exists.
pub(super) fn link_name<T: std::str::FromStr>(link: &Path) -> Result<Option<T>> {
    let Some(target) = disk::if_present(fs_err::read_link(link))? else { return Ok(None) };
    let name = target.file_name().and_then(|name| name.to_str()?.parse().ok());
    name.map(Some).with_context(|| format!("{} points at {}", link.display(), target.display()))
}
