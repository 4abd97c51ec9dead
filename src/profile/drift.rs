//! Tells whether a project's files still say what they said when a generation was made.
//!
//! Only what they mean counts, since an install does nothing for a comment or a blank line.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::blueprint::{Blueprint, lock_path};
use super::installed::Profile;
use super::record::{LOCK, MANIFEST, RECIPES};
use crate::catalog::Catalog;
use crate::lock::LockFile;
use crate::text::mistake::parse_toml;
use crate::{report, text};

impl Blueprint {
    /// The manifest without its comments and layout.
    pub(super) fn manifest_keys(&self) -> Result<toml::Table> {
        parse_toml(&self.text)
    }

    /// Whether the recipes, patches and local projects of `other` would give the same lock.
    fn is_unchanged_by(&self, other: &Catalog) -> bool {
        let recorded = |catalog| self.recorded_with(catalog, &self.manifest.platforms().ok()?).ok();
        self.catalog == *other || recorded(&self.catalog) == recorded(other)
    }
}

impl Profile {
    /// Says what makes this generation differ from what its user may take it for.
    pub fn warn_of_surprises(&self) -> Result<()> {
        for package in &self.record.impure {
            report::warn(format_args!("{package} is impure: it was built without the sandbox"));
        }
        if let Some(path) = &self.record.manifest_path
            && let Ok(now) = Blueprint::from_file(path)
            && !Blueprint::of_generation(self)?.is_unchanged_by(&now.catalog)
        {
            report::warn(
                "a recipe, a patch or a local project has changed since the install; run `mlpkg install`",
            );
        }
        Ok(())
    }

    /// Whether `manifest` and the recipes beside it are, to the letter, this generation's.
    pub(crate) fn was_made_from_texts_at(&self, manifest: &Path) -> Result<bool> {
        let read = |copy| fs_err::read_to_string(self.root.join(copy));
        let then: Catalog = serde_json::from_str(&read(RECIPES)?)?;
        let now = Catalog::for_project(manifest.parent().unwrap_or(manifest))?;
        Ok(text::read(manifest)? == read(MANIFEST)? && now.own_recipes() == then.own_recipes())
    }

    /// The manifest or its lock, if it no longer says what is installed.
    pub(super) fn changed_file(&self, manifest: &Path) -> Option<PathBuf> {
        if self.differs(manifest, MANIFEST, parse_toml::<toml::Table>) {
            return Some(manifest.into());
        }
        Some(lock_path(manifest)).filter(|lock| self.differs(lock, LOCK, LockFile::parse))
    }

    /// Every `run` asks, so the files are parsed only if their lines differ.
    fn differs<T: PartialEq>(&self, file: &Path, copy: &str, parse: fn(&str) -> Result<T>) -> bool {
        let installed = fs_err::read_to_string(self.root.join(copy)).unwrap_or_default();
        text::read(file).is_ok_and(|text| {
            text.lines().ne(installed.lines()) && parse(&text).ok() != parse(&installed).ok()
        })
    }
}
