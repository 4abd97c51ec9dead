//! Tells whether a project's files still say what they said when a generation was made.
//!
//! Only what they mean counts, since an install does nothing for a comment or a blank line.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::blueprint::{Blueprint, lock_path};
use super::chosen::hash_of_lines;
use super::installed::Profile;
use super::record::{LOCK, MANIFEST, RECIPES};
use super::written::Written;
use crate::catalog::Catalog;
use crate::lock::LockFile;
use crate::manifest::flatten;
use crate::names::digest::Blake3;
use crate::names::name::Name;
use crate::text::mistake::parse_toml;
use crate::{report, text};

impl Blueprint {
    /// The manifest without its comments and layout.
    pub(super) fn manifest_keys(&self) -> Result<toml::Table> {
        installed_keys(&self.text, None)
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
            && !self.is_of_job()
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
        let whole = self.whole().ok()?;
        let variant = whole.as_ref().and_then(|whole| whole.variant.as_ref());
        // Every `run` asks, so a file is parsed only if its lines differ.
        let if_edited = |file: &Path, copy: &str, hash: Option<Blake3>| {
            let installed = fs_err::read_to_string(self.root.join(copy)).unwrap_or_default();
            let is_edited = |text: &String| match hash {
                Some(hash) => hash_of_lines(text) != hash,
                None => text.lines().ne(installed.lines()),
            };
            Some((text::read(file).ok().filter(is_edited)?, installed))
        };
        if let Some((_, installed)) =
            if_edited(manifest, MANIFEST, whole.as_ref().map(|whole| whole.manifest))
        {
            let now = Written::read(manifest).and_then(|Written { text, translation, .. }| {
                installed_keys(&translation.map_or(text, |translation| translation.text), variant)
            });
            if now.ok() != installed_keys(&installed, None).ok() {
                return Some(manifest.into());
            }
        }
        let lock = lock_path(manifest);
        let (text, installed) = if_edited(&lock, LOCK, whole.as_ref().map(|whole| whole.lock))?;
        let is_same = LockFile::parse(&text)
            .ok()
            .zip(LockFile::parse(&installed).ok())
            .is_some_and(|(now, then)| {
                let pins = now.pins.of_variant(variant);
                if pins == now.pins { now == then } else { pins == then.pins }
            });
        (!is_same).then_some(lock)
    }
}

/// The keys of `variant` that an install is about. Tasks are read from the project's file.
fn installed_keys(manifest: &str, variant: Option<&Name>) -> Result<toml::Table> {
    let mut keys = flatten(&parse_toml(manifest)?, variant)?;
    keys.remove("tasks");
    Ok(keys)
}
