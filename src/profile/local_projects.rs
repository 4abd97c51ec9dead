//! Tells whether the folders that a generation's projects came from are still as it needs them.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::installed::Profile;
use super::record::{MANIFEST, RECIPES};
use crate::archive::{Ignoring, folder};
use crate::catalog::Catalog;
use crate::error::Hint;
use crate::lock::Pin;
use crate::manifest::ManifestFile;
use crate::report;

/// A folder is hashed before it is built, so an edit from this long before the generation may be news.
const BUILD_SECONDS: i64 = 10;

impl Profile {
    /// Fails if an editable project is gone, and warns if a folder has changed since it was copied.
    pub(crate) fn check_local_projects(&self) -> Result<()> {
        let read = |file| fs_err::read_to_string(self.root.join(file));
        let text = read(MANIFEST)?;
        if !text.contains("path") {
            return Ok(());
        }
        let manifest = ManifestFile::parse(&text)?;
        let catalog: Catalog = serde_json::from_str(&read(RECIPES)?)?;
        let projects = manifest.local_projects();
        for (name, path) in projects
            .filter(|(name, _)| manifest.pypi[*name].platforms.includes(self.record.platform))
        {
            let folder = catalog.place_of(path);
            if manifest.is_editable(name) && !folder.is_dir() {
                return Err(anyhow!(
                    "the folder of the editable project `{name}` is gone: {}",
                    folder.display()
                )
                .hint(format!(
                    "put it back, or correct its `path`, or run `mlpkg remove pypi:{name}`"
                )));
            }
            if let Ok(&Pin::Folder { blake3 }) = catalog.local(path)
                && !manifest.is_editable(name)
                && is_touched_since(&folder, self.generation.created.as_second() - BUILD_SECONDS)
                && matches!(folder::rule_giving(&folder, blake3), Ok(None))
            {
                report::warn(format_args!(
                    "{} has changed since `{name}` was copied from it; run `mlpkg install`, or give it `editable = true`",
                    folder.display()
                ));
            }
        }
        Ok(())
    }
}

/// Every `run` asks, so the files are read only if their times say that they may have changed.
fn is_touched_since(folder: &Path, second: i64) -> bool {
    let mut entries = Ignoring::AsGit.walk(folder).flatten();
    entries.any(|entry| entry.metadata().is_ok_and(|metadata| metadata.ctime() >= second))
}
