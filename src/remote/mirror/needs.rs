//! Lists every file that installing a lock could download, with its place in a mirror.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use url::Url;

use crate::build::missing_seed;
use crate::catalog::Catalog;
use crate::lock::{CondaPackage, channel_name};
use crate::names::digest::Sha256;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::plan::{
    BuildPlan, ClosurePlan, CondaFile, Method, Place, Product, PypiFile, SourcePlan,
};
use crate::profile::Blueprint;
use crate::report;

pub(super) const CONDA: &str = "conda";
pub(super) const PYPI: &str = "pypi/simple";
pub(super) const SOURCES: &str = "sources";

#[derive(Default)]
pub(super) struct Needs {
    pub files: BTreeMap<RelPath, File>,
    /// Their names, even of those that no package comes from.
    pub channels: BTreeSet<String>,
    pub from_git: BTreeSet<String>,
}

pub(super) enum File {
    Conda(Platform, CondaFile),
    Project(PypiFile),
    Tarball(Tarball),
}

pub(super) struct Tarball {
    pub recipe: String,
    pub urls: Vec<Url>,
    pub sha256: Sha256,
}

impl File {
    pub fn sha256(&self) -> Sha256 {
        match self {
            Self::Conda(_, conda) => conda.package.sha256,
            Self::Project(pypi) => pypi.sha256,
            Self::Tarball(tarball) => tarball.sha256,
        }
    }
}

impl Needs {
    /// `with_seed` adds the seed that an image takes its glibc from.
    pub fn of(blueprint: &Blueprint, with_seed: bool) -> Result<Self> {
        let mut needs = Self::default();
        for closure in &blueprint.lock.pins.closures {
            needs.channels.extend(closure.request.channels.iter().cloned());
        }
        for platform in blueprint.manifest.platforms()? {
            let plan = blueprint.plan(platform)?;
            let packages = plan.closures.iter().flat_map(|closure| &closure.packages);
            let of_builds =
                packages.filter_map(|package| Some(package.build()?.seed.clone())).next();
            let of_images =
                with_seed.then(|| Catalog::default().seed_plan(platform)).transpose()?;
            let seeds: Vec<_> = of_builds.into_iter().chain(of_images).collect();
            if seeds.iter().any(Option::is_none) {
                report::warn(format_args!("{}, so it is not saved", missing_seed(platform)));
            }
            for closure in plan.closures.iter().chain(seeds.iter().flatten()) {
                needs.add_closure(closure, platform)?;
            }
        }
        Ok(needs)
    }

    fn add_closure(&mut self, closure: &ClosurePlan, platform: Platform) -> Result<()> {
        for package in &closure.packages {
            match &package.method {
                Method::Conda(conda) | Method::Glibc(conda) => self.add_conda(conda, platform)?,
                Method::Wheel(wheel) => self.add_project(wheel)?,
                Method::Build(build) => self.add_build(&package.name, build)?,
            }
        }
        Ok(())
    }

    fn add_conda(&mut self, conda: &CondaFile, platform: Platform) -> Result<()> {
        let CondaPackage { channel, subdir, file, sha256, .. } = &conda.package;
        let needed = File::Conda(platform, conda.clone());
        self.channels.insert(channel_name(&conda.channel));
        if conda.has_own_address() {
            self.add(SOURCES, &sha256.to_string(), needed)
        } else {
            self.add(&format!("{CONDA}/{channel}/{subdir}"), file, needed)
        }
    }

    fn add_project(&mut self, pypi: &PypiFile) -> Result<()> {
        let needed = File::Project(pypi.clone());
        match &pypi.place {
            // It travels with the manifest.
            Place::Path(_) => Ok(()),
            place if place.is_own_address() => self.add(SOURCES, &pypi.sha256.to_string(), needed),
            _ => self.add(&format!("{PYPI}/{}", pypi.project), &pypi.file, needed),
        }
    }

    fn add_build(&mut self, package: &str, build: &BuildPlan) -> Result<()> {
        for (source, _) in &build.sources {
            match source {
                SourcePlan::Upstream { urls, sha256, .. } => {
                    let needed = Tarball {
                        recipe: build.label.clone(),
                        urls: urls.clone(),
                        sha256: *sha256,
                    };
                    self.add(SOURCES, &sha256.to_string(), File::Tarball(needed))?;
                }
                SourcePlan::Sdist(sdist) => self.add_project(sdist)?,
                SourcePlan::Commit { .. } | SourcePlan::ReferredCommit { .. } => {
                    let is_recipe = matches!(build.product, Product::Prefix(_));
                    self.from_git.insert(if is_recipe { &build.label } else { package }.into());
                }
                SourcePlan::Folder { .. } | SourcePlan::Editable { .. } => {}
            }
        }
        let mut closures = build.inputs.closures.iter();
        closures.try_for_each(|closure| self.add_closure(closure, build.inputs.platform))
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
