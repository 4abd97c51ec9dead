//! A manifest with its lock and its own recipes: all that defines a profile.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{LOCK, MANIFEST, Profile, RECIPES};
use crate::catalog::{self, Catalog, Outline};
use crate::error::{Hint, UnknownNames};
use crate::fetch::Fetcher;
use crate::lock::Lock;
use crate::manifest::Manifest;
use crate::names::platform::Platform;
use crate::os::disk::{if_present, write_atomically};
use crate::realise::{BuildOptions, Realiser};
use crate::resolve::{Resolver, Update};
use crate::store::Store;
use crate::text;
use crate::text::mistake::line_of_entry;

pub struct Definition {
    pub text: String,
    pub manifest: Manifest,
    pub lock: Lock,
    pub catalog: Catalog,
    /// The manifest's file. Without one, the definition lives only in the profile's generations.
    pub path: Option<PathBuf>,
    /// For whatever resolving or realising it has to build.
    pub options: BuildOptions,
}

impl Definition {
    /// The manifest at `path`, the lock beside it if there is one, and the recipes in its `pkgs/`.
    pub fn from_file(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        let manifest =
            Manifest::parse(&text).with_context(|| format!("cannot read {}", path.display()))?;
        let lock_path = lock_path(path);
        let lock = if if_present(fs_err::metadata(&lock_path))?.is_some() {
            Lock::parse(&text::read(&lock_path)?)
        } else {
            Ok(Lock::default())
        };
        let lock = lock
            .with_context(|| format!("cannot read {}", lock_path.display()))
            .hint("restore it, or delete it to resolve everything afresh")?;
        let mut catalog = Catalog::for_project(path.parent().unwrap_or(path))?;
        catalog.read_local(&manifest)?;
        Ok(Self {
            text,
            manifest,
            lock,
            catalog,
            path: Some(path.into()),
            options: BuildOptions::default(),
        })
    }

    /// Nothing yet, but the recipes in `pkgs/` of `folder`.
    pub fn empty(folder: &Path) -> Result<Self> {
        Self::from_texts(String::new(), &Lock::default().to_toml()?, Catalog::for_project(folder)?)
    }

    pub fn from_catalog(name: &str) -> Result<Self> {
        let shipped = catalog::profile(name)?;
        Self::from_texts(shipped.manifest.into(), shipped.lock, Catalog::default())
    }

    /// As it was when the generation was made, whatever has happened to a project's files since.
    pub fn of_generation(profile: &Profile) -> Result<Self> {
        let read = |file| fs_err::read_to_string(profile.root.join(file));
        let catalog = serde_json::from_str(&read(RECIPES)?)?;
        Self::from_texts(read(MANIFEST)?, &read(LOCK)?, catalog)
    }

    pub fn from_texts(text: String, lock: &str, catalog: Catalog) -> Result<Self> {
        Ok(Self {
            manifest: Manifest::parse(&text)?,
            text,
            lock: Lock::parse(lock)?,
            catalog,
            path: None,
            options: BuildOptions::default(),
        })
    }

    pub fn outline(&self, platform: Platform) -> Result<Outline> {
        let platforms = self.manifest.platforms()?;
        if !platforms.contains(&platform) {
            let names: Vec<_> = platforms.iter().map(|platform| platform.as_str()).collect();
            let error =
                anyhow::anyhow!("the manifest is for {}, not for {platform}", names.join(" and "));
            return Err(error.hint(format!("add \"{platform}\" to its `platforms`")));
        }
        Outline::new(&self.manifest, &self.catalog, platform)
    }

    /// Brings the lock up to date with the manifest, in memory.
    pub fn resolve(&mut self, store: &Store, fetcher: &Fetcher, update: &Update) -> Result<()> {
        self.catalog.read_local(&self.manifest)?;
        let lock =
            Resolver::new(self.realiser(store, fetcher)).lock(&self.manifest, &self.lock, update);
        self.lock = lock.map_err(|error| match self.place_of_misspelling(&error) {
            Some(place) => error.context(format!("cannot resolve {place}")),
            None => error,
        })?;
        Ok(())
    }

    /// In the file as it is saved, which lacks what the command line has just added.
    fn place_of_misspelling(&self, error: &anyhow::Error) -> Option<String> {
        let path = self.path.as_ref()?;
        let (saved, mut names) =
            (text::read(path).ok()?, UnknownNames::behind(error)?.names.iter());
        let line = names.find_map(|name| line_of_entry(&saved, name))?;
        Some(format!("line {line} of {}", path.display()))
    }

    pub fn realiser<'a>(&'a self, store: &'a Store, fetcher: &'a Fetcher) -> Realiser<'a> {
        Realiser { store, fetcher, catalog: &self.catalog, options: self.options }
    }

    /// Fails unless the lock is up to date.
    pub fn require_fresh_lock(&self) -> Result<()> {
        for platform in self.manifest.platforms()? {
            for closure in &self.outline(platform)?.closures {
                closure.locked_in(&self.lock)?;
            }
        }
        Ok(())
    }

    /// Writes a project's lock, and returns its path if that changed it.
    pub fn save_lock(&self) -> Result<Option<PathBuf>> {
        let Some(path) = self.path.as_deref().map(lock_path) else { return Ok(None) };
        let old = if_present(fs_err::read_to_string(&path))?;
        if old.is_some_and(|old| Lock::parse(&old).is_ok_and(|old| old == self.lock)) {
            return Ok(None);
        }
        write_atomically(&path, self.lock.to_toml()?.as_bytes())?;
        Ok(Some(path))
    }
}

pub(super) fn lock_path(manifest: &Path) -> PathBuf {
    match manifest.extension() {
        Some(extension) if extension == "toml" => manifest.with_extension("lock"),
        _ => manifest.with_added_extension("lock"),
    }
}
