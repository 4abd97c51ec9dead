//! Who needs what in a closure.

use std::collections::BTreeSet;

use serde::Serialize;
use uv_normalize::PackageName;

use crate::lock::{Closure, Lock, Package};

pub struct Graph<'a> {
    closure: &'a Closure,
    packages: Vec<Package<'a>>,
    /// What the manifest, or one of its recipes, names.
    asked: BTreeSet<&'a str>,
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

/// Of the packages in any closure.
pub fn names(lock: &Lock) -> BTreeSet<String> {
    lock.closures.iter().flat_map(Closure::packages).map(|it| it.name.into()).collect()
}

impl<'a> Graph<'a> {
    pub fn of(closure: &'a Closure) -> Self {
        let packages = closure.packages();
        let specs = [&closure.request.conda, &closure.request.source, &closure.request.pypi]
            .into_iter()
            .flatten();
        let in_name = |c: char| c.is_ascii_alphanumeric() || "+-._".contains(c);
        let asked = specs.filter_map(|spec| spec.split(|c| !in_name(c)).next());
        Self { asked: asked.map(|name| closure.owner(name)).collect(), closure, packages }
    }

    /// From what was asked for, and from what nothing needs, down.
    pub fn tree(&self) -> Vec<Node<'a>> {
        let is_root =
            |it: &&Package| self.asked.contains(it.name) || self.dependents(it).is_empty();
        let mut seen = BTreeSet::new();
        let roots = self.packages.iter().filter(is_root);
        roots.map(|root| self.node(root, Self::dependencies, &mut seen)).collect()
    }

    /// From the package `name` up, if it is here.
    pub fn why(&self, name: &str) -> Option<Node<'a>> {
        let project = name.parse::<PackageName>().ok();
        let spellings = [Some(name), project.as_ref().map(|it| self.closure.owner(it.as_str()))];
        let package = self.packages.iter().find(|it| spellings.contains(&Some(it.name)))?;
        Some(self.node(package, Self::dependents, &mut BTreeSet::new()))
    }

    fn node(
        &self,
        package: &Package<'a>,
        next: for<'s> fn(&'s Self, &Package) -> Vec<&'s Package<'a>>,
        seen: &mut BTreeSet<&'a str>,
    ) -> Node<'a> {
        let (name, version, mut children) = (package.name, package.version, next(self, package));
        let repeated = !seen.insert(name) && !children.is_empty();
        if repeated {
            children.clear();
        }
        let children = children.into_iter().map(|child| self.node(child, next, seen)).collect();
        Node { name, version, asked: self.asked.contains(name), repeated, children }
    }

    fn dependencies(&self, of: &Package) -> Vec<&Package<'a>> {
        self.packages.iter().filter(|it| of.depends.contains(&it.name)).collect()
    }

    fn dependents(&self, of: &Package) -> Vec<&Package<'a>> {
        self.packages.iter().filter(|it| it.depends.contains(&of.name)).collect()
    }
}
