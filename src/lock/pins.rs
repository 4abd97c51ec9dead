//! The closures of a profile or of a build, with every file pinned.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use uv_normalize::PackageName;

use super::entries::{
    CondaPackage, Pin, PinnedWheel, ProjectNeed, Request, SdistMetadata, SolverRules,
};
use super::found::Found;
use super::packages::{ListedPackage, PackageId, PackageList};
use crate::names::closure_id::ClosureId;
use crate::names::digest::Sha256;
use crate::names::name::{Name, plain};
use crate::names::platform::Platform;
use crate::python::Target;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Pins {
    /// Sorted by variant, then platform, then name.
    #[serde(default, rename = "closure")]
    pub closures: Vec<PinnedClosure>,
}

/// Packages that were solved together, and that share one prefix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PinnedClosure {
    /// Absent for the closures of the manifest as it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<Name>,
    pub platform: Platform,
    pub name: String,
    /// For a companion, the name of the closure that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serves: Option<String>,
    /// The recipes that were asked for, in the order in which they apply: `gcc`, or `source:flex`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recipes: Vec<String>,
    /// For a tool, the packages whose commands it offers.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub offers: BTreeSet<Name>,
    /// The packages that neither the request nor another package names, such as what wheels take
    /// for granted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub implied: BTreeSet<String>,
    /// The conda packages that others name, and that a PyPI project has taken over from.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub replaced: BTreeSet<String>,
    pub request: Request,
    #[serde(default, skip_serializing_if = "SolverRules::are_default")]
    pub rules: SolverRules,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conda: Vec<CondaPackage>,
    #[serde(default, rename = "wheel", skip_serializing_if = "Vec::is_empty")]
    pub wheels: Vec<PinnedWheel>,
    #[serde(default, rename = "sdist", skip_serializing_if = "Vec::is_empty")]
    pub sdists: Vec<PinnedSdist>,
    /// Each comes after those that it needs.
    #[serde(default, rename = "source", skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<PinnedSource>,
}

/// A PyPI project that is built: from an sdist, a git commit or a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PinnedSdist {
    pub name: PackageName,
    #[serde(deserialize_with = "plain")]
    pub version: String,
    pub pin: Pin,
    /// What `git describe` said, for a project that takes its version from tags.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub describe: Option<String>,
    /// For a project from no index, a hash of the manifest's path or address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// Absent where the manifest names no index or link page, and in format 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub found: Option<Found>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<ProjectNeed>,
    pub metadata: SdistMetadata,
    /// What its build sees.
    pub build: Pins,
}

/// A package that a recipe builds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PinnedSource {
    #[serde(deserialize_with = "plain")]
    pub name: String,
    #[serde(deserialize_with = "plain")]
    pub version: String,
    /// The hashes of the files that the recipe downloads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sha256: Vec<Sha256>,
    /// The names of what it needs at run time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends: Vec<String>,
    /// What its build sees.
    pub build: Pins,
}

impl Pins {
    pub fn new(mut closures: Vec<PinnedClosure>) -> Self {
        closures.sort_by(|left, right| left.key().cmp(&right.key()));
        Self { closures }
    }

    /// The closures of `variant`, as if they were the only ones.
    pub fn of_variant(&self, variant: Option<&Name>) -> Self {
        let own = self.closures.iter().filter(|closure| closure.variant.as_ref() == variant);
        Self {
            closures: own
                .map(|closure| PinnedClosure { variant: None, ..closure.clone() })
                .collect(),
        }
    }

    /// The closures of `platform` that belong to no variant.
    pub fn on(&self, platform: Platform) -> impl Iterator<Item = &PinnedClosure> + Clone {
        let closures = self.closures.iter();
        closures.filter(move |closure| closure.variant.is_none() && closure.platform == platform)
    }

    pub fn closure(&self, platform: Platform, id: &ClosureId) -> Option<&PinnedClosure> {
        let name = id.to_string();
        self.on(platform).find(|closure| closure.name == name)
    }

    pub fn has_builds(&self, platform: Platform) -> bool {
        self.on(platform).any(|closure| closure.builds().next().is_some())
    }

    /// Every closure, those of builds included.
    pub fn all_closures(&self) -> Vec<&PinnedClosure> {
        let nested = self.closures.iter().flat_map(PinnedClosure::builds);
        self.closures.iter().chain(nested.flat_map(Self::all_closures)).collect()
    }

    /// Calls `change` for every closure, those of builds included.
    pub fn change_all(&mut self, change: &impl Fn(&mut PinnedClosure)) {
        for closure in &mut self.closures {
            change(closure);
            closure.sources.iter_mut().for_each(|source| source.build.change_all(change));
            closure.sdists.iter_mut().for_each(|sdist| sdist.build.change_all(change));
        }
    }
}

impl PinnedSource {
    pub fn label(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    /// Whether the two are the same, but for what recipes add once all is solved.
    pub fn has_pins_of(&self, other: &Self) -> bool {
        let bare = |source: &Self| {
            let mut bare = source.clone();
            bare.build.change_all(&|closure| {
                closure.serves = None;
                closure.recipes.clear();
                closure.offers.clear();
            });
            bare
        };
        bare(self) == bare(other)
    }
}

impl PinnedClosure {
    pub fn empty(platform: Platform, name: &str, request: Request) -> Self {
        Self {
            variant: None,
            platform,
            name: name.into(),
            serves: None,
            recipes: Vec::new(),
            offers: BTreeSet::new(),
            implied: BTreeSet::new(),
            replaced: BTreeSet::new(),
            request,
            rules: SolverRules::default(),
            conda: Vec::new(),
            wheels: Vec::new(),
            sdists: Vec::new(),
            sources: Vec::new(),
        }
    }

    pub fn id(&self) -> Result<ClosureId> {
        ClosureId::parse(&self.name, self.serves.as_deref())
    }

    /// No two closures of a lock have the same.
    pub(super) fn key(&self) -> (&Option<Name>, Platform, &str) {
        (&self.variant, self.platform, &self.name)
    }

    pub fn builds(&self) -> impl Iterator<Item = &Pins> {
        let of_recipes = self.sources.iter().map(|source| &source.build);
        of_recipes.chain(self.sdists.iter().map(|sdist| &sdist.build))
    }

    /// The names of [`Self::recipes`].
    pub fn recipe_names(&self) -> impl Iterator<Item = &str> {
        self.recipes.iter().map(|spec| spec.trim_start_matches("source:"))
    }

    /// The name of each package, of whatever kind.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let conda = self.conda.iter().map(|package| package.name.as_str());
        let sources = self.sources.iter().map(|source| source.name.as_str());
        conda.chain(sources).chain(self.pinned_projects().map(|(name, ..)| name.as_str()))
    }

    pub fn packages(&self) -> PackageList<'_> {
        let sources = (self.sources.iter())
            .map(|source| ListedPackage::of_recipe(&source.name, &source.version, &source.depends));
        let wheels = self.wheels.iter().map(|wheel| {
            let needs = wheel.depends.iter().map(|need| &need.name);
            ListedPackage::of_wheel(&wheel.name, &wheel.version, needs)
        });
        let sdists = self.sdists.iter().map(|sdist| {
            let needs = sdist.depends.iter().map(|need| &need.name);
            ListedPackage::of_sdist(&sdist.name, &sdist.version, needs)
        });
        PackageList::new(&self.request, &self.conda, sources.chain(wheels).chain(sdists))
    }

    /// The name, the version and the needs of each wheel and sdist.
    pub fn pinned_projects(&self) -> impl Iterator<Item = (&PackageName, &String, &[ProjectNeed])> {
        let wheels = self.wheels.iter().map(|wheel| (&wheel.name, &wheel.version, &*wheel.depends));
        wheels.chain(self.sdists.iter().map(|sdist| (&sdist.name, &sdist.version, &*sdist.depends)))
    }

    /// The version of each PyPI project, whoever provides it.
    pub fn projects(&self) -> BTreeMap<&PackageName, &String> {
        project_versions(
            &self.conda,
            self.pinned_projects().map(|(name, version, _)| (name, version)),
        )
    }

    /// The version of its Python, whether conda or a recipe provides it.
    pub fn python_version(&self) -> Option<&str> {
        let conda = self.conda.iter().map(|package| (&package.name, &package.version));
        let built = self.sources.iter().map(|source| (&source.name, &source.version));
        conda.chain(built).find(|(name, _)| *name == "python").map(|(_, version)| version.as_str())
    }

    /// The interpreter that its PyPI projects are for.
    pub fn python_target(&self) -> Result<Target> {
        let version = self.python_version().context("PyPI projects need the package `python`")?;
        let named = |name: &str| self.conda.iter().find(|package| package.name == name);
        // Builds end in the ABI's tag: `4_cp37m`, `h9a34b6e_0_cp313t`.
        let mut tags = ["python_abi", "python"]
            .into_iter()
            .filter_map(|name| named(name)?.build.rsplit('_').next());
        let is_abi = |tag: &&str| {
            let digits = tag.strip_prefix("cp").unwrap_or_default();
            digits.starts_with(|first: char| first.is_ascii_digit())
        };
        let odd = || format!("Python {version} has an odd version");
        Ok(Target {
            platform: self.platform,
            glibc: self.request.glibc,
            python: version.parse().with_context(odd)?,
            abi: tags.find(is_abi).map(String::from),
        })
    }

    /// Notes what is here though nothing names it, and what is named though a project took its
    /// place. Any later surplus or gap is then damage.
    pub fn note_exceptions(&mut self) {
        let packages = self.packages();
        let reached = packages.reached_from(packages.asked_for());
        let unreached = packages.iter().filter(|package| !reached.contains(&package.id));
        let implied = unreached.map(|package| package.id.to_string()).collect();

        let mut absent: BTreeSet<_> =
            self.conda.iter().flat_map(CondaPackage::dependency_names).collect();
        let has_projects = self.pinned_projects().next().is_some();
        absent.retain(|name| has_projects && !name.starts_with("__"));
        absent.retain(|name| packages.get(PackageId::conda(name)).is_none());
        let replaced: Vec<_> = absent.into_iter().map(String::from).collect();
        self.replaced.extend(replaced);
        self.implied = implied;
    }
}

/// The projects that `conda` holds, and over them those that are `pinned` from PyPI.
pub(crate) fn project_versions<'a>(
    conda: &'a [CondaPackage],
    pinned: impl Iterator<Item = (&'a PackageName, &'a String)>,
) -> BTreeMap<&'a PackageName, &'a String> {
    conda.iter().flat_map(|package| &package.provides).chain(pinned).collect()
}
