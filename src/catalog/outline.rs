//! Applies recipes to a manifest, which gives the closures that it needs on one platform. Each build
//! has an outline of its own, nested in that of the closure that it is for.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use uv_normalize::PackageName;

use super::Catalog;
use super::outliner::Outliner;
use crate::error::Hint;
use crate::lock::{
    Closure, CondaPackage, Lock, Request, SdistMetadata, SourcePackage, channel_name, is_address,
};
use crate::manifest::Manifest;
use crate::manifest::project::{Location, Settings};
use crate::names::name::Name;
use crate::names::platform::Platform;
use crate::recipes::recipe::{Recipe, Words};
use crate::recipes::source_recipe::SourceRecipe;
use crate::recipes::spec::PackageSpec;

pub const MAIN: &str = "main";
/// Both a closure and the recipe that fills it.
pub const DRIVER_STUB: &str = "driver-stub";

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
    pub(super) outliner: Outliner,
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

impl Outline {
    pub fn new(manifest: &Manifest, catalog: &Catalog, platform: Platform) -> Result<Self> {
        Outliner::new(manifest, catalog, platform)?.profile()
    }

    fn is_fresh_in(&self, lock: &Lock) -> bool {
        self.closures.iter().all(|closure| closure.fresh_in(lock).is_some())
    }

    /// Each closure with its pins.
    pub fn locked_in<'a>(
        &'a self,
        lock: &'a Lock,
    ) -> Result<Vec<(&'a ClosureOutline, &'a Closure)>> {
        self.closures.iter().map(|closure| Ok((closure, closure.locked_in(lock)?))).collect()
    }
}

impl ClosureOutline {
    pub fn manifest(&self) -> &Manifest {
        &self.outliner.manifest
    }

    /// This closure in `lock`, unless the manifest or a recipe has changed since.
    pub fn fresh_in<'l>(&self, lock: &'l Lock) -> Option<&'l Closure> {
        lock.closure(self.platform, &self.name).filter(|locked| {
            locked.request == self.request
                && locked.sources.len() == self.sources.len()
                && self
                    .sources
                    .iter()
                    .zip(&locked.sources)
                    .all(|(source, pinned)| source.is_fresh(pinned))
                && locked.sdists.iter().all(|sdist| {
                    self.sdist_build(&sdist.name, &sdist.metadata)
                        .is_ok_and(|it| it.is_fresh_in(&sdist.build))
                })
        })
    }

    pub fn locked_in<'l>(&self, lock: &'l Lock) -> Result<&'l Closure> {
        let Self { name, platform, .. } = self;
        self.fresh_in(lock)
            .with_context(|| {
                format!("the lock does not match the manifest's closure `{name}` for {platform}")
            })
            .hint("run `mlpkg lock`")
    }

    /// What the build of one of this closure's PyPI projects sees.
    pub fn sdist_build(&self, project: &PackageName, metadata: &SdistMetadata) -> Result<Outline> {
        let python = self.wanted.iter().find(|wanted| &*wanted.spec.name == "python");
        let python = python.context("PyPI projects need the package `python`")?;
        self.outliner.sdist_build(project, &python.spec, metadata)
    }

    /// What the manifest says about a project beyond its version.
    pub fn settings(&self, project: &PackageName) -> Settings {
        self.outliner.settings(project)
    }

    /// The same for every project that the manifest says more about.
    pub fn all_settings(&self) -> BTreeMap<PackageName, Settings> {
        self.outliner.all_settings()
    }

    /// The manifest's channel that a locked package is from.
    pub fn channel_of<'a>(&'a self, package: &'a CondaPackage) -> Result<&'a str> {
        let found = self.channels.iter().find(|channel| channel_name(channel) == package.channel);
        let CondaPackage { name, channel, .. } = package;
        // Otherwise an edited lock could send requests, and logins, to a host of its choice.
        found.map(String::as_str).ok_or_else(|| {
            anyhow::anyhow!(
                "the lock takes `{name}` from `{channel}`, which the manifest does not name"
            )
        })
    }

    pub fn has_address_for_channel(&self, package: &CondaPackage) -> bool {
        self.channel_of(package).is_ok_and(is_address)
    }

    pub fn has_address_for_project(&self, project: &PackageName) -> bool {
        match self.settings(project).location {
            Some(location) => matches!(location, Location::Url(_)),
            None => !self.manifest().indexes.is_empty(),
        }
    }

    /// Those that describe one of `members`, then those that were asked for.
    pub fn recipes<'a>(&self, members: impl Iterator<Item = &'a str>) -> Result<Vec<Recipe>> {
        let mut recipes = Vec::new();
        for name in members.filter(|name| !self.wanted.iter().any(|it| *it.spec.name == **name)) {
            recipes.extend(self.outliner.catalog.recipe(name)?.filter(Recipe::only_describes));
        }
        recipes.extend(self.wanted.iter().map(|wanted| wanted.recipe.clone()));
        Ok(recipes)
    }

    /// For a manifest, given where each closure is by its name.
    pub fn words(&self, prefix_of: impl Fn(&str) -> String) -> Words {
        Words::new(self.platform)
            .with("prefix", prefix_of(&self.name))
            .with("main", prefix_of(MAIN))
    }

    /// A recipe also knows where its own companions are.
    pub fn recipe_words(&self, recipe: &Recipe, prefix_of: impl Fn(&str) -> String) -> Words {
        recipe.companions.keys().fold(self.words(&prefix_of), |words, companion| {
            words.with(companion, prefix_of(&self.companion_name(companion)))
        })
    }

    pub fn companion_name(&self, companion: &Name) -> String {
        format!("{}+{companion}", self.name)
    }

    /// Whether the user asked for this package, rather than for something that needs it.
    pub fn names(&self, package: &str) -> bool {
        self.wanted.iter().any(|wanted| {
            let specs = if wanted.spec.source {
                std::slice::from_ref(&wanted.spec)
            } else {
                &wanted.packages
            };
            specs.iter().any(|spec| &*spec.name == package)
        })
    }
}

/// Whether the closure called `name` is `owner` or one of its companions.
pub fn serves(name: &str, owner: &str) -> bool {
    name.strip_prefix(owner).is_some_and(|rest| rest.is_empty() || rest.starts_with('+'))
}

impl SourceOutline {
    /// Its entry in a lock, given the lock of its build.
    pub fn pin(&self, build: Lock) -> SourcePackage {
        SourcePackage {
            name: self.recipe.name.to_string(),
            version: self.recipe.version.to_string(),
            sha256: self.recipe.hashes(),
            depends: self.depends.clone(),
            build,
        }
    }

    fn is_fresh(&self, pinned: &SourcePackage) -> bool {
        self.pin(pinned.build.clone()) == *pinned && self.build.is_fresh_in(&pinned.build)
    }
}
