//! Makes outlines: of a profile, and of the builds in it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use uv_normalize::PackageName;

use super::lookup::Catalog;
use super::outline::{ClosureOutline, Outline, Role, SourceOutline, Wanted};
use super::scope::Scope;
use crate::binary::launcher::PRIVATE_GLIBC;
use crate::lock::{Request, SdistMetadata, Undeclared, channel_name, channels_of};
use crate::manifest::{Manifest, ManifestFile};
use crate::names::closure_id::{ClosureId, DRIVER_STUB};
use crate::names::platform::{MajorMinor, Platform};
use crate::plan::sysroot_name;
use crate::python::parse_requirement;
use crate::recipes::recipe::{Recipe, Words};
use crate::recipes::source_recipe::{Build, SourceRecipe, System};
use crate::recipes::spec::PackageSpec;

/// Fixed, so that a lock does not depend on the machine that wrote it.
const DEFAULT_GLIBC: MajorMinor = MajorMinor(2, 28);
const DEFAULT_COMPILER: &str = "gcc";

impl Outline {
    pub(crate) fn of(
        manifest: &ManifestFile,
        catalog: &Catalog,
        platform: Platform,
    ) -> Result<Self> {
        Scope::new(manifest, catalog, platform)?.profile()
    }
}

impl ClosureOutline {
    /// What the build of one of this closure's PyPI projects sees.
    pub fn sdist_build(&self, project: &PackageName, metadata: &SdistMetadata) -> Result<Outline> {
        let python = self.wanted.iter().find(|wanted| &*wanted.spec.name == "python");
        let python = python.context("PyPI projects need the package `python`")?;
        let mut build = self.settings(project).build;
        if metadata.compiled && build.compiler.is_none() {
            build.compiler = self.scope.default_compiler()?;
        }
        let mut declared = Vec::new();
        for text in &metadata.build_requires {
            match Undeclared::parse(text) {
                Some(Undeclared::Package(name)) => build.packages.push(name.parse()?),
                Some(Undeclared::Project(name)) => build.pypi.push(name.into()),
                None => declared.push(text.clone()),
            }
        }
        self.scope.nested(project.as_str())?.build(&build, vec![python.spec.clone()], declared)
    }
}

impl Scope {
    fn profile(&self) -> Result<Outline> {
        let Manifest { packages, pypi, tools, target, .. } = &self.manifest.tables;
        let platform = self.platform;
        let packages = packages.iter().filter(|(_, package)| package.platforms.includes(platform));
        let projects = pypi.iter().filter(|(_, project)| project.platforms.includes(platform));
        let mut closures = self.with_projects(
            ClosureId::Main,
            packages.map(|(name, package)| package.spec(name)).collect(),
            projects.map(|(name, project)| project.requirement(name)).collect(),
        )?;
        for (name, tool) in tools.iter().filter(|(_, tool)| tool.platforms.includes(platform)) {
            let id = ClosureId::Tool(name.clone());
            let mut of_tool = match self.manifest.choices.tool_projects.get(name) {
                Some(project) => self.of_tool_project().with_projects(
                    id,
                    tool.packages.clone(),
                    vec![project.clone()],
                )?,
                None => self.closure(id, tool.specs(name)?)?,
            };
            of_tool[0].role = Role::Tool { name: name.clone(), commands: tool.commands.clone() };
            closures.extend(of_tool);
        }
        let mut wanted = closures.iter().flat_map(|closure| &closure.wanted);
        if target.cuda.is_some() || wanted.any(|wanted| wanted.recipe.uses_driver) {
            let mut stub = self.closure(ClosureId::DriverStub, vec![DRIVER_STUB.parse()?])?;
            // It stands in for a driver, so neither a driver nor the stack's age limits it.
            stub[0].request.cuda = None;
            stub[0].request.exclude_newer = None;
            closures.extend(stub);
        }
        if self.manifest.choices.conda.bundles_glibc {
            ensure!(
                platform == Platform::Linux64,
                "`bundle-glibc` is only for linux-64, not for {platform}"
            );
            let sysroot = format!("{}@{PRIVATE_GLIBC}", sysroot_name(platform));
            closures.push(self.companion(ClosureId::Glibc, &[sysroot])?);
        }
        outline_of(closures)
    }

    /// The manifest's own gcc if it has one, and else any.
    fn default_compiler(&self) -> Result<Option<PackageSpec>> {
        let tool = self.manifest.tools.get_key_value(DEFAULT_COMPILER);
        match tool.filter(|(_, tool)| tool.packages.is_empty()) {
            Some((name, tool)) => Ok(tool.specs(name)?.pop()),
            None => DEFAULT_COMPILER.parse().map(Some),
        }
    }

    /// `packages` and `requirements` are what the build needs beyond what `build` says.
    fn build(
        &self,
        build: &Build,
        mut packages: Vec<PackageSpec>,
        mut requirements: Vec<String>,
    ) -> Result<Outline> {
        packages.extend(build.packages.iter().cloned());
        requirements.extend(build.pypi.iter().cloned());
        let mut closures = self.with_projects(ClosureId::Main, packages, requirements)?;
        let shared = build.pypi.iter().map(|text| Ok(parse_requirement(text)?.name));
        closures[0].shared_projects = shared.collect::<Result<_>>()?;

        let mut tools: Vec<PackageSpec> = Vec::new();
        if build.system.is_some() && build.compiler.is_none() {
            tools.push(DEFAULT_COMPILER.parse()?);
        }
        if build.system == Some(System::Cmake) {
            tools.push("cmake".parse()?);
        }
        // Those that the build names hide the defaults above.
        tools.extend(build.compiler.iter().chain(&build.tools).cloned());
        let tools: BTreeMap<_, _> =
            tools.into_iter().map(|tool| (tool.name.clone(), tool)).collect();
        for (name, spec) in tools {
            closures.extend(self.closure(ClosureId::Tool(name), vec![spec])?);
        }
        outline_of(closures)
    }

    /// Like [`Self::closure`], with PyPI projects and the Python that they need.
    fn with_projects(
        &self,
        id: ClosureId,
        mut packages: Vec<PackageSpec>,
        mut requirements: Vec<String>,
    ) -> Result<Vec<ClosureOutline>> {
        if !requirements.is_empty() && !packages.iter().any(|spec| &*spec.name == "python") {
            packages.push("python".parse()?);
        }
        let mut closures = self.closure(id, packages)?;
        if !requirements.is_empty() {
            requirements.sort();
            requirements.dedup();
            closures[0].request.pypi = requirements;
            closures[0].request.pypi_settings = self.pypi_settings()?;
        }
        Ok(closures)
    }

    /// The closure that holds `specs`, then its recipes' companions.
    fn closure(&self, id: ClosureId, specs: Vec<PackageSpec>) -> Result<Vec<ClosureOutline>> {
        let mut sources = Vec::new();
        let wanted = specs.into_iter().map(|spec| self.wanted(&id, spec, &mut sources));
        let wanted = wanted.collect::<Result<Vec<_>>>()?;
        let mut companions: Vec<ClosureOutline> = Vec::new();
        for Wanted { spec, recipe, .. } in &wanted {
            let all = wanted.iter().map(|wanted| &wanted.recipe);
            for (name, companion) in recipe.companion_ids(&spec.name, &id, all) {
                if companions.iter().all(|other| other.id != companion) {
                    companions.push(self.companion(companion, &recipe.companions[&name])?);
                }
            }
        }
        companions.insert(0, self.assemble(id, wanted, sources)?);
        Ok(companions)
    }

    fn companion(&self, id: ClosureId, packages: &[String]) -> Result<ClosureOutline> {
        let plain = |spec: PackageSpec| Wanted {
            packages: vec![spec.clone()],
            spec,
            recipe: Recipe::default(),
        };
        let specs = Words::new(self.platform).specs(packages)?;
        self.assemble(id, specs.into_iter().map(plain).collect(), Vec::new())
    }

    /// Adds to `sources` whatever must be built for `spec`.
    fn wanted(
        &self,
        closure: &ClosureId,
        spec: PackageSpec,
        sources: &mut Vec<SourceOutline>,
    ) -> Result<Wanted> {
        let recipe = self.recipe_in(closure, &spec.name)?;
        if !spec.source {
            let recipe = recipe.unwrap_or_default();
            let packages = recipe.packages_for(&spec, self.platform, self.manifest.target.cuda);
            let packages = packages.with_context(|| format!("the recipe for `{spec}` is wrong"))?;
            return Ok(Wanted { spec, recipe, packages });
        }
        let source = self.catalog.source_recipe(&spec)?;
        let recipe = source.presented(recipe);
        let packages = self.add_source(source, sources)?;
        Ok(Wanted { spec, recipe, packages })
    }

    /// Returns the conda packages that it needs at run time, directly or through other recipes.
    fn add_source(
        &self,
        recipe: SourceRecipe,
        sources: &mut Vec<SourceOutline>,
    ) -> Result<Vec<PackageSpec>> {
        let nested = self.nested(&recipe.label())?;
        let specs =
            recipe.packages.iter().filter(|(_, package)| package.platforms.includes(self.platform));
        let specs: Vec<_> = specs.map(|(name, package)| package.spec(name)).collect();
        let mut packages = Vec::new();
        let mut depends = Vec::new();
        for spec in &specs {
            let wanted = nested.wanted(&ClosureId::Main, spec.clone(), sources)?;
            depends.extend(wanted.names().map(ToString::to_string));
            packages.extend(wanted.packages);
        }
        match sources.iter().map(|other| &other.recipe).find(|other| other.name == recipe.name) {
            Some(other) if other.version == recipe.version => {}
            Some(other) => bail!("{} and {} cannot share a closure", other.label(), recipe.label()),
            None => {
                let build = nested.build(&recipe.build, specs, Vec::new())?.into();
                sources.push(SourceOutline { recipe, depends, build });
            }
        }
        Ok(packages)
    }

    fn assemble(
        &self,
        id: ClosureId,
        wanted: Vec<Wanted>,
        sources: Vec<SourceOutline>,
    ) -> Result<ClosureOutline> {
        let Manifest { target, exclude_newer, .. } = &self.manifest.tables;
        let channels = channels_of(&self.manifest);
        let packages = wanted.iter().flat_map(|wanted| &wanted.packages);
        let conda: BTreeSet<_> = packages.map(PackageSpec::match_spec).collect();
        let built = wanted.iter().filter(|wanted| wanted.spec.source);
        let source: BTreeSet<_> = built.map(|wanted| wanted.spec.name.to_string()).collect();
        let role = Role::of(&id);
        // Companions and a build's tools are not part of the stack, so its date does not bind them.
        let is_of_stack = role == Role::Main || !(self.is_of_build() || role == Role::Companion);
        let request = Request {
            channels: distinct_names(&channels)?,
            glibc: self.manifest.glibc_at_hand().unwrap_or(DEFAULT_GLIBC),
            cuda: target.cuda,
            exclude_newer: exclude_newer.filter(|_| is_of_stack).map(|date| date.0),
            conda: conda.into_iter().collect(),
            source: source.into_iter().collect(),
            pypi: Vec::new(),
            pypi_settings: None,
        };
        Ok(ClosureOutline {
            platform: self.platform,
            name: id.to_string(),
            rules: self.rules_of(&id),
            id,
            role,
            wanted,
            sources,
            channels,
            request,
            shared_projects: Vec::new(),
            scope: self.clone(),
        })
    }
}

fn outline_of(closures: Vec<ClosureOutline>) -> Result<Outline> {
    let mut seen = BTreeSet::new();
    if let Some(twice) = closures.iter().find(|closure| !seen.insert(&closure.name)) {
        bail!("a tool and a recipe's companion are both called `{}`; rename the tool", twice.name);
    }
    Ok(Outline { closures })
}

fn distinct_names(channels: &[String]) -> Result<Vec<String>> {
    let names: Vec<_> = channels.iter().map(|channel| channel_name(channel)).collect();
    let mut seen = BTreeSet::new();
    if let Some(twice) = names.iter().find(|name| !seen.insert(*name)) {
        bail!("two of the channels are called `{twice}`, and a lock could not tell them apart");
    }
    Ok(names)
}
