//! Which projects are activated on entering their folders.
//!
//! Trust is for one manifest's path, with the content that the user allowed or has installed since.
//! Entering a folder never installs, so what others write there has no effect until the user acts.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::error::Hint;
use crate::manifest;
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::os::disk::{if_present, is_absent, write_atomically};
use crate::profile::{
    Blueprint, Choice, Profile, Purpose, manifest_in, nearest_manifest, without_variant,
};
use crate::store::Store;

pub struct ProjectFolder {
    pub name: ProfileName,
    pub manifest: PathBuf,
}

impl ProjectFolder {
    /// The project whose manifest is in or above the current folder.
    pub fn around_here(store: &Store) -> Result<Option<Self>> {
        let Ok(here) = std::env::current_dir() else { return Ok(None) };
        let folder = nearest_manifest(&here).and_then(|manifest| Some(manifest.parent()?.into()));
        folder.map(|folder| Self::in_folder(store, folder)).transpose()
    }

    pub fn in_folder(store: &Store, folder: PathBuf) -> Result<Self> {
        let file = Some(manifest_in(&folder).unwrap_or(folder.join(manifest::FILE_NAME)));
        let selection = Choice { file, ..Choice::default() }
            .pick(store, Purpose::Read)?
            .in_variant_of_environment()?;
        Ok(Self { name: selection.name, manifest: selection.manifest.context("no manifest")? })
    }

    pub fn allow(&self, store: &Store) -> Result<()> {
        let content = fingerprint(&Blueprint::from_file(&self.manifest)?)?;
        fs_err::create_dir_all(records_folder(store))?;
        write_atomically(&self.record(store), format!("{content}\n").as_bytes())
    }

    /// Follows an install. A comment or an unused recipe makes no generation, so only the record
    /// can show that the user has installed it.
    pub(crate) fn renew(&self, store: &Store) -> Result<()> {
        if is_absent(&self.record(store)) {
            return Ok(());
        }
        let profile = Profile::current(store, &self.name)?;
        if profile.was_made_from_texts_at(&self.manifest)? { Ok(()) } else { self.allow(store) }
    }

    /// Returns whether it had been allowed.
    pub fn revoke(&self, store: &Store) -> Result<bool> {
        Ok(if_present(fs_err::remove_file(self.record(store)))?.is_some())
    }

    /// Exists while the project is allowed.
    pub(super) fn record(&self, store: &Store) -> PathBuf {
        records_folder(store).join(without_variant(&self.name))
    }

    /// Fails, saying what to do, unless entering the folder activates the project.
    pub(super) fn require_ready(&self, store: &Store) -> Result<()> {
        // Anyone may have named this folder, and control characters would reach the terminal.
        let path = &self.manifest;
        let allowed = if_present(fs_err::read_to_string(self.record(store)))?
            .with_context(|| format!("{path:?} is not allowed"))
            .hint("run `mlpkg allow` to activate it whenever you enter its folder")?;
        let content = Blueprint::from_file(path).and_then(|now| fingerprint(&now));
        let is_trusted = |content: Blake3| {
            allowed.trim() == content.to_string() || self.installed(store, content)
        };
        if !content.is_ok_and(is_trusted) {
            return Err(anyhow!("{path:?}, its lock or its recipes changed since you allowed it")
                .hint("read the changes, then run `mlpkg install` or `mlpkg allow`"));
        }
        match store.current_generation(&self.name)? {
            Some(_) => Ok(()),
            None => Err(anyhow!("{path:?} is not installed").hint("run `mlpkg install`")),
        }
    }

    /// Whether any generation was made from `content`.
    fn installed(&self, store: &Store, content: Blake3) -> bool {
        let made_from = |generation| {
            fingerprint(&Blueprint::of_generation(&Profile::at(store, &self.name, generation)?)?)
        };
        let newest_first = store.generations(&self.name).into_iter().flatten().rev();
        newest_first.flat_map(made_from).any(|installed| installed == content)
    }
}

fn records_folder(store: &Store) -> PathBuf {
    store.home().join("allowed")
}

fn fingerprint(Blueprint { text, lock, catalog, .. }: &Blueprint) -> Result<Blake3> {
    Ok(Blake3::of(serde_json::to_vec(&(text, lock.to_toml()?, catalog.own_recipes()))?))
}
