//! What an outline is made from, which it keeps for the builds that only solving reveals.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use uv_normalize::PackageName;

use super::lookup::Catalog;
use crate::error::Hint;
use crate::lock::{SolverRules, channel_name};
use crate::manifest::PypiChoices;
use crate::manifest::project::{Location, Project, ProjectSettings};
use crate::manifest::{Manifest, ManifestFile};
use crate::names::closure_id::ClosureId;
use crate::names::digest::short_hash;
use crate::names::platform::{MajorMinor, Platform};
use crate::recipes::recipe::Recipe;

#[derive(Clone)]
pub(super) struct Scope {
    pub manifest: Arc<ManifestFile>,
    pub catalog: Arc<Catalog>,
    pub platform: Platform,
    /// The `target.cuda` that is written, where `manifest` may have one that its packages imply.
    pub drivers_cuda: Option<MajorMinor>,
    /// The builds that this outline is nested in, outermost first.
    within: Vec<String>,
}

impl Scope {
    pub fn new(manifest: &ManifestFile, catalog: &Catalog, platform: Platform) -> Result<Self> {
        if let Some(cpu) = manifest.choices.conda.cpu {
            let is_used = manifest.platforms()?.into_iter().any(|platform| cpu.is_of(platform));
            ensure!(
                is_used,
                "`cpu` under [target] is {cpu}, which none of the manifest's platforms has"
            );
        }
        let drivers_cuda = manifest.target.cuda;
        let mut manifest = manifest.clone();
        if manifest.target.cuda.is_none() {
            manifest.target.cuda = cuda_of_packages(&manifest, catalog, platform)?;
        }
        let catalog = catalog.clone().into();
        Ok(Self { manifest: manifest.into(), catalog, platform, drivers_cuda, within: Vec::new() })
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

    /// The scope of a tool that is a PyPI project.
    pub fn of_tool_project(&self) -> Self {
        Self { manifest: self.manifest.for_tools().into(), ..self.clone() }
    }

    pub fn is_of_build(&self) -> bool {
        !self.within.is_empty()
    }

    /// The recipe that `name` has in `closure`. The manifest may mean conda's package of that name.
    pub fn recipe_in(&self, closure: &ClosureId, name: &str) -> Result<Option<Recipe>> {
        let is_of_manifest = *closure == ClosureId::Main && !self.is_of_build();
        let is_plain = is_of_manifest && self.manifest.choices.conda.plain.contains(name);
        Ok(self.catalog.recipe(name)?.filter(|recipe| !is_plain || recipe.only_describes()))
    }

    /// What binds a package to a channel holds in a profile's main closure, and in those of builds.
    pub fn rules_of(&self, closure: &ClosureId) -> SolverRules {
        let choices = &self.manifest.choices.conda;
        let bound = choices.channels.iter().filter(|_| *closure == ClosureId::Main);
        SolverRules {
            channel_priority: choices.priority,
            cpu: choices.cpu.filter(|cpu| cpu.is_of(self.platform)),
            channels: bound.map(|(name, channel)| (name.clone(), channel_name(channel))).collect(),
        }
    }

    pub fn all_settings(&self) -> BTreeMap<PackageName, ProjectSettings> {
        let says_more = |project: &Project| {
            project.platforms.includes(self.platform)
                && project.settings != ProjectSettings::default()
        };
        let projects = self.manifest.pypi.iter().filter(|(_, project)| says_more(project));
        projects.map(|(name, project)| (name.clone(), project.settings.clone())).collect()
    }

    /// A hash of all that bears on PyPI and that a lock cannot hold as it is.
    pub fn pypi_settings(&self) -> Result<Option<String>> {
        let hash = self.hash_of_projects()?;
        let choices = &self.manifest.choices.pypi;
        // A manifest without the later keys keeps the hash that it had in the first release.
        Ok(if *choices == PypiChoices::default() {
            hash
        } else {
            Some(short_hash(&(hash, choices)))
        })
    }

    fn hash_of_projects(&self) -> Result<Option<String>> {
        let Manifest { indexes, constraints, .. } = &self.manifest.tables;
        let settings = self.all_settings();
        if indexes.is_empty() && constraints.is_empty() && settings.is_empty() {
            return Ok(None);
        }
        let mut contents = Vec::new();
        let mut patches = Vec::new();
        for (name, ProjectSettings { location, build, .. }) in &settings {
            if let Some(Location::Path(path)) = location {
                contents.push(self.catalog.local_pin(path, self.manifest.is_editable(name))?);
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
            if version.is_none() && manifest.choices.conda.plain.contains(name) {
                continue;
            }
            return version
                .and_then(|version| version.to_string().parse().ok())
                .with_context(|| format!("cannot tell which `{name}` your machines can run"))
                .hint("give it a version, or set `cuda` under [target] to what `nvidia-smi` prints")
                .map(Some);
        }
    }
    Ok(None)
}
