//! A manifest with its lock and its own recipes: all that defines a profile.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

use super::installed::Profile;
use super::record::{Origins, Whole};
use super::written::Written;
use crate::archive::Ignoring;
use crate::catalog::{self, Catalog};
use crate::error::Hint;
use crate::import::Translation;
use crate::lock::{Format, LockFile};
use crate::manifest::{Editor, ManifestFile, require_variant};
use crate::names::name::{Name, ProfileName};
use crate::os::disk::{if_present, is_absent, write_atomically};
use crate::store::Store;
use crate::{report, text};

#[derive(Clone)]
pub(crate) struct Blueprint {
    pub text: String,
    /// The manifest that `text` stands for, if it is that of a pyproject.toml.
    pub translation: Option<Translation>,
    pub manifest: ManifestFile,
    pub lock: LockFile,
    pub lock_state: LockState,
    pub catalog: Catalog,
    /// The manifest's file. Without one, the blueprint lives only in the profile's generations.
    pub path: Option<PathBuf>,
    /// The variant that is edited and installed. The lock is for all of them.
    pub variant: Option<Name>,
    /// Set in what [`Self::chosen`] has made.
    pub whole: Option<Whole>,
}

/// How the lock in memory stands to its file.
#[derive(Clone, PartialEq)]
pub(crate) enum LockState {
    Saved,
    Unsaved,
    /// The file could not be read, for this reason, and the lock has what could be salvaged.
    Damaged(String),
}

impl Blueprint {
    /// The manifest at `path`, the lock beside it if there is one, and the recipes in its `pkgs/`.
    pub fn from_file(path: &Path) -> Result<Self> {
        let mut blueprint = Self::unread(path)?;
        blueprint.read_projects()?;
        Ok(blueprint)
    }

    /// Like [`Self::from_file`], for a change that may take out a local project which is gone.
    pub fn unread(path: &Path) -> Result<Self> {
        let Written { text, translation, manifest } = Written::read(path)?;
        let (lock, lock_state) = read_lock(&lock_path(path))?;
        let catalog = Catalog::for_project(path.parent().unwrap_or(path))?;
        let path = Some(path.into());
        Ok(Self {
            text,
            translation,
            manifest,
            lock,
            lock_state,
            catalog,
            path,
            variant: None,
            whole: None,
        })
    }

    /// Hashes the local projects, as the lock's format does.
    pub fn read_projects(&mut self) -> Result<()> {
        let ignoring =
            if self.lock.format == Format::One { Ignoring::OwnFiles } else { Ignoring::AsGit };
        self.catalog.read_projects(&self.manifest, ignoring)
    }

    pub fn for_variant(self, variant: Option<Name>) -> Result<Self> {
        variant.iter().try_for_each(|name| require_variant(name, self.manifest.variants.keys()))?;
        Ok(Self { variant, ..self })
    }

    /// What the chosen variant asks for.
    pub fn chosen_manifest(&self) -> &ManifestFile {
        self.variant
            .as_ref()
            .and_then(|name| self.manifest.variants.get(name))
            .unwrap_or(&self.manifest)
    }

    pub fn manifest_text(&self) -> &str {
        self.translation.as_ref().map_or(&self.text, |translation| &translation.text)
    }

    /// Nothing yet, but the recipes in `pkgs/` of `folder`.
    pub fn empty(folder: &Path) -> Result<Self> {
        Self::new(String::new(), LockFile::default(), Catalog::for_project(folder)?)
    }

    /// What a new project or profile starts from.
    pub fn blank(name: &str) -> Result<Self> {
        Self::new(Editor::blank(name)?.text(), LockFile::default(), Catalog::default())
    }

    pub fn from_catalog(name: &str) -> Result<Self> {
        let shipped = catalog::profile(name)?;
        Self::from_texts(shipped.manifest.into(), shipped.lock, Catalog::default())
    }

    /// What `profile:NAME` means: the catalog's profile, or else an installed one.
    pub fn of_profile(store: &Store, name: &ProfileName) -> Result<Self> {
        match catalog::profile(name) {
            Err(_) if store.current_generation(name)?.is_some() => {
                Self::of_generation(&Profile::current(store, name)?)
            }
            Err(_) if let Some(shared) = Profile::shared(store, name)? => {
                Self::of_generation(&shared)
            }
            _ => Self::from_catalog(name),
        }
    }

    /// As it was when the generation was made, whatever has happened to a project's files since.
    pub fn of_generation(profile: &Profile) -> Result<Self> {
        Self::of_origins(profile.origins()?)
    }

    pub(super) fn of_origins(
        Origins { manifest, lock, recipes, whole, .. }: Origins,
    ) -> Result<Self> {
        Ok(Self { whole, ..Self::from_texts(manifest, &lock, serde_json::from_str(&recipes)?)? })
    }

    pub fn from_texts(text: String, lock: &str, catalog: Catalog) -> Result<Self> {
        Self::new(text, LockFile::parse(lock)?, catalog)
    }

    pub(super) fn new(text: String, lock: LockFile, catalog: Catalog) -> Result<Self> {
        let manifest = ManifestFile::parse(&text)?;
        let (translation, path, variant, whole) = Default::default();
        Ok(Self {
            text,
            translation,
            manifest,
            lock,
            lock_state: LockState::Unsaved,
            catalog,
            path,
            variant,
            whole,
        })
    }

    /// An editor of the chosen variant.
    pub fn editor(&self) -> Result<Editor> {
        Editor::open_at(&self.text, self.translation.is_some(), self.variant.as_deref())
    }

    /// Changes the manifest, in memory.
    pub fn edit(&mut self, change: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
        let mut editor = self.editor()?;
        change(&mut editor)?;
        let pyproject = self.path.as_deref().filter(|_| self.translation.is_some());
        Written { text: self.text, translation: self.translation, manifest: self.manifest } =
            Written::parse(editor.text(), pyproject)?;
        Ok(())
    }

    /// Writes a new project's manifest, and its lock if it has one.
    pub fn create(mut self, path: &Path) -> Result<()> {
        if !is_absent(path) {
            return Err(anyhow!("{} exists already", path.display())
                .hint("add to it with `mlpkg install`, or name a new file with `-f`"));
        }
        self.path = Some(path.into());
        if !self.lock.pins.closures.is_empty() {
            self.save_lock()?;
        }
        write_atomically(path, self.text.as_bytes())
    }

    /// Writes a project's lock, and returns its path if that changed it.
    pub fn save_lock(&self) -> Result<Option<PathBuf>> {
        let Some(path) = self.path.as_deref().map(lock_path) else { return Ok(None) };
        if self.lock_state == LockState::Saved {
            return Ok(None);
        }
        let old = read_lock(&path).ok().filter(|(_, state)| *state == LockState::Saved);
        if old.as_ref().is_some_and(|(old, _)| *old == self.lock) {
            return Ok(None);
        }
        write_atomically(&path, self.lock.to_toml()?.as_bytes())?;
        if old.is_some_and(|(old, _)| old.format != self.lock.format) {
            report::say("The lock now has format 2, which an older mlpkg cannot read");
        }
        Ok(Some(path))
    }
}

pub(super) fn lock_path(manifest: &Path) -> PathBuf {
    match manifest.extension() {
        Some(extension) if extension == "toml" => manifest.with_extension("lock"),
        _ => manifest.with_added_extension("lock"),
    }
}

fn read_lock(path: &Path) -> Result<(LockFile, LockState)> {
    if if_present(fs_err::metadata(path))?.is_none() {
        return Ok((LockFile::default(), LockState::Unsaved));
    }
    let (text, error) = match text::read(path) {
        Ok(text) => match LockFile::parse(&text) {
            Ok(lock) => return Ok((lock, LockState::Saved)),
            Err(error) => (text, error),
        },
        // A cut may fall inside a character.
        Err(error) => match text_before_last_character(path) {
            Some(text) => (text, anyhow!("it is cut short")),
            None => return Err(error),
        },
    };
    match LockFile::salvage(&text) {
        Some(lock) => Ok((lock, LockState::Damaged(format!("{error:#}")))),
        None => Err(error
            .context(format!("cannot read {}", path.display()))
            .hint("restore it, or delete it to resolve everything afresh")),
    }
}

/// The file's text, if all that is wrong with it is half a character at its end.
fn text_before_last_character(path: &Path) -> Option<String> {
    let bytes = fs_err::read(path).ok()?;
    let error = str::from_utf8(&bytes).err().filter(|error| error.error_len().is_none())?;
    Some(String::from_utf8_lossy(&bytes[..error.valid_up_to()]).into())
}
