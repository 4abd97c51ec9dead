//! What an outline is made from, which it keeps for the builds that only solving reveals.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use uv_normalize::PackageName;

use super::lookup::Catalog;
use crate::error::Hint;
use crate::manifest::project::{Location, Project, Settings};
use crate::manifest::{Manifest, ManifestFile};
use crate::names::digest::short_hash;
use crate::names::platform::{MajorMinor, Platform};

#[derive(Clone)]
pub(super) struct Scope {
    pub manifest: Arc<ManifestFile>,
    pub catalog: Arc<Catalog>,
    pub platform: Platform,
    /// The builds that this outline is nested in, outermost first.
    within: Vec<String>,
}

impl Scope {
    pub fn new(manifest: &ManifestFile, catalog: &Catalog, platform: Platform) -> Result<Self> {
        let mut manifest = manifest.clone();
        if manifest.target.cuda.is_none() {
            manifest.target.cuda = cuda_of_packages(&manifest, catalog, platform)?;
        }
        let catalog = catalog.clone().into();
        Ok(Self { manifest: manifest.into(), catalog, platform, within: Vec::new() })
    }

    /// The scope of the build called `label`.
    pub fn nested(&self, label: &str) -> Result<Self> {
        let mut nested = self.clone();
        nested.within.push(label.into());
        ensure!(
            !self.within.iter().any(|outer| outer == label),
            "{label} needs itself: {}",
            nested.within.join(" > ")
        );
        Ok(nested)
    }

    pub fn is_of_build(&self) -> bool {
        !self.within.is_empty()
    }

    pub fn all_settings(&self) -> BTreeMap<PackageName, Settings> {
        let says_more = |project: &Project| {
            project.platforms.includes(self.platform) && project.settings != Settings::default()
        };
        let projects = self.manifest.pypi.iter().filter(|(_, project)| says_more(project));
        projects.map(|(name, project)| (name.clone(), project.settings.clone())).collect()
    }

    /// A hash of all that bears on PyPI and that a lock cannot hold as it is.
    pub fn pypi_settings(&self) -> Result<Option<String>> {
        let Manifest { indexes, constraints, .. } = &self.manifest.tables;
        let settings = self.all_settings();
        if indexes.is_empty() && constraints.is_empty() && settings.is_empty() {
            return Ok(None);
        }
        let mut contents = Vec::new();
        let mut patches = Vec::new();
        for Settings { location, build, .. } in settings.values() {
            if let Some(Location::Path(path)) = location {
                contents.push(self.catalog.local(path)?);
            }
            for patch in &build.patches {
                patches.push(self.catalog.patch(patch)?);
            }
        }
        Ok(Some(short_hash(&(indexes, self.manifest.constraints(), &settings, contents, patches))))
    }
}

/// With no CUDA in the target, the solver would quietly pick every framework's CPU build.
fn cuda_of_packages(
    manifest: &ManifestFile,
    catalog: &Catalog,
    platform: Platform,
) -> Result<Option<MajorMinor>> {
    for (name, package) in &manifest.packages {
        if package.platforms.includes(platform)
            && catalog.recipe(name)?.is_some_and(|recipe| recipe.is_cuda)
        {
            let version = package.version.first_version();
            return version
                .and_then(|version| version.to_string().parse().ok())
                .with_context(|| format!("cannot tell which `{name}` your machines can run"))
                .hint("give it a version, or set `cuda` under [target] to what `nvidia-smi` prints")
                .map(Some);
        }
    }
    Ok(None)
}
