//! A manifest with its lock and its own recipes: all that defines a profile.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::installed::Profile;
use super::record::{LOCK, MANIFEST, RECIPES};
use crate::catalog::{self, Catalog};
use crate::error::Hint;
use crate::lock::LockFile;
use crate::manifest::{Editor, ManifestFile};
use crate::names::name::ProfileName;
use crate::os::disk::{if_present, is_absent, write_atomically};
use crate::store::Store;
use crate::{report, text};

pub(crate) struct Blueprint {
    pub text: String,
    pub manifest: ManifestFile,
    pub lock: LockFile,
    pub lock_state: LockState,
    pub catalog: Catalog,
    /// The manifest's file. Without one, the blueprint lives only in the profile's generations.
    pub path: Option<PathBuf>,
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
        let text = text::read(path)?;
        let manifest = ManifestFile::parse(&text)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let (lock, lock_state) = read_lock(&lock_path(path))?;
        let mut catalog = Catalog::for_project(path.parent().unwrap_or(path))?;
        catalog.read_local(&manifest)?;
        Ok(Self { text, manifest, lock, lock_state, catalog, path: Some(path.into()) })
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
            _ => Self::from_catalog(name),
        }
    }

    /// As it was when the generation was made, whatever has happened to a project's files since.
    pub fn of_generation(profile: &Profile) -> Result<Self> {
        let read = |file| fs_err::read_to_string(profile.root.join(file));
        let catalog = serde_json::from_str(&read(RECIPES)?)?;
        Self::from_texts(read(MANIFEST)?, &read(LOCK)?, catalog)
    }

    pub fn from_texts(text: String, lock: &str, catalog: Catalog) -> Result<Self> {
        Self::new(text, LockFile::parse(lock)?, catalog)
    }

    fn new(text: String, lock: LockFile, catalog: Catalog) -> Result<Self> {
        let manifest = ManifestFile::parse(&text)?;
        Ok(Self { text, manifest, lock, lock_state: LockState::Unsaved, catalog, path: None })
    }

    /// Changes the manifest, in memory.
    pub fn edit(&mut self, change: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
        let mut editor = Editor::open(&self.text)?;
        change(&mut editor)?;
        self.manifest = ManifestFile::parse(&editor.text())?;
        self.text = editor.text();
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
