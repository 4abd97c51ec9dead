//! Lists every file that installing a lock could download, with its place in a mirror.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use url::Url;
use uv_normalize::PackageName;

use super::{CONDA, PYPI, SOURCES};
use crate::catalog::{ClosureOutline, Outline};
use crate::lock::{Closure, CondaPackage, Lock, Pin};
use crate::manifest::project::Location;
use crate::names::digest::Sha256;
use crate::names::relpath::RelPath;
use crate::profile::Definition;
use crate::realise::Seed;
use crate::recipes::source_recipe::Origin;
use crate::report;

#[derive(Default)]
pub struct Needs {
    pub files: BTreeMap<RelPath, File>,
    /// By name, even those that no package comes from.
    pub channels: BTreeSet<String>,
    pub from_git: BTreeSet<String>,
}

#[derive(Clone)]
pub enum File {
    Conda(ClosureRef, CondaPackage),
    Project(Project),
    Tarball(Tarball),
}

/// A wheel or an sdist.
#[derive(Clone)]
pub struct Project {
    pub closure: ClosureRef,
    pub name: PackageName,
    pub file: String,
    pub sha256: Sha256,
}

#[derive(Clone)]
pub struct Tarball {
    pub recipe: String,
    pub urls: Vec<Url>,
    pub sha256: Sha256,
}

/// The closure that a file is for, which knows its channels and indexes.
#[derive(Clone)]
pub struct ClosureRef {
    outline: Arc<Outline>,
    position: usize,
}

impl std::ops::Deref for ClosureRef {
    type Target = ClosureOutline;

    fn deref(&self) -> &ClosureOutline {
        &self.outline.closures[self.position]
    }
}

impl File {
    pub fn sha256(&self) -> Sha256 {
        match self {
            Self::Conda(_, package) => package.sha256,
            Self::Project(project) => project.sha256,
            Self::Tarball(tarball) => tarball.sha256,
        }
    }
}

impl Needs {
    pub fn of(definition: &Definition, with_seed: bool) -> Result<Self> {
        let mut needs = Self::default();
        for platform in definition.manifest.platforms()? {
            needs.add_outline(&definition.outline(platform)?.into(), &definition.lock)?;
            let builds = |it: &Closure| {
                it.platform == platform && !(it.sources.is_empty() && it.sdists.is_empty())
            };
            if with_seed || definition.lock.closures.iter().any(builds) {
                let seed = Seed::load(platform)?;
                match seed.closure().map(drop) {
                    Ok(()) => needs.add_outline(&seed.outline.into(), &seed.lock)?,
                    Err(error) => report::warn(format_args!("{error}, so it is not saved")),
                }
            }
        }
        Ok(needs)
    }

    fn add_outline(&mut self, outline: &Arc<Outline>, lock: &Lock) -> Result<()> {
        for position in 0..outline.closures.len() {
            let owner = ClosureRef { outline: Arc::clone(outline), position };
            self.add_closure(&owner, owner.locked_in(lock)?)?;
        }
        Ok(())
    }

    fn add_closure(&mut self, owner: &ClosureRef, closure: &Closure) -> Result<()> {
        self.channels.extend(closure.request.channels.iter().cloned());
        for package in &closure.conda {
            let CondaPackage { channel, subdir, file, sha256, .. } = package;
            let needed = File::Conda(owner.clone(), package.clone());
            if owner.has_address_for_channel(package) {
                self.add(SOURCES, &sha256.to_string(), needed)?;
            } else {
                self.add(&format!("{CONDA}/{channel}/{subdir}"), file, needed)?;
            }
        }
        for wheel in &closure.wheels {
            self.add_project(owner, &wheel.name, &wheel.file, wheel.sha256)?;
        }
        for sdist in &closure.sdists {
            match &sdist.pin {
                Pin::File { file, sha256 } => {
                    self.add_project(owner, &sdist.name, file, *sha256)?
                }
                Pin::Commit { .. } => drop(self.from_git.insert(sdist.name.to_string())),
                Pin::Folder { .. } => {}
            }
            let build = owner.sdist_build(&sdist.name, &sdist.metadata)?;
            self.add_outline(&build.into(), &sdist.build)?;
        }
        for (source, pinned) in owner.sources.iter().zip(&closure.sources) {
            let recipe = source.recipe.label();
            for origin in source.recipe.sources.iter().map(|it| &it.origin) {
                let Origin::File { urls, sha256, .. } = origin else {
                    self.from_git.insert(recipe.clone());
                    continue;
                };
                let needed =
                    Tarball { recipe: recipe.clone(), urls: urls.clone(), sha256: *sha256 };
                self.add(SOURCES, &sha256.to_string(), File::Tarball(needed))?;
            }
            self.add_outline(&source.build, &pinned.build)?;
        }
        Ok(())
    }

    fn add_project(
        &mut self,
        owner: &ClosureRef,
        name: &PackageName,
        file: &str,
        sha256: Sha256,
    ) -> Result<()> {
        let project =
            Project { closure: owner.clone(), name: name.clone(), file: file.into(), sha256 };
        match owner.settings(name).location {
            // It travels with the manifest.
            Some(Location::Path(_)) => Ok(()),
            _ if owner.has_address_for_project(name) => {
                self.add(SOURCES, &sha256.to_string(), File::Project(project))
            }
            _ => self.add(&format!("{PYPI}/{name}"), file, File::Project(project)),
        }
    }

    fn add(&mut self, folder: &str, name: &str, file: File) -> Result<()> {
        let path = RelPath::new(format!("{folder}/{name}"))?;
        ensure!(path.file_name() == name, "the lock has {name:?} for a file's name");
        let sha256 = file.sha256();
        let first = self.files.entry(path).or_insert(file);
        ensure!(first.sha256() == sha256, "the lock has two different files called {name}");
        Ok(())
    }
}
