//! Makes outlines: of a profile, and of the builds in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use uv_normalize::PackageName;

use super::Catalog;
use super::outline::{ClosureOutline, DRIVER_STUB, MAIN, Outline, Role, SourceOutline, Wanted};
use crate::error::Hint;
use crate::lock::{Request, SdistMetadata, channel_name};
use crate::manifest::Manifest;
use crate::manifest::project::{Location, Settings};
use crate::names::digest::short_hash;
use crate::names::platform::{MajorMinor, Platform};
use crate::python::parse_requirement;
use crate::recipes::recipe::{Recipe, Words};
use crate::recipes::source_recipe::{Build, SourceRecipe, System};
use crate::recipes::spec::PackageSpec;

pub const DEFAULT_CHANNEL: &str = "conda-forge";
/// Fixed, so that a lock does not depend on the machine that wrote it.
const DEFAULT_GLIBC: MajorMinor = MajorMinor(2, 28);
const DEFAULT_COMPILER: &str = "gcc";

#[derive(Clone)]
pub struct Outliner {
    pub(super) manifest: Arc<Manifest>,
    pub(super) catalog: Arc<Catalog>,
    platform: Platform,
    /// The builds that this outline is nested in, outermost first.
    within: Vec<String>,
}

impl Outliner {
    pub fn new(manifest: &Manifest, catalog: &Catalog, platform: Platform) -> Result<Self> {
        let mut manifest = manifest.clone();
        // With no CUDA in the target, the solver would quietly pick every framework's CPU build.
        for (name, package) in
            manifest.packages.iter().filter(|(_, it)| it.platforms.includes(platform))
        {
            if manifest.target.cuda.is_none()
                && catalog.recipe(name)?.is_some_and(|recipe| recipe.is_cuda)
            {
                let version =
                    package.version.first_version().and_then(|it| it.to_string().parse().ok());
                let version = version
                    .with_context(|| format!("cannot tell which `{name}` your machines can run"));
                manifest.target.cuda = Some(version.hint(
                    "give it a version, or set `cuda` under [target] to what `nvidia-smi` prints",
                )?);
            }
        }
        Ok(Self {
            manifest: manifest.into(),
            catalog: catalog.clone().into(),
            platform,
            within: Vec::new(),
        })
    }

    pub fn profile(&self) -> Result<Outline> {
        let (Manifest { packages, pypi, tools, target, .. }, platform) =
            (&*self.manifest, self.platform);
        let packages = packages.iter().filter(|(_, it)| it.platforms.includes(platform));
        let projects = pypi.iter().filter(|(_, it)| it.platforms.includes(platform));
        let mut closures = self.main(
            packages.map(|(name, package)| package.spec(name)).collect(),
            projects.map(|(name, project)| project.requirement(name)).collect(),
        )?;
        for (name, tool) in tools.iter().filter(|(_, tool)| tool.platforms.includes(platform)) {
            let role = Role::Tool { name: name.clone(), commands: tool.commands.clone() };
            closures.extend(self.closure(format!("tool:{name}"), role, tool.specs(name)?)?);
        }
        let mut wanted = closures.iter().flat_map(|closure| &closure.wanted);
        if target.cuda.is_some() || wanted.any(|wanted| wanted.recipe.uses_driver) {
            let mut stub =
                self.closure(DRIVER_STUB.into(), Role::DriverStub, vec![DRIVER_STUB.parse()?])?;
            // It stands in for a driver, so neither a driver nor the stack's age limits it.
            (stub[0].request.cuda, stub[0].request.exclude_newer) = (None, None);
            closures.extend(stub);
        }
        Ok(Outline { closures })
    }

    pub fn sdist_build(
        &self,
        project: &PackageName,
        python: &PackageSpec,
        metadata: &SdistMetadata,
    ) -> Result<Outline> {
        let mut build = self.settings(project).build;
        if metadata.compiled && build.compiler.is_none() {
            let own = self
                .manifest
                .tools
                .get_key_value(DEFAULT_COMPILER)
                .filter(|(_, it)| it.packages.is_empty());
            build.compiler = match own {
                Some((name, tool)) => tool.specs(name)?.pop(),
                None => Some(DEFAULT_COMPILER.parse()?),
            };
        }
        self.nested(project.as_str())?.build(
            &build,
            vec![python.clone()],
            metadata.build_requires.clone(),
        )
    }

    pub fn settings(&self, project: &PackageName) -> Settings {
        self.manifest.pypi.get(project).map(|project| project.settings.clone()).unwrap_or_default()
    }

    pub fn all_settings(&self) -> BTreeMap<PackageName, Settings> {
        (self.manifest.pypi.iter())
            .filter(|(_, it)| {
                it.platforms.includes(self.platform) && it.settings != Settings::default()
            })
            .map(|(name, project)| (name.clone(), project.settings.clone()))
            .collect()
    }

    fn nested(&self, label: &str) -> Result<Self> {
        let mut nested = self.clone();
        nested.within.push(label.into());
        ensure!(
            !self.within.iter().any(|it| it == label),
            "{label} needs itself: {}",
            nested.within.join(" > ")
        );
        Ok(nested)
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
        let mut closures = self.main(packages, requirements)?;
        let shared = build.pypi.iter().map(|text| Ok(parse_requirement(text)?.name));
        closures[0].shared_projects = shared.collect::<Result<_>>()?;

        let mut tools: Vec<PackageSpec> = Vec::new();
        tools.extend(
            build
                .system
                .map(|_| DEFAULT_COMPILER.parse())
                .filter(|_| build.compiler.is_none())
                .transpose()?,
        );
        tools.extend((build.system == Some(System::Cmake)).then(|| "cmake".parse()).transpose()?);
        // Later ones hide the defaults above.
        let named = build.compiler.iter().chain(&build.tools).cloned();
        let tools: BTreeMap<_, _> =
            tools.into_iter().chain(named).map(|it| (it.name.clone(), it)).collect();
        for (name, spec) in tools {
            closures.extend(self.closure(
                format!("tool:{name}"),
                Role::Tool { name, commands: None },
                vec![spec],
            )?);
        }
        Ok(Outline { closures })
    }

    fn main(
        &self,
        mut packages: Vec<PackageSpec>,
        mut requirements: Vec<String>,
    ) -> Result<Vec<ClosureOutline>> {
        if !requirements.is_empty() && !packages.iter().any(|spec| &*spec.name == "python") {
            packages.push("python".parse()?);
        }
        let mut closures = self.closure(MAIN.into(), Role::Main, packages)?;
        if !requirements.is_empty() {
            requirements.sort();
            requirements.dedup();
            closures[0].request.pypi = requirements;
            closures[0].request.pypi_settings = self.pypi_settings()?;
        }
        Ok(closures)
    }

    fn pypi_settings(&self) -> Result<Option<String>> {
        let (Manifest { indexes, constraints, .. }, settings) =
            (&*self.manifest, self.all_settings());
        if indexes.is_empty() && constraints.is_empty() && settings.is_empty() {
            return Ok(None);
        }
        let (mut contents, mut patches) = (Vec::new(), Vec::new());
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

    /// The closure that holds `specs`, then its recipes' companions.
    fn closure(
        &self,
        name: String,
        role: Role,
        specs: Vec<PackageSpec>,
    ) -> Result<Vec<ClosureOutline>> {
        let mut sources = Vec::new();
        let wanted =
            specs.into_iter().map(|spec| self.wanted(spec, &mut sources)).collect::<Result<_>>()?;
        let mut closures = vec![self.assemble(name, role, wanted, sources)?];
        let mut companions = Vec::new();
        for (companion, packages) in closures[0].wanted.iter().flat_map(|it| &it.recipe.companions)
        {
            let plain = |spec: PackageSpec| Wanted {
                packages: vec![spec.clone()],
                spec,
                recipe: Recipe::default(),
            };
            let wanted =
                Words::new(self.platform).specs(packages)?.into_iter().map(plain).collect();
            companions.push(self.assemble(
                closures[0].companion_name(companion),
                Role::Companion,
                wanted,
                Vec::new(),
            )?);
        }
        closures.extend(companions);
        Ok(closures)
    }

    /// Adds to `sources` whatever must be built for `spec`.
    fn wanted(&self, spec: PackageSpec, sources: &mut Vec<SourceOutline>) -> Result<Wanted> {
        let recipe = self.catalog.recipe(&spec.name)?.unwrap_or_default();
        if !spec.source {
            let packages = recipe.packages_for(&spec, self.platform, self.manifest.target.cuda);
            let packages = packages.with_context(|| format!("the recipe for `{spec}` is wrong"))?;
            return Ok(Wanted { spec, recipe, packages });
        }
        let source = self.catalog.source_recipe(&spec)?;
        let mut recipe = Some(recipe).filter(Recipe::only_describes).unwrap_or_default();
        recipe.env.extend(&source.env, str::to_string);
        recipe.optional_libraries.extend(source.optional_libraries.iter().cloned());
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
        let (mut packages, mut depends) = (Vec::new(), Vec::new());
        for spec in &specs {
            let wanted = nested.wanted(spec.clone(), sources)?;
            let direct = if spec.source { std::slice::from_ref(spec) } else { &wanted.packages };
            depends.extend(direct.iter().map(|spec| spec.name.to_string()));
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
        name: String,
        role: Role,
        wanted: Vec<Wanted>,
        sources: Vec<SourceOutline>,
    ) -> Result<ClosureOutline> {
        let mut conda: Vec<_> =
            wanted.iter().flat_map(|it| &it.packages).map(PackageSpec::match_spec).collect();
        conda.sort();
        conda.dedup();
        let built = wanted.iter().filter(|it| it.spec.source);
        let source: BTreeSet<_> = built.map(|it| it.spec.name.to_string()).collect();
        let Manifest { channels, target, exclude_newer, .. } = &*self.manifest;
        let channels =
            if channels.is_empty() { vec![DEFAULT_CHANNEL.into()] } else { channels.clone() };
        let names: Vec<_> = channels.iter().map(|channel| channel_name(channel)).collect();
        if let Some((_, twice)) =
            names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
        {
            bail!("two of the channels are called `{twice}`, and a lock could not tell them apart");
        }
        // A build's tools are not part of the stack, so its date does not bind them.
        let is_build_tool = !self.within.is_empty() && role != Role::Main;
        let request = Request {
            channels: names,
            glibc: target.glibc.unwrap_or(DEFAULT_GLIBC),
            cuda: target.cuda,
            exclude_newer: exclude_newer
                .filter(|_| !is_build_tool && role != Role::Companion)
                .map(|date| date.0),
            conda,
            source: source.into_iter().collect(),
            pypi: Vec::new(),
            pypi_settings: None,
        };
        let (platform, outliner, shared_projects) = (self.platform, self.clone(), Vec::new());
        Ok(ClosureOutline {
            platform,
            name,
            role,
            wanted,
            sources,
            channels,
            request,
            shared_projects,
            outliner,
        })
    }
}
