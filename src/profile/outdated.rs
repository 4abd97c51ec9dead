//! Which of a profile's packages have newer versions.

use std::path::Path;

use anyhow::Result;

use super::blueprint::Blueprint;
use super::installed::Profile;
use crate::catalog::Catalog;
use crate::fetch::Fetcher;
use crate::names::closure_id::ClosureId;
use crate::resolve::{Outdated, Upstream};

impl Profile {
    pub(crate) fn outdated(&self, fetcher: &Fetcher) -> Result<Vec<Outdated>> {
        let Blueprint { manifest, catalog, .. } = Blueprint::of_generation(self)?;
        // A project's recipes and folders of wheels may have grown since the install.
        let catalog = match self.record.manifest_path.as_deref().and_then(Path::parent) {
            Some(folder) if folder.is_dir() => Catalog::for_project(folder)?,
            _ => catalog,
        };
        let upstream = Upstream { fetcher, catalog: &catalog, manifest: &manifest };
        let mut outdated = Vec::new();
        for closure in self.pinned_closures()? {
            // mlpkg chooses the versions of these two, and the user cannot move them.
            if !matches!(closure.id()?, ClosureId::DriverStub | ClosureId::Glibc) {
                outdated.extend(upstream.outdated(&closure)?);
            }
        }
        Ok(outdated)
    }
}
