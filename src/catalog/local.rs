//! Reads what a project keeps beside its manifest: recipes, patches, and local PyPI projects.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::editable::Editable;
use super::lookup::Catalog;
use crate::archive::{Ignoring, folder};
use crate::lock::{Patch, Pin};
use crate::manifest::{Manifest, ManifestFile};
use crate::names::digest::Sha256;
use crate::os::disk::is_absent;
use crate::recipes::source_recipe::SourceRecipe;
use crate::text;

impl Catalog {
    /// With the recipes in `pkgs/` or `pkgs/recipes/` of `project`.
    pub fn for_project(project: &Path) -> Result<Self> {
        let mut catalog = Self { project: project.into(), ..Self::default() };
        let folders = ["pkgs", "pkgs/recipes"].map(|folder| project.join(folder));
        for folder in folders.into_iter().filter(|folder| !is_absent(folder) && !folder.is_file()) {
            for entry in fs_err::read_dir(folder)? {
                let path = entry?.path();
                if path.extension().is_some_and(|extension| extension == "toml") {
                    let file_name =
                        path.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
                    catalog.add_recipe(&path, file_name)?;
                }
            }
        }
        Ok(catalog)
    }

    /// Takes in the source recipe at `path`, which then hides every other of its name and version.
    pub fn prefer_recipe(&mut self, path: &Path) -> Result<SourceRecipe> {
        let recipe = SourceRecipe::parse(&text::read(path)?)
            .with_context(|| format!("cannot read {}", path.display()))?;
        self.own.retain(|_, text| {
            !SourceRecipe::parse(text).is_ok_and(|other| other.label() == recipe.label())
        });
        self.patches.retain(|patch, _| !recipe.build.patches.contains(patch));
        self.add_recipe(path, format!("{}.toml", recipe.label()))?;
        Ok(recipe)
    }

    /// A broken recipe, or one that lacks a patch, is an error only for those who use it.
    fn add_recipe(&mut self, path: &Path, file_name: String) -> Result<()> {
        let text = text::read(path)?;
        for patch in SourceRecipe::parse(&text).iter().flat_map(|recipe| &recipe.build.patches) {
            let Ok(found) = read_patch(&path.with_file_name(&**patch)) else { continue };
            let earlier = self.patches.insert(patch.clone(), found.clone());
            ensure!(
                earlier.is_none_or(|earlier| earlier == found),
                "two recipes have different patches called {patch}; rename one"
            );
        }
        // Generations keep even a recipe that is refused for the login in it.
        let is_broken =
            SourceRecipe::describes_a_build(&text) && SourceRecipe::parse(&text).is_err();
        self.own.insert(file_name, if is_broken { crate::secret::hide(&text) } else { text });
        Ok(())
    }

    /// Reads the patches that `manifest` names, and hashes its local projects. What has gone since a
    /// generation was made is remembered, because the store may still have what was made from it.
    pub fn read_local(&mut self, manifest: &Manifest) -> Result<()> {
        self.read_projects(&manifest.clone().into(), Ignoring::OwnFiles)
    }

    /// Like [`Self::read_local`], for every variant and with editable projects.
    pub(crate) fn read_projects(
        &mut self,
        manifest: &ManifestFile,
        ignoring: Ignoring,
    ) -> Result<()> {
        let mut read = BTreeSet::new();
        for (_, variant) in manifest.with_variants() {
            self.read_patches(variant)?;
            for (name, path) in variant.local_projects() {
                let is_editable = variant.is_editable(name);
                if read.insert((path, is_editable)) {
                    self.read_project(path, is_editable, ignoring)
                        .with_context(|| format!("cannot read the project `{name}`"))?;
                }
            }
        }
        Ok(())
    }

    fn read_project(&mut self, path: &str, is_editable: bool, ignoring: Ignoring) -> Result<()> {
        let place = self.place_of(path);
        if is_editable {
            self.editables.insert(path.into(), Editable::read(&place)?);
        } else if !is_absent(&place) || !self.local.contains_key(path) {
            self.local.insert(path.into(), pin(&place, ignoring)?);
        }
        Ok(())
    }

    fn read_patches(&mut self, manifest: &Manifest) -> Result<()> {
        for (name, project) in &manifest.pypi {
            for patch in &project.settings.build.patches {
                let mut recipes =
                    self.own.values().filter_map(|text| SourceRecipe::parse(text).ok());
                let is_taken = recipes.any(|recipe| recipe.build.patches.contains(patch));
                ensure!(
                    !is_taken,
                    "`{name}` and a recipe both have a patch called {patch}; rename one"
                );
                let place = self.project.join(patch);
                if !is_absent(&place) || !self.patches.contains_key(patch) {
                    self.patches.insert(patch.clone(), read_patch(&place)?);
                }
            }
        }
        Ok(())
    }

    /// The folder that the manifest's paths are relative to.
    pub(crate) fn folder(&self) -> &Path {
        &self.project
    }

    /// Where a manifest's `path` leads.
    pub fn place_of(&self, path: &str) -> PathBuf {
        self.project.join(path)
    }

    pub fn local(&self, path: &str) -> Result<&Pin> {
        self.local.get(path).with_context(|| format!("{path} has not been read"))
    }

    /// What a lock pins of a local project. Of an editable one, that is only its metadata.
    pub(crate) fn local_pin(&self, path: &str, is_editable: bool) -> Result<Pin> {
        match self.editables.get(path).filter(|_| is_editable) {
            Some(editable) => Ok(Pin::Folder { blake3: editable.metadata }),
            None => self.local(path).cloned(),
        }
    }
}

fn read_patch(path: &Path) -> Result<Patch> {
    let text = String::from_utf8(fs_err::read(path)?);
    Ok(text.map_or_else(|error| Patch::Bytes(error.into_bytes()), Patch::Text))
}

fn pin(place: &Path, ignoring: Ignoring) -> Result<Pin> {
    if place.is_dir() {
        return Ok(Pin::Folder { blake3: folder::hash_ignoring(place, ignoring)? });
    }
    Ok(Pin::File {
        file: place.file_name().unwrap_or_default().to_string_lossy().into(),
        sha256: Sha256::of_file(place)?,
    })
}
