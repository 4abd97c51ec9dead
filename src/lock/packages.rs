//! A closure's packages of every kind in one list, with what each of them needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use uv_normalize::PackageName;

use super::entries::{CondaPackage, Request, name_in_spec};

/// conda and PyPI hand out names on their own, so one name may stand for two packages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ecosystem {
    /// What a recipe builds stands in for the conda package of its name.
    Conda,
    Pypi,
}

/// Its text is a spec as `install` takes it: `zlib`, or `pypi:numpy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PackageId<'a> {
    pub name: &'a str,
    pub ecosystem: Ecosystem,
}

pub(crate) struct ListedPackage<'a> {
    pub id: PackageId<'a>,
    pub version: &'a str,
    pub build: Option<&'a str>,
    /// A channel's name, `pypi`, `sdist` or `source`.
    pub origin: &'a str,
    /// In a [`PackageList`], these are sorted and all in the list.
    pub needs: Vec<PackageId<'a>>,
}

pub(crate) struct PackageList<'a> {
    /// They are sorted by their ids.
    packages: Vec<ListedPackage<'a>>,
    /// The conda package that holds each project.
    providers: BTreeMap<&'a str, PackageId<'a>>,
    request: &'a Request,
}

impl Ecosystem {
    /// Splits a name that a user typed from the prefix that says what kind it is, if there is one.
    pub fn split(typed: &str) -> (Option<Self>, &str) {
        match typed.split_once(':') {
            Some(("pypi", name)) => (Some(Self::Pypi), name),
            Some(("tool" | "source", name)) => (Some(Self::Conda), name),
            _ => (None, typed),
        }
    }
}

impl<'a> PackageId<'a> {
    pub fn conda(name: &'a str) -> Self {
        Self { name, ecosystem: Ecosystem::Conda }
    }

    pub fn pypi(name: &'a str) -> Self {
        Self { name, ecosystem: Ecosystem::Pypi }
    }

    pub fn parse(text: &'a str) -> Self {
        text.strip_prefix("pypi:").map_or(Self::conda(text), Self::pypi)
    }
}

impl fmt::Display for PackageId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ecosystem {
            Ecosystem::Conda => f.write_str(self.name),
            Ecosystem::Pypi => write!(f, "pypi:{}", self.name),
        }
    }
}

impl<'a> ListedPackage<'a> {
    pub fn of_recipe(name: &'a str, version: &'a str, needs: &'a [String]) -> Self {
        let needs = needs.iter().map(|name| PackageId::conda(name)).collect();
        Self { id: PackageId::conda(name), version, build: None, origin: "source", needs }
    }

    pub fn of_wheel(
        name: &'a PackageName,
        version: &'a str,
        needs: impl IntoIterator<Item = &'a PackageName>,
    ) -> Self {
        let needs = needs.into_iter().map(|name| PackageId::pypi(name.as_str())).collect();
        Self { id: PackageId::pypi(name.as_str()), version, build: None, origin: "pypi", needs }
    }

    pub fn of_sdist(
        name: &'a PackageName,
        version: &'a str,
        needs: impl IntoIterator<Item = &'a PackageName>,
    ) -> Self {
        Self { origin: "sdist", ..Self::of_wheel(name, version, needs) }
    }

    fn of_conda(package: &'a CondaPackage) -> Self {
        Self {
            id: PackageId::conda(&package.name),
            version: &package.version,
            build: Some(&package.build),
            origin: &package.channel,
            needs: package.dependency_names().map(PackageId::conda).collect(),
        }
    }
}

impl<'a> PackageList<'a> {
    pub fn new(
        request: &'a Request,
        conda: &'a [CondaPackage],
        others: impl IntoIterator<Item = ListedPackage<'a>>,
    ) -> Self {
        let mut providers = BTreeMap::new();
        for package in conda {
            let provider = PackageId::conda(&package.name);
            providers.extend(package.provides.keys().map(|project| (project.as_str(), provider)));
        }
        let mut packages: Vec<_> =
            conda.iter().map(ListedPackage::of_conda).chain(others).collect();
        packages.sort_by_key(|package| package.id);
        let mut list = Self { packages, providers, request };
        let met = |package: &ListedPackage| -> BTreeSet<_> {
            package.needs.iter().filter_map(|&needed| list.meeting(needed)).collect()
        };
        let needs: Vec<_> = list.iter().map(met).collect();
        for (package, needs) in list.packages.iter_mut().zip(needs) {
            package.needs = needs.into_iter().collect();
        }
        list
    }

    /// They come sorted by name.
    pub fn iter(&self) -> impl Iterator<Item = &ListedPackage<'a>> {
        self.packages.iter()
    }

    pub fn get(&self, id: PackageId) -> Option<&ListedPackage<'a>> {
        let position = self.packages.binary_search_by(|package| package.id.cmp(&id)).ok()?;
        Some(&self.packages[position])
    }

    /// The package that answers a need for `needed`. A conda package may hold a project, and a
    /// project may have taken over from the conda package of its name.
    pub fn meeting(&self, needed: PackageId) -> Option<PackageId<'a>> {
        let own = |id| self.get(id).map(|package| package.id);
        own(needed).or_else(|| match needed.ecosystem {
            Ecosystem::Pypi => self.providers.get(needed.name).copied(),
            Ecosystem::Conda => own(PackageId::pypi(needed.name)),
        })
    }

    /// The package that a user means by `name`. Unless they say which, conda's comes first.
    pub fn called(&self, name: &str, ecosystem: Option<Ecosystem>) -> Option<PackageId<'a>> {
        let conda = || self.get(PackageId::conda(name)).map(|package| package.id);
        let project = || self.meeting(PackageId::pypi(name.parse::<PackageName>().ok()?.as_str()));
        match ecosystem {
            Some(Ecosystem::Conda) => conda(),
            Some(Ecosystem::Pypi) => project(),
            None => conda().or_else(project),
        }
    }

    /// What the manifest, or one of its recipes, names.
    pub fn asked_for(&self) -> BTreeSet<PackageId<'a>> {
        let Request { conda, source, pypi, .. } = self.request;
        let packages = conda.iter().chain(source).map(|spec| PackageId::conda(name_in_spec(spec)));
        let projects = pypi.iter().filter_map(|text| name_in_spec(text).parse().ok());
        let projects = projects
            .filter_map(|project: PackageName| self.meeting(PackageId::pypi(project.as_str())));
        packages.filter_map(|id| self.meeting(id)).chain(projects).collect()
    }

    /// Those of `roots` that are here, and all that they need in turn.
    pub fn reached_from<'r>(
        &self,
        roots: impl IntoIterator<Item = PackageId<'r>>,
    ) -> BTreeSet<PackageId<'a>> {
        let mut reached = BTreeSet::new();
        let mut pending: Vec<_> = roots.into_iter().filter_map(|root| self.get(root)).collect();
        while let Some(package) = pending.pop() {
            if reached.insert(package.id) {
                pending.extend(package.needs.iter().filter_map(|&needed| self.get(needed)));
            }
        }
        reached
    }
}
