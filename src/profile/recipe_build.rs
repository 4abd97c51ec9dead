//! Builds one recipe on its own, outside any profile.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};

use super::blueprint::Blueprint;
use super::select::nearest_manifest;
use crate::build::{BuildOptions, Builder};
use crate::fetch::Fetcher;
use crate::manifest::Manifest;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::plan::derivation::Derivation;
use crate::plan::{BuildPlan, Method, PackagePlan};
use crate::realise::Supplier;
use crate::recipes::packages::Package;
use crate::recipes::spec::PackageSpec;
use crate::resolve::Loosening;
use crate::store::Store;

pub struct RecipeBuild<'a> {
    builder: Builder<'a>,
    key: Derivation,
    build: Arc<BuildPlan>,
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
        let mut blueprint = match nearest_manifest(&here) {
            Some(path) => Blueprint::from_file(&path)?,
            None => Blueprint::empty(&here)?,
        };
        let spec: PackageSpec = if recipe.ends_with(".toml") || recipe.contains('/') {
            let parsed = blueprint.catalog.prefer_recipe(Path::new(recipe))?;
            format!("{}=={}", parsed.name, parsed.version).parse()?
        } else {
            recipe.parse()?
        };
        let package = Package { version: spec.version, source: true, ..Package::default() };
        let Manifest { channels, indexes, exclude_newer, target, .. } = blueprint.manifest.tables;
        let packages = [(spec.name, package)].into();
        blueprint.manifest.tables =
            Manifest { channels, indexes, exclude_newer, target, packages, ..Manifest::default() };
        blueprint.manifest.variants.clear();
        blueprint.translation = None;
        let builder = Builder { supplier: Supplier { store, fetcher }, options };
        blueprint.resolve(builder, &Loosening::Nothing)?;
        // What it needs comes before it.
        let last = blueprint.plan(Platform::host()?)?.main().packages.last().cloned();
        let Some(PackagePlan { derivation, method: Method::Build(build), .. }) = last else {
            bail!("there is nothing to build");
        };
        Ok(Self { builder, key: derivation, build })
    }

    /// Builds it unless the store has it, and keeps it from `gc` until the next build of that version.
    pub fn object(&self) -> Result<ObjectName> {
        let store = self.builder.supplier.store;
        store.remove_debris()?;
        let object = self.builder.build(&self.key, &self.build)?;
        store.add_root(&format!("build-{}", object.label()), &object)?;
        Ok(object)
    }

    /// Builds it afresh. Returns the result, and the paths at which that differs from `first`.
    pub fn again(&self, first: &ObjectName) -> Result<(ObjectName, Vec<String>)> {
        let store = self.builder.supplier.store;
        let second = self.builder.build_afresh(&self.build)?;
        let old = store.listing(first)?.entries;
        let new = store.listing(&second)?.entries;
        let differing: BTreeSet<_> =
            old.keys().chain(new.keys()).filter(|path| old.get(*path) != new.get(*path)).collect();
        Ok((second, differing.into_iter().map(ToString::to_string).collect()))
    }
}
