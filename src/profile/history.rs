//! Moves a profile among its generations.

use anyhow::{Context, Result, anyhow};

use super::Profile;
use crate::error::Hint;
use crate::formats::name::ProfileName;
use crate::store::Store;

/// Switches to generation `to`, or else to the one before the current one, and returns it.
pub fn rollback(store: &Store, name: &ProfileName, to: Option<u32>) -> Result<Profile> {
    let _lock = store.lock_profile(name)?;
    // The current generation may be damaged, which is a good reason to leave it.
    let current = match store.current_generation(name)? {
        Some(generation) => generation.number,
        None => Profile::current(store, name)?.generation.number,
    };
    let mut generations = store.generations(name)?.into_iter();
    let chosen = match to {
        Some(number) => generations
            .find(|generation| generation.number == number)
            .ok_or_else(|| anyhow!("`{name}` has no generation {number}")),
        None => generations
            .rfind(|generation| generation.number < current)
            .with_context(|| format!("generation {current} is the oldest that `{name}` has")),
    };
    let profile =
        Profile::at(store, name, chosen.hint(format!("see `mlpkg generations -p {name}`"))?)?;
    store.switch_generation(name, profile.generation.number)?;
    Ok(profile)
}
