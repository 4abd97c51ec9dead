//! A blueprint whose lock shows only its pins. The rest of that lock travels in its catalog.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::lock::{Closure, Lock};
use super::realiser::Realiser;
use super::update::Update;
use crate::build::BuildOptions;
use crate::catalog::{Catalog, Kept, Outline};
use crate::fetch::Fetcher;
use crate::lock::LockFile;
use crate::manifest::{Choices, Editor, Manifest, ManifestFile};
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::profile::{Blueprint, Change, Installer, LockState, Picked, Profile, Selection};
use crate::remote::mirror::{Mirror, Summary};
use crate::store::Store;

pub struct Definition {
    pub text: String,
    pub manifest: Manifest,
    pub lock: Lock,
    pub catalog: Catalog,
    /// The manifest's file. Without one, the definition lives only in the profile's generations.
    pub path: Option<PathBuf>,
    /// They apply to whatever resolving or realising it has to build.
    pub options: BuildOptions,
}

impl Definition {
    /// The manifest at `path`, the lock beside it if there is one, and the recipes in its `pkgs/`.
    pub fn from_file(path: &Path) -> Result<Self> {
        Self::of(Blueprint::from_file(path)?)
    }

    /// Nothing yet, but the recipes in `pkgs/` of `folder`.
    pub fn empty(folder: &Path) -> Result<Self> {
        Self::of(Blueprint::empty(folder)?)
    }

    pub fn blank(name: &str) -> Result<Self> {
        Self::of(Blueprint::blank(name)?)
    }

    pub fn from_catalog(name: &str) -> Result<Self> {
        Self::of(Blueprint::from_catalog(name)?)
    }

    /// What `profile:NAME` means: the catalog's profile, or else an installed one.
    pub fn of_profile(store: &Store, name: &ProfileName) -> Result<Self> {
        Self::of(Blueprint::of_profile(store, name)?)
    }

    /// As it was when the generation was made, whatever has happened to a project's files since.
    pub fn of_generation(profile: &Profile) -> Result<Self> {
        Self::of(Blueprint::of_generation(profile)?)
    }

    pub fn from_texts(text: String, lock: &str, catalog: Catalog) -> Result<Self> {
        Self::of(Blueprint::from_texts(text, lock, catalog)?)
    }

    pub fn outline(&self, platform: Platform) -> Result<Outline> {
        let blueprint = self.blueprint();
        blueprint.require_platform(platform)?;
        Outline::of(&blueprint.manifest, &self.catalog, platform)
    }

    /// Brings the lock up to date with the manifest, in memory.
    pub fn resolve(&mut self, store: &Store, fetcher: &Fetcher, update: &Update) -> Result<()> {
        let builder = Installer { store, fetcher, options: self.options }.builder();
        self.change(|blueprint| blueprint.relock(builder, &update.loosening()))
    }

    /// Changes the manifest, in memory.
    pub fn edit(&mut self, change: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
        self.change(|blueprint| blueprint.edit(change))
    }

    pub fn realiser<'a>(&'a self, store: &'a Store, fetcher: &'a Fetcher) -> Realiser<'a> {
        Realiser { store, fetcher, catalog: &self.catalog, options: self.options }
    }

    /// Fails unless the lock is up to date.
    pub fn require_fresh_lock(&self) -> Result<()> {
        self.blueprint().require_fresh_lock().map(drop)
    }

    /// Writes a project's lock, and returns its path if that changed it.
    pub fn save_lock(&self) -> Result<Option<PathBuf>> {
        self.blueprint().save_lock()
    }

    /// Writes a new project's manifest, and its lock if it has one.
    pub fn create(self, path: &Path) -> Result<()> {
        self.blueprint().create(path)
    }

    fn of(blueprint: Blueprint) -> Result<Self> {
        blueprint.require_readable_lock()?;
        ensure!(blueprint.translation.is_none(), "a `Definition` cannot carry a pyproject.toml");
        let Blueprint { text, manifest, lock, catalog, path, .. } = blueprint;
        let catalog = catalog.keeping(Kept::of(&lock)?);
        Ok(Self {
            text,
            manifest: manifest.tables,
            lock: Lock::of(&lock.pins),
            catalog,
            path,
            options: BuildOptions::default(),
        })
    }

    /// Pins that the caller has changed are all there is of their lock, as in format 1.
    fn blueprint(&self) -> Blueprint {
        let written = ManifestFile::parse(&self.text).unwrap_or_default();
        let whole = &self.catalog.kept().lock;
        let is_unchanged = Lock::of(&whole.pins) == self.lock;
        Blueprint {
            text: self.text.clone(),
            manifest: ManifestFile { tables: self.manifest.clone(), ..written },
            lock: if is_unchanged {
                whole.clone()
            } else {
                LockFile::of_format_1(self.lock.pins())
            },
            lock_state: LockState::Unsaved,
            catalog: self.catalog.clone(),
            path: self.path.clone(),
            translation: None,
            variant: None,
            whole: None,
        }
    }

    fn change(&mut self, change: impl FnOnce(&mut Blueprint) -> Result<()>) -> Result<()> {
        let mut blueprint = self.blueprint();
        change(&mut blueprint)?;
        *self = Self { options: self.options, ..Self::of(blueprint)? };
        Ok(())
    }
}

impl Selection {
    /// A profile that is not there yet starts as the catalog's of that name, or else empty.
    pub fn definition_or_new(&self, store: &Store) -> Result<Definition> {
        Definition::of(Picked::from(self).blueprint_or_new(store)?)
    }

    /// This serves a command that needs only a lock, which the catalog's profiles always have.
    pub fn definition_or_shipped(&self, store: &Store) -> Result<Definition> {
        Definition::of(Picked::from(self).blueprint_or_shipped(store)?)
    }

    /// It comes from the chosen manifest, else from the profile's own, else from its generation.
    pub fn definition(&self, store: &Store) -> Result<Definition> {
        Definition::of(Picked::from(self).blueprint(store)?)
    }
}

impl<'a> Change<'a> {
    pub fn new(installer: Installer<'a>, name: &'a ProfileName, definition: Definition) -> Self {
        Self::of(installer, name, definition.blueprint())
    }

    /// The update of `names`, each of which must be in the manifest or the lock. None means all.
    pub fn update_of(&self, names: &[String]) -> Result<Update> {
        self.loosening_of(names).map(Update::of)
    }

    pub fn resolve(&mut self, update: &Update) -> Result<()> {
        self.relock(&update.loosening())
    }
}

impl Installer<'_> {
    /// The object for the next generation, unless the current one is right already.
    ///
    /// The caller holds the profile's lock, and has resolved `definition`.
    pub fn prepare(
        &self,
        name: &ProfileName,
        definition: &Definition,
    ) -> Result<Option<ObjectName>> {
        let mut options = definition.options;
        options.no_sandbox |= self.options.no_sandbox;
        let blueprint = definition.blueprint();
        blueprint.require_fresh_lock()?;
        Installer { options, ..*self }.next_generation(name, &blueprint)
    }
}

impl Manifest {
    /// Refuses the keys that this type has no field for.
    pub fn parse(text: &str) -> Result<Self> {
        let ManifestFile { tables, choices, tasks, variants } = ManifestFile::parse(text)?;
        ensure!(
            choices == Choices::default() && tasks.0.is_empty() && variants.is_empty(),
            "it has keys that only a `Definition` can carry"
        );
        Ok(tables)
    }
}

impl Profile {
    /// The closures that are installed, with the main one first.
    pub fn closures(&self) -> Result<Vec<Closure>> {
        Ok(self.pinned_closures()?.iter().map(Closure::of).collect())
    }
}

impl<'a> Mirror<'a> {
    /// Makes the folder if need be, and waits for whoever else is adding to it.
    pub fn open(folder: &Path, realiser: Realiser<'a>) -> Result<Self> {
        Self::at(folder, realiser.supplier())
    }

    /// The seed comes along if anything is built, or `with_seed`.
    pub fn add(&self, definition: &Definition, with_seed: bool) -> Result<Summary> {
        definition.require_fresh_lock()?;
        self.fill(&definition.blueprint(), with_seed)
    }
}
