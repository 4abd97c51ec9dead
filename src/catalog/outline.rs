//! What a manifest asks for on one platform, once recipes are applied. Each build has an outline of
//! its own, nested in that of the closure that it is for.

use std::collections::BTreeMap;
use std::sync::Arc;

use uv_normalize::PackageName;

use super::lookup::Catalog;
use super::scope::Scope;
use crate::lock::{PinnedClosure, PinnedSource, Pins, Request, SolverRules};
use crate::manifest::ManifestFile;
use crate::manifest::project::ProjectSettings;
use crate::names::closure_id::ClosureId;
use crate::names::name::Name;
use crate::names::platform::{MajorMinor, Platform};
use crate::recipes::recipe::Recipe;
use crate::recipes::source_recipe::SourceRecipe;
use crate::recipes::spec::PackageSpec;

pub struct Outline {
    /// The main closure comes first.
    pub closures: Vec<ClosureOutline>,
}

pub struct ClosureOutline {
    pub platform: Platform,
    pub name: String,
    pub role: Role,
    pub wanted: Vec<Wanted>,
    /// Each after those that it needs.
    pub sources: Vec<SourceOutline>,
    /// As the manifest has them, which may be addresses. The request has only their names.
    pub channels: Vec<String>,
    pub request: Request,
    /// In a build: the projects that must have the version that the result will run with.
    pub shared_projects: Vec<PackageName>,
    pub(crate) id: ClosureId,
    pub(crate) rules: SolverRules,
    pub(super) scope: Scope,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Main,
    Tool {
        name: Name,
        commands: Option<Vec<String>>,
    },
    /// Serves a recipe of another closure, and offers no commands.
    Companion,
    DriverStub,
}

/// One thing that the user named.
pub struct Wanted {
    pub spec: PackageSpec,
    pub recipe: Recipe,
    /// The conda packages that stand for it or, if it is built, that it needs at run time.
    pub packages: Vec<PackageSpec>,
}

/// A package of a closure that a recipe builds.
pub struct SourceOutline {
    pub recipe: SourceRecipe,
    /// The names of the packages that it needs at run time.
    pub depends: Vec<String>,
    pub build: Arc<Outline>,
}

impl ClosureOutline {
    pub(crate) fn manifest_file(&self) -> &ManifestFile {
        &self.scope.manifest
    }

    pub(crate) fn catalog(&self) -> &Catalog {
        &self.scope.catalog
    }

    /// Its entry in a lock, with no pins yet.
    pub(crate) fn unsolved(&self) -> PinnedClosure {
        let empty = PinnedClosure::empty(self.platform, &self.name, self.request.clone());
        PinnedClosure { rules: self.rules.clone(), ..empty }
    }

    /// The CUDA that the manifest states for its driver. A `cuda` package's version is no such limit.
    pub(crate) fn drivers_cuda(&self) -> Option<MajorMinor> {
        self.scope.drivers_cuda
    }

    /// What the manifest says about a project beyond its version.
    pub fn settings(&self, project: &PackageName) -> ProjectSettings {
        self.manifest_file().settings_of(project)
    }

    /// The same for every project that the manifest says more about.
    pub fn all_settings(&self) -> BTreeMap<PackageName, ProjectSettings> {
        self.scope.all_settings()
    }

    /// What was asked for and has a recipe, as a lock lists it. A companion names plain packages.
    pub(super) fn recipes_asked_for(&self) -> Vec<String> {
        let mut recipes = Vec::new();
        for PackageSpec { name, source, .. } in self.wanted.iter().map(|wanted| &wanted.spec) {
            if *source {
                recipes.push(format!("source:{name}"));
            } else if self.role != Role::Companion
                && self.scope.recipe_in(&self.id, name).is_ok_and(|recipe| recipe.is_some())
            {
                recipes.push(name.to_string());
            }
        }
        recipes
    }

    /// Whether the user asked for this package, rather than for something that needs it.
    pub fn names(&self, package: &str) -> bool {
        self.wanted.iter().flat_map(Wanted::names).any(|name| &**name == package)
    }
}

impl Role {
    pub(super) fn of(closure: &ClosureId) -> Self {
        match closure {
            ClosureId::Main => Self::Main,
            ClosureId::Tool(name) => Self::Tool { name: name.clone(), commands: None },
            ClosureId::DriverStub => Self::DriverStub,
            ClosureId::Glibc | ClosureId::Companion { .. } => Self::Companion,
        }
    }
}

impl Wanted {
    /// The packages that stand for it.
    pub(super) fn names(&self) -> impl Iterator<Item = &Name> {
        let own = if self.spec.source { std::slice::from_ref(&self.spec) } else { &self.packages };
        own.iter().map(|spec| &spec.name)
    }
}

impl SourceOutline {
    /// Its entry in a lock, given the pins of its build.
    pub(crate) fn pinned(&self, build: Pins) -> PinnedSource {
        PinnedSource {
            name: self.recipe.name.to_string(),
            version: self.recipe.version.to_string(),
            sha256: self.recipe.hashes(),
            depends: self.depends.clone(),
            build,
        }
    }
}
