//! Lets go of pins, and of the shipped recipes that a lock keeps, on request.

use anyhow::Result;
use uv_normalize::PackageName;

use crate::catalog::{ClosureOutline, Kept};
use crate::lock::{Ecosystem, LockFile, PinnedClosure};
use crate::names::closure_id::ClosureId;
use crate::names::name::Name;

/// Which pins may move even though they still fit the manifest.
pub(crate) enum Loosening {
    Nothing,
    Named(Vec<UpdatedName>),
    Everything,
}

/// A conda package, a PyPI project, a recipe or a tool.
pub(crate) struct UpdatedName {
    pub name: Name,
    /// Without one, it means a closure's conda package, or its project if it has no such package.
    pub ecosystem: Option<Ecosystem>,
}

impl Loosening {
    /// The recipes and seeds of `lock` that stay.
    pub fn kept(&self, lock: &LockFile) -> Result<Kept> {
        if let Self::Everything = self {
            return Ok(Kept::default());
        }
        let mut kept = Kept::of(lock)?;
        for UpdatedName { name, .. } in self.names() {
            let tool = ClosureId::Tool(name.clone()).to_string();
            let of_tool = lock.pins.closures.iter().filter(|closure| closure.name == tool);
            of_tool.flat_map(PinnedClosure::recipe_names).for_each(|recipe| kept.release(recipe));
            kept.release(name);
        }
        Ok(kept)
    }

    /// The pins of `previous` that stay preferred, or `None` if this update does not concern it.
    pub(super) fn loosen(
        &self,
        outline: &ClosureOutline,
        previous: &PinnedClosure,
    ) -> Option<PinnedClosure> {
        let is_tool = |name: &Name| outline.id == ClosureId::Tool(name.clone());
        match self {
            Self::Nothing => return None,
            Self::Named(_) if !self.packages().any(is_tool) => {}
            Self::Named(_) | Self::Everything => return Some(outline.unsolved()),
        }
        let wanted = outline.wanted.iter();
        let wanted = wanted.filter(|wanted| self.packages().any(|name| *name == wanted.spec.name));
        let of_recipes = wanted.flat_map(|wanted| &wanted.packages).map(|spec| &spec.name);
        let packages: Vec<_> = of_recipes.chain(self.packages()).map(|name| &**name).collect();
        let projects = self.projects(previous);

        let mut kept = previous.clone();
        kept.conda.retain(|package| !packages.contains(&&*package.name));
        kept.sources.retain(|source| !packages.contains(&&*source.name));
        kept.wheels.retain(|wheel| !projects.contains(&wheel.name));
        kept.sdists.retain(|sdist| !projects.contains(&sdist.name));
        (kept != *previous).then_some(kept)
    }

    fn names(&self) -> &[UpdatedName] {
        match self {
            Self::Named(names) => names,
            Self::Nothing | Self::Everything => &[],
        }
    }

    fn packages(&self) -> impl Iterator<Item = &Name> {
        let names = self.names().iter();
        names
            .filter(|updated| updated.ecosystem != Some(Ecosystem::Pypi))
            .map(|updated| &updated.name)
    }

    fn projects(&self, closure: &PinnedClosure) -> Vec<PackageName> {
        let packages = closure.packages();
        let is_project = |updated: &&UpdatedName| {
            packages
                .called(&updated.name, updated.ecosystem)
                .is_some_and(|id| id.ecosystem == Ecosystem::Pypi)
        };
        self.names()
            .iter()
            .filter(is_project)
            .filter_map(|updated| updated.name.parse().ok())
            .collect()
    }
}
