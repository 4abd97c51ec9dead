//! The definition that a new project or profile starts from.

use std::path::Path;

use anyhow::{Result, anyhow};

use super::{Definition, Editor, Profile};
use crate::catalog::{self, Catalog};
use crate::error::Hint;
use crate::lock::Lock;
use crate::manifest::Manifest;
use crate::names::name::ProfileName;
use crate::os::disk::{is_absent, write_atomically};
use crate::store::Store;

impl Definition {
    pub fn blank(name: &str) -> Result<Self> {
        let (text, lock) = (Editor::blank(name)?.text(), Lock::default().to_toml()?);
        Self::from_texts(text, &lock, Catalog::default())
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

    /// Changes the manifest, in memory.
    pub fn edit(&mut self, change: impl FnOnce(&mut Editor) -> Result<()>) -> Result<()> {
        let mut editor = Editor::open(&self.text)?;
        change(&mut editor)?;
        self.manifest = Manifest::parse(&editor.text())?;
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
        if self.lock != Lock::default() {
            self.save_lock()?;
        }
        write_atomically(path, self.text.as_bytes())
    }
}
