//! What outlines said of locks and of presenting, before plans did.

use anyhow::Result;
use uv_normalize::PackageName;

use super::lock::{Closure, Lock, SourcePackage};
use crate::catalog::{Catalog, ClosureOutline, Outline, SourceOutline};
use crate::lock::{CondaPackage, channel_called, is_address};
use crate::manifest::Manifest;
use crate::names::name::Name;
use crate::names::platform::Platform;
use crate::plan::Place;
use crate::recipes::recipe::{Recipe, Words, describing};

impl Outline {
    pub fn new(manifest: &Manifest, catalog: &Catalog, platform: Platform) -> Result<Self> {
        Self::of(&manifest.clone().into(), catalog, platform)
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
        self.manifest_file()
    }

    /// This closure in `lock`, unless the manifest or a recipe has changed since.
    pub fn fresh_in<'l>(&self, lock: &'l Lock) -> Option<&'l Closure> {
        self.locked_in(lock).ok()
    }

    pub fn locked_in<'l>(&self, lock: &'l Lock) -> Result<&'l Closure> {
        self.locked_among(&lock.pins_as_format_2())?;
        Ok(lock.closure(self.platform, &self.name).expect("its pins were just found"))
    }

    /// The manifest's channel that a locked package is from.
    pub fn channel_of<'a>(&'a self, package: &'a CondaPackage) -> Result<&'a str> {
        channel_called(&self.channels, &package.channel, &package.name)
    }

    pub fn has_address_for_channel(&self, package: &CondaPackage) -> bool {
        self.channel_of(package).is_ok_and(is_address)
    }

    pub fn has_address_for_project(&self, project: &PackageName) -> bool {
        Place::of(project, None, self.manifest_file(), self.catalog().folder()).is_own_address()
    }

    /// Those that describe one of `members`, then those that were asked for.
    pub fn recipes<'a>(&self, members: impl Iterator<Item = &'a str>) -> Result<Vec<Recipe>> {
        let asked_for = |name: &str| self.wanted.iter().any(|wanted| &*wanted.spec.name == name);
        let described = describing(members, asked_for, |name| self.catalog().recipe(name))?;
        let wanted = self.wanted.iter().map(|wanted| wanted.recipe.clone());
        Ok(described.into_iter().map(|(_, recipe)| recipe).chain(wanted).collect())
    }

    /// The words of a manifest, given where each closure is by its name.
    pub fn words(&self, prefix_of: impl Fn(&str) -> String) -> Words {
        Words::of_closure(self.platform, &self.id, |closure| prefix_of(&closure.to_string()))
    }

    /// A recipe also knows where its own companions are.
    pub fn recipe_words(&self, recipe: &Recipe, prefix_of: impl Fn(&str) -> String) -> Words {
        let mut words = self.words(&prefix_of);
        let all = self.wanted.iter().map(|wanted| &wanted.recipe);
        let owner = self.wanted.iter().find(|wanted| wanted.recipe.companions == recipe.companions);
        let name = owner.map_or("", |wanted| &wanted.spec.name);
        for (word, companion) in recipe.companion_ids(name, &self.id, all) {
            words = words.with(&word, prefix_of(&companion.to_string()));
        }
        words
    }

    pub fn companion_name(&self, companion: &Name) -> String {
        self.id.companion(companion).to_string()
    }
}

impl SourceOutline {
    /// Its entry in a lock, given the lock of its build.
    pub fn pin(&self, build: Lock) -> SourcePackage {
        SourcePackage::of(&self.pinned(build.pins()))
    }
}

/// Whether the closure called `name` is `owner` or one of its companions.
pub fn serves(name: &str, owner: &str) -> bool {
    name.strip_prefix(owner).is_some_and(|rest| rest.is_empty() || rest.starts_with('+'))
}
