//! Applies recipes to a manifest, which gives the closures that it needs on one platform.

use anyhow::{Context, Result, bail, ensure};

use super::Catalog;
use crate::error::Hint;
use crate::formats::lock::{Closure, CondaPackage, Lock, Request, channel_name};
use crate::formats::manifest::{Manifest, Tool};
use crate::formats::name::Name;
use crate::formats::platform::{MajorMinor, Platform};
use crate::formats::recipe::{Recipe, Words};
use crate::formats::spec::{Constraint, PackageSpec};

pub const MAIN: &str = "main";
/// Both a closure and the recipe that fills it.
pub const DRIVER_STUB: &str = "driver-stub";

pub const DEFAULT_CHANNEL: &str = "conda-forge";
/// Fixed, so that a lock does not depend on the machine that wrote it.
const DEFAULT_GLIBC: MajorMinor = MajorMinor(2, 28);

pub struct Outline {
    /// The main closure comes first.
    pub closures: Vec<ClosureOutline>,
}

pub struct ClosureOutline {
    pub platform: Platform,
    pub name: String,
    pub role: Role,
    pub wanted: Vec<Wanted>,
    /// As the manifest has them, which may be addresses. The request has only their names.
    pub channels: Vec<String>,
    pub request: Request,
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
    /// The conda packages that stand for it.
    pub packages: Vec<PackageSpec>,
}

struct Outliner<'a> {
    manifest: &'a Manifest,
    catalog: &'a Catalog,
    platform: Platform,
    closures: Vec<ClosureOutline>,
}

impl Outline {
    pub fn new(manifest: &Manifest, catalog: &Catalog, platform: Platform) -> Result<Self> {
        let mut outliner = Outliner { manifest, catalog, platform, closures: Vec::new() };
        outliner.add_main()?;
        for (name, tool) in
            manifest.tools.iter().filter(|(_, tool)| tool.platforms.includes(platform))
        {
            outliner.add_tool(name, tool)?;
        }
        let mut wanted = outliner.closures.iter().flat_map(|closure| &closure.wanted);
        if manifest.target.cuda.is_some() || wanted.any(|wanted| wanted.recipe.uses_driver) {
            outliner.add_driver_stub()?;
        }
        Ok(Self { closures: outliner.closures })
    }
}

impl ClosureOutline {
    /// This closure in `lock`, unless the manifest has changed since.
    pub fn fresh_in<'l>(&self, lock: &'l Lock) -> Option<&'l Closure> {
        lock.closure(self.platform, &self.name).filter(|locked| locked.request == self.request)
    }

    pub fn locked_in<'l>(&self, lock: &'l Lock) -> Result<&'l Closure> {
        let stale = || {
            format!(
                "the lock does not match the manifest's closure `{}` for {}",
                self.name, self.platform
            )
        };
        self.fresh_in(lock).with_context(stale).hint("run `mlpkg lock`")
    }

    /// The manifest's channel that a locked package is from.
    pub fn channel_of<'a>(&'a self, package: &'a CondaPackage) -> &'a str {
        let found = self.channels.iter().find(|channel| channel_name(channel) == package.channel);
        found.unwrap_or(&package.channel)
    }

    pub fn companion_name(&self, companion: &Name) -> String {
        format!("{}+{companion}", self.name)
    }

    /// Whether the user asked for this conda package, rather than for something that needs it.
    pub fn names(&self, package: &str) -> bool {
        self.wanted.iter().flat_map(|wanted| &wanted.packages).any(|spec| &*spec.name == package)
    }
}

impl Outliner<'_> {
    fn add_main(&mut self) -> Result<()> {
        let (Manifest { packages, pypi, .. }, platform) = (self.manifest, self.platform);
        let mut specs: Vec<_> = (packages.iter())
            .filter(|(_, package)| package.platforms.includes(platform))
            .map(|(name, package)| PackageSpec {
                name: name.clone(),
                version: package.version.clone(),
            })
            .collect();
        let requirements: Vec<_> = (pypi.iter())
            .filter(|(_, project)| project.platforms.includes(platform))
            .map(|(name, project)| project.requirement(name))
            .collect();
        if !requirements.is_empty() && !specs.iter().any(|spec| &*spec.name == "python") {
            specs.push("python".parse()?);
        }
        self.add(MAIN.into(), Role::Main, self.through_recipes(specs)?)?;
        self.closures[0].request.pypi = requirements;
        Ok(())
    }

    fn add_tool(&mut self, name: &Name, tool: &Tool) -> Result<()> {
        let specs = if tool.packages.is_empty() {
            vec![PackageSpec { name: name.clone(), version: tool.version.clone() }]
        } else {
            ensure!(
                tool.version.is_any(),
                "the tool `{name}` has both `version` and `packages`; keep one"
            );
            tool.packages.clone()
        };
        let role = Role::Tool { name: name.clone(), commands: tool.commands.clone() };
        self.add(format!("tool:{name}"), role, self.through_recipes(specs)?)
    }

    fn add_driver_stub(&mut self) -> Result<()> {
        let spec = PackageSpec { name: DRIVER_STUB.parse()?, version: Constraint::default() };
        self.add(DRIVER_STUB.into(), Role::DriverStub, self.through_recipes(vec![spec])?)?;
        // It stands in for a driver, so no driver limits it.
        self.closures.last_mut().into_iter().for_each(|stub| stub.request.cuda = None);
        Ok(())
    }

    fn through_recipes(&self, specs: Vec<PackageSpec>) -> Result<Vec<Wanted>> {
        let wanted = |spec: PackageSpec| {
            let recipe = self.catalog.recipe(&spec.name)?.unwrap_or_default();
            let packages = recipe.packages_for(&spec, self.platform);
            let packages = packages.with_context(|| format!("the recipe for `{spec}` is wrong"))?;
            Ok(Wanted { spec, recipe, packages })
        };
        specs.into_iter().map(wanted).collect()
    }

    fn add(&mut self, name: String, role: Role, wanted: Vec<Wanted>) -> Result<()> {
        let packages = wanted.iter().flat_map(|wanted| &wanted.packages);
        let mut conda: Vec<_> = packages.map(PackageSpec::match_spec).collect();
        conda.sort();
        conda.dedup();
        let Manifest { channels, target, .. } = self.manifest;
        let channels =
            if channels.is_empty() { vec![DEFAULT_CHANNEL.into()] } else { channels.clone() };
        let names: Vec<_> = channels.iter().map(|channel| channel_name(channel)).collect();
        if let Some((_, twice)) =
            names.iter().enumerate().find(|(at, name)| names[..*at].contains(name))
        {
            bail!("two of the channels are called `{twice}`, and a lock could not tell them apart");
        }
        let request = Request {
            channels: names,
            glibc: target.glibc.unwrap_or(DEFAULT_GLIBC),
            cuda: target.cuda,
            conda,
            pypi: Vec::new(),
            pypi_settings: None,
            exclude_newer: None,
        };
        let closure =
            ClosureOutline { platform: self.platform, name, role, wanted, channels, request };
        let companions: Vec<_> =
            (closure.wanted.iter().flat_map(|wanted| &wanted.recipe.companions))
                .map(|(companion, packages)| (closure.companion_name(companion), packages.clone()))
                .collect();
        self.closures.push(closure);
        for (name, packages) in companions {
            let plain = |spec: PackageSpec| Wanted {
                packages: vec![spec.clone()],
                spec,
                recipe: Recipe::default(),
            };
            let specs = Words::new(self.platform).specs(&packages)?;
            self.add(name, Role::Companion, specs.into_iter().map(plain).collect())?;
        }
        Ok(())
    }
}
