//! Who needs what in a closure.

use std::collections::BTreeSet;

use serde::Serialize;

use super::packages::{Ecosystem, ListedPackage, PackageId, PackageList};

pub struct Graph<'a> {
    packages: PackageList<'a>,
    asked: BTreeSet<PackageId<'a>>,
}

/// A package, with what it needs or with what needs it.
#[derive(Serialize)]
pub struct Node<'a> {
    pub name: &'a str,
    pub version: &'a str,
    pub asked: bool,
    /// Set where the children are left out because an earlier node has them.
    pub repeated: bool,
    pub children: Vec<Node<'a>>,
}

impl<'a> Graph<'a> {
    pub(crate) fn new(packages: PackageList<'a>) -> Self {
        Self { asked: packages.asked_for(), packages }
    }

    /// The trees that start at what was asked for, and at what nothing needs.
    pub fn tree(&self) -> Vec<Node<'a>> {
        let is_root = |package: &&ListedPackage| {
            self.asked.contains(&package.id) || self.dependents(package).is_empty()
        };
        let mut seen = BTreeSet::new();
        let roots = self.packages.iter().filter(is_root);
        roots.map(|root| self.node(root, Self::dependencies, &mut seen)).collect()
    }

    /// The tree of what needs the package `name`, if that is here. `pypi:NAME` means a project.
    pub fn why(&self, name: &str) -> Option<Node<'a>> {
        let (ecosystem, name) = Ecosystem::split(name);
        let package = self.packages.get(self.packages.called(name, ecosystem)?)?;
        Some(self.node(package, Self::dependents, &mut BTreeSet::new()))
    }

    fn node(
        &self,
        package: &ListedPackage<'a>,
        next: for<'s> fn(&'s Self, &ListedPackage) -> Vec<&'s ListedPackage<'a>>,
        seen: &mut BTreeSet<PackageId<'a>>,
    ) -> Node<'a> {
        let ListedPackage { id, version, .. } = *package;
        let mut children = next(self, package);
        let repeated = !seen.insert(id) && !children.is_empty();
        if repeated {
            children.clear();
        }
        let children = children.into_iter().map(|child| self.node(child, next, seen)).collect();
        Node { name: id.name, version, asked: self.asked.contains(&id), repeated, children }
    }

    fn dependencies(&self, of: &ListedPackage) -> Vec<&ListedPackage<'a>> {
        of.needs.iter().filter_map(|&needed| self.packages.get(needed)).collect()
    }

    fn dependents(&self, of: &ListedPackage) -> Vec<&ListedPackage<'a>> {
        self.packages.iter().filter(|package| package.needs.contains(&of.id)).collect()
    }
}
