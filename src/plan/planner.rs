//! Makes plans from a complete lock and its manifest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::derivation::Derivation;
use super::direct_url;
use super::downloads::{CondaFile, Place, PypiFile, SourcePlan};
use super::parts::{
    Acceptance, AppliedRecipe, BuildPlan, ClosurePlan, Method, PackagePlan, Plan, Product,
};
use super::script::{self, Hook};
use crate::lock::{
    CondaPackage, Ecosystem, PackageId, Patch, Pin, PinnedClosure, PinnedSdist, PinnedSource,
    PinnedWheel, Pins, RecipeBook, channels_of, is_address,
};
use crate::manifest::ManifestFile;
use crate::manifest::project::Location;
use crate::names::closure_id::{ClosureId, MAIN};
use crate::names::digest::{Blake3, json_line};
use crate::names::platform::Platform;
use crate::recipes::export_rules::ExportRules;
use crate::recipes::recipe::{Recipe, describing};
use crate::recipes::source_recipe::Build;
use crate::recipes::variables::Variables;

#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub manifest: &'a ManifestFile,
    /// The folder that the manifest's paths are relative to.
    pub folder: &'a Path,
    /// For each editable project's path, a hash of its sources in compiled languages.
    pub compiled_sources: &'a BTreeMap<&'a str, Blake3>,
    pub platform: Platform,
    pub book: &'a RecipeBook,
    pub seed: Option<&'a PinnedClosure>,
    /// The channels of the seed's own manifest, since the lock cannot hold their addresses.
    pub seed_channels: &'a [String],
}

impl Planner<'_> {
    pub fn profile(&self, pins: &Pins) -> Result<Plan> {
        let manifest = self.manifest;
        let mut plan = self.closures(pins)?;
        for closure in &mut plan.closures {
            if let ClosureId::Tool(name) = &closure.id {
                closure.chosen_commands =
                    manifest.tools.get(name).and_then(|tool| tool.commands.clone());
            } else if closure.id == ClosureId::Main {
                // Of two projects with one path, the one that was asked for wins.
                closure.packages.sort_by_key(|package| {
                    let is_project = package.id().ecosystem == Ecosystem::Pypi;
                    is_project && manifest.pypi.keys().any(|name| name.as_str() == package.name)
                });
            }
        }
        if let Some(position) =
            plan.closures.iter().position(|closure| closure.id == ClosureId::Glibc)
        {
            let glibc = PackagePlan::glibc_in(&plan.closures.remove(position), self.platform)?;
            plan.add_glibc(&glibc);
        }
        plan.optional_libraries.extend(manifest.optional_libraries.iter().cloned());
        let export =
            ExportRules { env: self.in_project(&manifest.export.env)?, ..manifest.export.clone() };
        Ok(Plan { variables: self.in_project(&manifest.env)?, export, ..plan })
    }

    /// Puts the manifest's folder in place of `{project}`.
    fn in_project(&self, variables: &Variables) -> Result<Variables> {
        let mut expanded = Variables::default();
        let folder = self.folder.to_str().filter(|folder| !folder.is_empty());
        expanded.extend(variables, |text| text.replace("{project}", folder.unwrap_or_default()));
        ensure!(
            folder.is_some() || variables.naming("{project}").next().is_none(),
            "`{{project}}` needs a manifest in a folder whose path is UTF-8"
        );
        Ok(expanded)
    }

    pub fn closure(&self, pinned: &PinnedClosure) -> Result<ClosurePlan> {
        let channels = channels_of(self.manifest);
        if pinned.name == MAIN || pinned.request.pypi.is_empty() {
            return self.closure_from(pinned, &channels);
        }
        Planner { manifest: &self.manifest.for_tools(), ..*self }.closure_from(pinned, &channels)
    }

    pub fn seed(&self) -> Result<Option<ClosurePlan>> {
        let Some(seed) = self.seed else { return Ok(None) };
        ensure!(seed.builds().next().is_none(), "the sandbox's seed cannot itself be built");
        let names = seed.request.channels.iter().filter(|name| !is_address(name));
        let channels: Vec<_> = self.seed_channels.iter().chain(names).cloned().collect();
        self.closure_from(seed, &channels).map(Some)
    }

    pub fn recipe_build(&self, source: &PinnedSource) -> Result<BuildPlan> {
        let recipe = self.book.source_recipe(&source.label())?;
        let inputs = self.closures(&source.build)?;
        let main = source.build.closure(self.platform, &ClosureId::Main);
        let packages = main.context("its build has no main closure")?.packages();
        let needed =
            packages.reached_from(source.depends.iter().map(|name| PackageId::conda(name)));
        let is_needed = |package: &PackagePlan| needed.contains(&package.id());
        let positions = inputs.main().packages.iter().enumerate();
        let acceptance = Acceptance {
            name: source.name.clone(),
            depends: source.depends.clone(),
            run_time_packages: positions
                .filter_map(|(position, package)| is_needed(package).then_some(position))
                .collect(),
            checks: recipe.checks,
            variables: recipe.env,
            optional_libraries: recipe.optional_libraries,
            ignore_references: recipe.ignore_references,
        };
        let sources = recipe.sources.into_iter();
        Ok(BuildPlan {
            label: source.label(),
            inputs,
            seed: self.seed()?,
            sources: sources
                .map(|source| (SourcePlan::of_recipe(&source.origin, self.folder), source.path))
                .collect(),
            patches: self.patches(&recipe.build)?,
            subdirectory: None,
            script: script::for_recipe(&recipe.build),
            variables: recipe.build.env,
            gigabytes_per_job: recipe.build.gigabytes_per_job,
            product: Product::Prefix(acceptance.into()),
        })
    }

    /// The build of a project's wheel, or else one that only asks `hook`.
    pub fn project_build(&self, sdist: &PinnedSdist, hook: Option<Hook>) -> Result<BuildPlan> {
        let PinnedSdist { name, version, pin, found, describe, .. } = sdist;
        let mut source =
            SourcePlan::of_project(name, pin, found.as_ref(), self.manifest, self.folder)?;
        let mut settings = self.manifest.settings_of(name);
        if let (SourcePlan::Folder { path, blake3 }, Some(Location::Path(written))) =
            (&source, &settings.location)
            && self.manifest.is_editable(name)
        {
            let state = (path.as_os_str(), blake3, self.compiled_sources.get(written.as_str()));
            source =
                SourcePlan::Editable { path: path.clone(), state: Blake3::of(json_line(&state)) };
        }
        if let Some(describe) = describe {
            settings.build.env.insert("MLPKG_GIT_DESCRIBE".parse()?, describe.clone());
        }
        Ok(BuildPlan {
            // Until the backend has answered, the version is not known.
            label: if version.is_empty() { name.to_string() } else { format!("{name}-{version}") },
            inputs: self.closures(&sdist.build)?,
            seed: self.seed()?,
            sources: vec![(source, None)],
            patches: self.patches(&settings.build)?,
            script: script::for_project(&settings.build, settings.subdirectory.as_deref(), hook),
            subdirectory: settings.subdirectory,
            variables: settings.build.env,
            gigabytes_per_job: settings.build.gigabytes_per_job,
            product: if hook.is_some() { Product::Answer } else { Product::Wheel },
        })
    }

    /// A plan with only what recipes say, as a build has.
    fn closures(&self, pins: &Pins) -> Result<Plan> {
        let platform = self.platform;
        let missing = |id: &ClosureId| format!("the lock has no closure `{id}` for {platform}");
        let pinned = |id: &ClosureId| pins.closure(platform, id).with_context(|| missing(id));
        let mut owners = BTreeSet::from([ClosureId::Main]);
        for closure in pins.on(platform) {
            owners.insert(closure.id()?.owner().clone());
        }
        let mut closures: Vec<ClosurePlan> = Vec::new();
        for id in &owners {
            let owner = self.closure(pinned(id)?)?;
            let companions = owner.recipes.iter().flat_map(|applied| applied.companions.values());
            let companions: Vec<_> = companions.cloned().collect();
            closures.push(owner);
            for id in companions {
                if closures.iter().all(|planned| planned.id != id) {
                    closures.push(self.closure(pinned(&id)?)?);
                }
            }
        }
        let optional_libraries = closures.iter().flat_map(optional_libraries).cloned().collect();
        let (variables, export) = Default::default();
        Ok(Plan { platform, closures, variables, optional_libraries, export })
    }

    /// conda packages come after what they depend on, then what recipes build, then PyPI projects.
    /// So a package wins a path over its dependencies, as in conda, and a project over conda, as
    /// with pip.
    fn closure_from(&self, pinned: &PinnedClosure, channels: &[String]) -> Result<ClosurePlan> {
        let mut packages = Vec::new();
        for package in dependencies_first(&pinned.conda) {
            packages.push(self.conda(package, channels)?);
        }
        for source in &pinned.sources {
            packages.push(self.built(&source.name, self.recipe_build(source)?)?);
        }
        for wheel in &pinned.wheels {
            packages.push(self.wheel(wheel)?);
        }
        for sdist in &pinned.sdists {
            let built = self.built(sdist.name.as_str(), self.project_build(sdist, None)?)?;
            let direct_url = direct_url::of(&sdist.name, &sdist.pin, self.manifest, self.folder);
            packages.push(PackagePlan { direct_url, ..built });
        }
        for package in &mut packages {
            package.is_offered = pinned.offers.contains(package.name.as_str());
        }
        Ok(ClosurePlan {
            id: pinned.id()?,
            glibc: pinned.request.glibc,
            recipes: self.recipes(pinned, &packages)?,
            packages,
            chosen_commands: None,
        })
    }

    fn conda(&self, package: &CondaPackage, channels: &[String]) -> Result<PackagePlan> {
        let derivation = Derivation::of_conda(package, self.book.recipe(&package.name)?.as_ref());
        let method = Method::Conda(CondaFile::new(channels, package)?);
        Ok(PackagePlan::new(&package.name, derivation, method))
    }

    fn wheel(&self, wheel: &PinnedWheel) -> Result<PackagePlan> {
        let PinnedWheel { name, version, file, sha256, .. } = wheel;
        let recipe = self.book.recipe(name.as_str())?;
        let derivation =
            Derivation::of_wheel(format!("{name}-{version}"), file, *sha256, recipe.as_ref());
        let place = Place::of(name, wheel.found.as_ref(), self.manifest, self.folder);
        let pin = Pin::File { file: file.clone(), sha256: *sha256 };
        let direct_url = direct_url::of(name, &pin, self.manifest, self.folder);
        let file = PypiFile { project: name.clone(), file: file.clone(), sha256: *sha256, place };
        Ok(PackagePlan {
            direct_url,
            ..PackagePlan::new(name.as_str(), derivation, Method::Wheel(file))
        })
    }

    fn built(&self, name: &str, build: BuildPlan) -> Result<PackagePlan> {
        let derivation = build.key(self.book)?;
        Ok(PackagePlan::new(name, derivation, Method::Build(build.into())))
    }

    fn patches(&self, build: &Build) -> Result<Vec<Patch>> {
        build.patches.iter().map(|path| self.book.patch(path)).collect()
    }

    fn recipes(
        &self,
        pinned: &PinnedClosure,
        packages: &[PackagePlan],
    ) -> Result<Vec<AppliedRecipe>> {
        let asked_for = pinned.recipes.iter().map(|spec| self.recipe_asked_for(spec, pinned));
        let mut asked_for = asked_for.collect::<Result<Vec<_>>>()?;
        let all: Vec<_> = asked_for.iter().map(|applied| applied.recipe.clone()).collect();
        for applied in &mut asked_for {
            applied.companions =
                applied.recipe.companion_ids(&applied.name, &pinned.id()?, all.iter());
        }
        let described = describing(
            packages.iter().map(|package| package.name.as_str()),
            |name| asked_for.iter().any(|applied| applied.name == name),
            |name| self.book.recipe(name),
        )?;
        let described =
            described.into_iter().map(|(name, recipe)| self.applied(name, recipe, false));
        Ok(described.chain(asked_for).collect())
    }

    fn recipe_asked_for(&self, spec: &str, pinned: &PinnedClosure) -> Result<AppliedRecipe> {
        let missing = || format!("the lock's recipe `{spec}` is missing");
        let Some(name) = spec.strip_prefix("source:") else {
            return Ok(self.applied(spec, self.book.recipe(spec)?.with_context(missing)?, true));
        };
        let source = pinned.sources.iter().find(|source| source.name == name);
        let label = source.with_context(missing)?.label();
        let recipe = self.book.source_recipe(&label)?.presented(self.book.recipe(name)?);
        let mut applied = self.applied(name, recipe, true);
        applied
            .hashes
            .extend(self.book.source_recipes.get(&label).map(|entry| entry.hash().into()));
        Ok(applied)
    }

    fn applied(&self, name: &str, recipe: Recipe, is_asked_for: bool) -> AppliedRecipe {
        let hashes = self.book.recipes.get(name).map(|entry| entry.hash().into());
        let hashes = hashes.into_iter().collect();
        AppliedRecipe {
            name: name.into(),
            recipe,
            hashes,
            is_asked_for,
            companions: BTreeMap::new(),
        }
    }
}

/// Those of its recipes, and of every package that a recipe builds for it.
fn optional_libraries(closure: &ClosurePlan) -> impl Iterator<Item = &String> {
    let builds = closure.packages.iter().filter_map(PackagePlan::build);
    let of_builds = builds.flat_map(|build| match &build.product {
        Product::Prefix(acceptance) => &acceptance.optional_libraries[..],
        Product::Wheel | Product::Answer => &[],
    });
    closure.recipes.iter().flat_map(|applied| &applied.recipe.optional_libraries).chain(of_builds)
}

fn dependencies_first(packages: &[CondaPackage]) -> Vec<&CondaPackage> {
    fn place<'a>(
        name: &str,
        unplaced: &mut BTreeMap<&str, &'a CondaPackage>,
        order: &mut Vec<&'a CondaPackage>,
    ) {
        if let Some(package) = unplaced.remove(name) {
            for dependency in package.dependency_names().collect::<BTreeSet<_>>() {
                place(dependency, unplaced, order);
            }
            order.push(package);
        }
    }
    let mut unplaced = packages.iter().map(|package| (package.name.as_str(), package)).collect();
    let mut order = Vec::new();
    for package in packages {
        place(&package.name, &mut unplaced, &mut order);
    }
    order
}
