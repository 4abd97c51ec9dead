//! A manifest as the user wrote it, which may be a pyproject.toml.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::import::Translation;
use crate::manifest::{self, IN_PYPROJECT, ManifestFile, PYPROJECT};
use crate::os::disk::is_absent;
use crate::text::{self, mistake::parse_toml};

pub(super) struct Written {
    pub text: String,
    pub translation: Option<Translation>,
    pub manifest: ManifestFile,
}

impl Written {
    pub fn read(path: &Path) -> Result<Self> {
        let text = text::read(path)?;
        // An mlpkg manifest may have any name.
        let is_pythons = || {
            let keys = parse_toml::<toml::Table>(&text);
            keys.ok().is_none_or(|keys| {
                ["project", "tool", "build-system", "dependency-groups"]
                    .iter()
                    .any(|key| keys.contains_key(*key))
            })
        };
        let pyproject = (path.ends_with(PYPROJECT) && is_pythons()).then_some(path);
        Self::parse(text, pyproject).with_context(|| format!("cannot read {}", path.display()))
    }

    /// `pyproject` is the file's path, if `text` is in the form of a pyproject.toml.
    pub fn parse(text: String, pyproject: Option<&Path>) -> Result<Self> {
        let translation = pyproject.map(|path| Translation::of(path, &text)).transpose()?;
        let manifest = match &translation {
            Some(translation) => ManifestFile::parse_translated(&translation.text, &text)?,
            None => ManifestFile::parse(&text)?,
        };
        Ok(Self { text, translation, manifest })
    }
}

/// The folder's mlpkg.toml, or else its pyproject.toml if that has `[tool.mlpkg]`.
pub(crate) fn manifest_in(folder: &Path) -> Option<PathBuf> {
    let own = folder.join(manifest::FILE_NAME);
    if !is_absent(&own) && !own.is_dir() {
        return Some(own);
    }
    let pyproject = folder.join(PYPROJECT);
    let text = text::read(&pyproject).ok().filter(|text| text.contains("mlpkg"))?;
    let is_manifest = match parse_toml(&text) {
        Ok(keys) => {
            IN_PYPROJECT.iter().try_fold(&keys, |table: &toml::Value, key| table.get(key)).is_some()
        }
        // Its mistake must be shown, rather than another profile be used.
        Err(_) => text.contains(&IN_PYPROJECT.join(".")),
    };
    is_manifest.then_some(pyproject)
}
