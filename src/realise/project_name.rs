//! Learns which project a git repository holds, since the two often have different names.

use std::path::Path;

use anyhow::{Context, Result};
use uv_normalize::PackageName;

use super::supplier::Supplier;
use crate::manifest::{Origin, Requirement, name_within};
use crate::plan::SourcePlan;
use crate::report;

impl Supplier<'_> {
    /// Replaces a name that was taken from a git URL by the one that the project gives itself.
    pub fn correct_name(&self, requirement: &mut Requirement) {
        let Origin::Git { url, rev, subdirectory } = &requirement.origin else { return };
        match self.name_at(url.as_str(), rev.as_deref(), subdirectory.as_deref()) {
            Ok(name) => requirement.name = name,
            Err(error) => report::warn(format_args!(
                "taking `{}` for the name of the project at {url}; if it has another, write \
                 `NAME @ git+{url}`\n  {error:#}",
                requirement.name
            )),
        }
    }

    fn name_at(&self, url: &str, rev: Option<&str>, folder: Option<&str>) -> Result<PackageName> {
        let commit = self.find_commit(Path::new(url), rev.unwrap_or("HEAD"))?;
        let (object, top) = self.source(&SourcePlan::Commit { repository: url.into(), commit })?;
        let tree = self.store.path(&object);
        name_within(&tree, &tree.join(top).join(folder.unwrap_or_default()))
            .context("only building it would tell its name")
    }
}
