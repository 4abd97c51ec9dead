//! Narrows a project to what one profile holds: one variant, as a manifest and a lock of its own.
//!
//! A generation keeps only that, so whatever reads it need know neither variants nor pyproject.toml.

use std::borrow::Cow;

use anyhow::Result;

use super::blueprint::Blueprint;
use super::record::Whole;
use crate::lock::LockFile;
use crate::manifest::flatten;
use crate::names::digest::Blake3;
use crate::text::mistake::parse_toml;

impl Blueprint {
    /// The blueprint of the chosen variant alone. Its part of the lock must be fresh.
    pub fn chosen(&self) -> Result<Cow<'_, Self>> {
        if !self.has_parts() {
            return Ok(Cow::Borrowed(self));
        }
        let variant = self.variant.as_ref();
        let text = toml::to_string(&flatten(&parse_toml(self.manifest_text())?, variant)?)?;
        let lock = LockFile { pins: self.lock.pins.of_variant(variant), ..self.lock.clone() };
        let mut chosen = Self::new(text, lock, self.catalog.clone())?;
        chosen.lock = chosen.recorded_with(&chosen.catalog, &chosen.manifest.platforms()?)?;
        chosen.path.clone_from(&self.path);
        chosen.whole = Some(Whole {
            variant: self.variant.clone(),
            manifest: hash_of_lines(&self.text),
            lock: hash_of_lines(&self.lock.to_toml()?),
        });
        Ok(Cow::Owned(chosen))
    }

    /// Whether [`Self::chosen`] is another blueprint than this one.
    pub fn has_parts(&self) -> bool {
        !self.manifest.variants.is_empty() || self.translation.is_some()
    }
}

pub(super) fn hash_of_lines(text: &str) -> Blake3 {
    Blake3::of(text.lines().collect::<Vec<_>>().join("\n"))
}
