//! Moves a profile among its generations.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::installed::Profile;
use crate::error::{Hint, suggest};
use crate::names::name::ProfileName;
use crate::os::disk::is_absent;
use crate::store::Store;

/// Switches to generation `to`, or else to the one before the current one, and returns it.
pub fn rollback(store: &Store, name: &ProfileName, to: Option<u32>) -> Result<Profile> {
    let _lock = store.lock_profile(name)?;
    let profile = generation(store, name, to)?;
    store.switch_generation(name, profile.generation.number)?;
    profile.refresh_backup(store);
    Ok(profile)
}

/// Removes the profile, and returns how many generations it had. A project keeps its files.
pub fn remove(store: &Store, name: &ProfileName) -> Result<usize> {
    let _lock = store.lock_profile(name)?;
    let generations = store.generations(name)?.len();
    let had_backup = store.backup(name, None).is_some();
    // Even with none, since a removal that crashed may have left their folder.
    store.delete_profile(name)?;
    if generations == 0 && !had_backup {
        let installed = store.profiles()?;
        let hint = suggest(name, installed.iter().map(|name| &**name))
            .unwrap_or("see `mlpkg list --profiles`".into());
        return Err(anyhow!("there is no profile `{name}`").hint(hint));
    }
    Ok(generations)
}

/// The profiles of projects whose manifest is gone, or lies in a folder that is not mounted.
pub(crate) fn missing_projects(store: &Store) -> Result<Vec<(ProfileName, PathBuf)>> {
    let profiles =
        store.profiles()?.into_iter().filter_map(|name| Profile::find(store, &name).ok()?);
    let projects =
        profiles.filter_map(|profile| Some((profile.name, profile.record.manifest_path?)));
    Ok(projects.filter(|(_, manifest)| is_absent(manifest)).collect())
}

/// The generation `number`, or else the one before the current one.
pub fn generation(store: &Store, name: &ProfileName, number: Option<u32>) -> Result<Profile> {
    // The current generation may be damaged, which is a good reason to leave it.
    let current = match store.current_generation(name)? {
        Some(generation) => generation.number,
        None => Profile::current(store, name)?.generation.number,
    };
    let mut generations = store.generations(name)?.into_iter();
    let chosen = match number {
        Some(number) => generations
            .find(|generation| generation.number == number)
            .ok_or_else(|| anyhow!("`{name}` has no generation {number}")),
        None => generations
            .rfind(|generation| generation.number < current)
            .with_context(|| format!("generation {current} is the oldest that `{name}` has")),
    };
    Profile::at(store, name, chosen.hint(format!("see `mlpkg generations -p {name}`"))?)
}
