//! The one context that did all of planning, fetching and building.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use url::Url;
use uv_normalize::PackageName;

use super::job::{Input, Job};
use super::lock::{Closure, Lock};
use crate::build::{BuildOptions, Builder, check_libraries};
use crate::catalog::{Catalog, ClosureOutline, Outline, Recorder};
use crate::fetch::{Download, Fetcher, ProjectFile};
use crate::lock::{CondaPackage, Pins};
use crate::manifest::Manifest;
use crate::names::digest::Sha256;
use crate::names::name::Commit;
use crate::names::object_name::ObjectName;
use crate::plan::commands::{self, Commands};
use crate::plan::derivation::Derivation;
use crate::plan::{ClosurePlan, CondaFile, Listers, Place, PypiFile, SourcePlan};
use crate::python::WheelName;
use crate::realise::{Member, Supplier, Tree, downloads, locate, offers, programs_in};
use crate::store::Store;
use crate::store::listing::{Listing, MergeSpec};

#[derive(Clone, Copy)]
pub struct Realiser<'a> {
    pub store: &'a Store,
    pub fetcher: &'a Fetcher,
    pub catalog: &'a Catalog,
    pub options: BuildOptions,
}

/// One package of a closure, and the derivation of its object.
pub struct Planned<'a> {
    pub name: &'a str,
    pub derivation: Derivation,
}

impl<'a> Realiser<'a> {
    pub(super) fn builder(&self) -> Builder<'a> {
        Builder { supplier: self.supplier(), options: self.options }
    }

    pub(super) fn supplier(&self) -> Supplier<'a> {
        Supplier { store: self.store, fetcher: self.fetcher }
    }
}

impl Realiser<'_> {
    /// Realises every closure of `outline`, which `lock` must be fresh for.
    pub fn tree(&self, manifest: &Manifest, outline: &Outline, lock: &Lock) -> Result<Tree> {
        let mut recorder = Recorder::new(self.catalog);
        let pins = recorder.outline(outline, &lock.pins_as_format_2())?;
        let lock = recorder.into_lock(pins);
        let platform = outline.closures[0].platform;
        let plan =
            self.catalog.plan_with(&manifest.clone().into(), &lock, platform, |planner| {
                planner.profile(&lock.pins)
            })?;
        self.builder().profile(&plan)
    }

    /// The members of each closure, in the order in which they are merged.
    pub fn members(&self, closures: &[(&ClosureOutline, &Closure)]) -> Result<Vec<Vec<Member>>> {
        let plans = closures.iter().map(|(outline, closure)| self.closure_plan(outline, closure));
        self.builder().members(&plans.collect::<Result<Vec<_>>>()?)
    }

    /// The closure's packages, in the order in which they are merged.
    pub fn plan<'a>(
        &self,
        outline: &'a ClosureOutline,
        closure: &'a Closure,
    ) -> Result<Vec<Planned<'a>>> {
        let names: BTreeSet<_> = closure.packages().iter().map(|package| package.name).collect();
        let packages = self.closure_plan(outline, closure)?.packages.into_iter();
        let planned = packages.filter_map(|package| {
            Some(Planned { name: names.get(&*package.name)?, derivation: package.derivation })
        });
        Ok(planned.collect())
    }

    /// The environment that `spec` describes, made unless the store has it.
    pub fn environment(&self, spec: &MergeSpec) -> Result<ObjectName> {
        self.supplier().environment(spec)
    }

    /// The object of `job`, built unless the store has it.
    pub fn build(&self, job: &Job) -> Result<ObjectName> {
        let (build, key) = job.plan(self.catalog)?;
        self.builder().build(&key, &build)
    }

    /// Builds `job` whether or not the store has it, and records nothing.
    pub fn build_afresh(&self, job: &Job) -> Result<ObjectName> {
        self.builder().build_afresh(&job.plan(self.catalog)?.0)
    }

    /// The derivation of `job` in the sandbox. Working it out needs only the lock.
    pub fn derivation(&self, job: &Job) -> Result<Derivation> {
        Ok(job.plan(self.catalog)?.1)
    }

    /// Fails if one of the built `members` needs a library that `environment` lacks.
    pub fn check_built(
        &self,
        environment: &ObjectName,
        members: &[Member],
        optional: &BTreeSet<String>,
    ) -> Result<()> {
        check_libraries(self.store, environment, members, optional)
    }

    /// The source's object, and the path in it of its one file or its top folder.
    pub fn source(&self, input: Input) -> Result<(ObjectName, PathBuf)> {
        self.supplier().source(&input.plan(self.catalog)?)
    }

    /// The commit that `rev` names at `url` now. Its files stay in the store.
    pub fn find_commit(&self, url: &str, rev: &str) -> Result<Commit> {
        self.supplier().find_commit(&SourcePlan::repository(url, self.catalog.folder()), rev)
    }

    pub fn download_conda(
        &self,
        closure: &ClosureOutline,
        package: &CondaPackage,
    ) -> Result<Download> {
        downloads::conda(self.fetcher, &CondaFile::new(&closure.channels, package)?)
    }

    pub fn download_project(
        &self,
        closure: &ClosureOutline,
        project: &PackageName,
        file: &str,
        sha256: Sha256,
    ) -> Result<Download> {
        let place = self.place(closure, project);
        downloads::pypi(
            self.fetcher,
            &PypiFile { project: project.clone(), file: file.into(), sha256, place },
        )
    }

    /// A project's page on the first index that has one.
    pub fn project_page(
        &self,
        closure: &ClosureOutline,
        project: &PackageName,
    ) -> Result<Option<(Url, Vec<ProjectFile>)>> {
        let listers = Listers::of(project, closure.manifest_file(), self.catalog.folder());
        offers::project_page(self.fetcher, &listers, project)
    }

    /// Where a project's locked `file` is, which the lock itself does not say.
    pub fn project_url(
        &self,
        closure: &ClosureOutline,
        project: &PackageName,
        file: &str,
    ) -> Result<Url> {
        locate::project_url(self.fetcher, &self.place(closure, project), project, file, None)
    }

    pub fn wheel_metadata(&self, file: &ProjectFile) -> Result<Vec<u8>> {
        let project = WheelName::parse(&file.name).ok().map(|name| name.project);
        let recipe = project.and_then(|project| self.catalog.recipe(project.as_str()).ok()?);
        self.supplier().wheel_metadata(file, recipe.as_ref())
    }

    fn place(&self, closure: &ClosureOutline, project: &PackageName) -> Place {
        Place::of(project, None, closure.manifest_file(), self.catalog.folder())
    }

    fn closure_plan(&self, outline: &ClosureOutline, closure: &Closure) -> Result<ClosurePlan> {
        let mut recorder = Recorder::new(self.catalog);
        let pinned = recorder.closure(outline, &closure.pinned())?;
        let lock = recorder.into_lock(Pins::default());
        self.catalog.plan_with(outline.manifest_file(), &lock, outline.platform, |planner| {
            planner.closure(&pinned)
        })
    }
}

/// The commands in `listing`, of an environment at `prefix`.
pub fn in_listing(listing: &Listing, prefix: &str) -> Commands {
    commands::among(&programs_in(listing), prefix)
}
