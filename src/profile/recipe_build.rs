//! Builds one recipe on its own, outside any profile.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::Definition;
use super::select::nearest_manifest;
use crate::catalog::Outline;
use crate::fetch::Fetcher;
use crate::manifest::{Manifest, Package};
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::realise::{BuildOptions, Job, Realiser};
use crate::recipes::spec::PackageSpec;
use crate::resolve::Update;
use crate::store::Store;

pub struct RecipeBuild<'a> {
    store: &'a Store,
    fetcher: &'a Fetcher,
    definition: Definition,
    outline: Outline,
}

impl<'a> RecipeBuild<'a> {
    /// `recipe` is a spec or a file. A project around the current folder lends its recipes, channels,
    /// target and pins.
    pub fn new(
        recipe: &str,
        store: &'a Store,
        fetcher: &'a Fetcher,
        options: BuildOptions,
    ) -> Result<Self> {
        let here = std::env::current_dir()?;
        let mut definition = match nearest_manifest(&here) {
            Some(path) => Definition::from_file(&path)?,
            None => Definition::empty(&here)?,
        };
        let spec: PackageSpec = if recipe.ends_with(".toml") || recipe.contains('/') {
            let parsed = definition.catalog.prefer_recipe(Path::new(recipe))?;
            format!("{}=={}", parsed.name, parsed.version).parse()?
        } else {
            recipe.parse()?
        };
        let package = Package { version: spec.version, source: true, ..Package::default() };
        let Manifest { channels, indexes, exclude_newer, target, .. } = definition.manifest;
        let packages = [(spec.name, package)].into();
        definition.manifest =
            Manifest { channels, indexes, exclude_newer, target, packages, ..Manifest::default() };
        definition.options = options;
        definition.resolve(store, fetcher, &Update::Nothing)?;
        let outline = definition.outline(Platform::host()?)?;
        Ok(Self { store, fetcher, definition, outline })
    }

    /// Builds it unless the store has it, and keeps it from `gc` until the next build of that version.
    pub fn object(&self) -> Result<ObjectName> {
        self.store.remove_debris()?;
        let object = self.realiser().build(&self.job()?)?;
        self.store.add_root(&format!("build-{}", object.label()), &object)?;
        Ok(object)
    }

    /// Builds it afresh. Returns the result, and the paths at which that differs from `first`.
    pub fn again(&self, first: &ObjectName) -> Result<(ObjectName, Vec<String>)> {
        let second = self.realiser().build_afresh(&self.job()?)?;
        let (a, b) = (self.store.listing(first)?.entries, self.store.listing(&second)?.entries);
        let differing: BTreeSet<_> =
            a.keys().chain(b.keys()).filter(|path| a.get(*path) != b.get(*path)).collect();
        Ok((second, differing.into_iter().map(ToString::to_string).collect()))
    }

    fn realiser(&self) -> Realiser<'_> {
        self.definition.realiser(self.store, self.fetcher)
    }

    fn job(&self) -> Result<Job<'_>> {
        let main = &self.outline.closures[0];
        // What it needs comes before it.
        let last = main.sources.last().zip(main.locked_in(&self.definition.lock)?.sources.last());
        let (source, pinned) = last.context("there is nothing to build")?;
        Ok(Job::of_recipe(source, &pinned.build))
    }
}
