//! The shell, basic commands and glibc that every build gets in place of the host's.

use std::path::PathBuf;

use anyhow::Result;

use super::kept::Kept;
use super::lookup::Catalog;
use super::outline::Outline;
use super::shipped::{FORMAT_1_SEED, SEED, ShippedProfile};
use crate::lock::{Format, LockFile, PinnedClosure};
use crate::manifest::ManifestFile;
use crate::names::platform::Platform;
use crate::{report, text};

const VARIABLE: &str = "MLPKG_SEED";

/// A seed's manifest and its lock.
#[derive(Default)]
pub(crate) struct SeedTexts {
    pub manifest: String,
    pub lock: String,
}

/// The manifest that `MLPKG_SEED` names, and the lock beside it.
pub(crate) fn chosen_seed() -> Result<Option<SeedTexts>> {
    let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let path = PathBuf::from(path);
    let manifest = text::read(&path)?;
    Ok(Some(SeedTexts { manifest, lock: text::read(&path.with_extension("lock"))? }))
}

/// A lock has only the names of its seed's channels, and the chosen seed may have their addresses.
pub(crate) fn chosen_seed_channels() -> Vec<String> {
    let manifest =
        chosen_seed().ok().flatten().and_then(|seed| ManifestFile::parse(&seed.manifest).ok());
    manifest.map(|manifest| manifest.tables.channels).unwrap_or_default()
}

impl SeedTexts {
    /// The one that a new lock gets.
    pub fn current() -> Result<Self> {
        Self::chosen_or(&SEED)
    }

    fn chosen_or(shipped: &ShippedProfile) -> Result<Self> {
        let of_shipped = || Self { manifest: shipped.manifest.into(), lock: shipped.lock.into() };
        Ok(chosen_seed()?.unwrap_or_else(of_shipped))
    }

    pub fn outline(&self, platform: Platform) -> Result<(Outline, LockFile)> {
        let lock = LockFile::parse(&self.lock)?;
        let catalog = Catalog::default().keeping(Kept::of(&lock)?);
        Ok((Outline::of(&ManifestFile::parse(&self.manifest)?, &catalog, platform)?, lock))
    }

    /// It is `None` if the seed is not locked for `platform`.
    pub fn pinned(&self, platform: Platform) -> Result<Option<PinnedClosure>> {
        let (outline, lock) = self.outline(platform)?;
        let main = &outline.closures[0];
        let Some(mut seed) = main.fresh_among(&lock.pins_as_format_2()).cloned() else {
            return Ok(None);
        };
        seed.recipes = main.recipes_asked_for();
        Ok(Some(seed))
    }
}

impl Catalog {
    /// The seed for builds on `platform`: that of the earlier lock, or else the current one.
    pub(crate) fn seed(&self, platform: Platform) -> Result<Option<PinnedClosure>> {
        let lock = &self.kept.lock;
        match lock.seed(platform) {
            Some(seed) => Ok(Some(seed.clone())),
            None if lock.format == Format::One && lock.pins.has_builds(platform) => {
                SeedTexts::chosen_or(&FORMAT_1_SEED)?.pinned(platform)
            }
            None => SeedTexts::current()?.pinned(platform),
        }
    }
}

/// Says so if `MLPKG_SEED` names another seed than `lock` has.
pub(crate) fn warn_of_unused_seed(lock: &LockFile) {
    let Ok(Some(chosen)) = chosen_seed() else { return };
    let differs = |locked: &PinnedClosure| {
        let chosen = chosen.pinned(locked.platform).ok().flatten();
        chosen.is_some_and(|chosen| chosen.conda != locked.conda)
    };
    if lock.seeds.iter().any(differs) {
        report::warn(format_args!(
            "builds use the lock's seed; `mlpkg update` replaces it with that of {VARIABLE}"
        ));
    }
}
