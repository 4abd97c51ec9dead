//! Completes pins with the recipes that they were solved under, and with the seed.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::lookup::Catalog;
use super::outline::{ClosureOutline, Outline, SourceOutline, Wanted};
use super::seed::chosen_seed_channels;
use crate::lock::{Format, LockFile, PinnedClosure, PinnedSdist, PinnedSource, Pins, RecipeBook};
use crate::manifest::ManifestFile;
use crate::names::closure_id::ClosureId;
use crate::names::platform::Platform;
use crate::plan::derivation::Derivation;
use crate::plan::{BuildPlan, ClosurePlan, Hook, PackagePlan, Planner};
use crate::python::parse_requirement;
use crate::recipes::source_recipe::Build;

/// Gathers what the closures that pass through it use. Their pins must be fresh for their outlines.
pub(crate) struct Recorder<'a> {
    catalog: &'a Catalog,
    book: RecipeBook,
    seeds: Vec<PinnedClosure>,
}

impl Catalog {
    /// The lock of format 2 with these pins, which must be fresh on each of `platforms`, and for
    /// each variant on its own.
    pub(crate) fn complete(
        &self,
        manifest: &ManifestFile,
        pins: &Pins,
        platforms: &[Platform],
    ) -> Result<LockFile> {
        let mut recorder = Recorder::new(self);
        let mut closures = Vec::new();
        for (variant, own) in manifest.with_variants() {
            let pins = pins.of_variant(variant);
            for platform in if variant.is_some() { own.platforms()? } else { platforms.to_vec() } {
                let mut recorded = Outline::of(own, self, platform)
                    .and_then(|outline| recorder.outline(&outline, &pins));
                if let Some(name) = variant {
                    recorded = recorded.with_context(|| format!("in the variant `{name}`"));
                }
                let of_variant = |closure| PinnedClosure { variant: variant.cloned(), ..closure };
                closures.extend(recorded?.closures.into_iter().map(of_variant));
            }
        }
        Ok(recorder.into_lock(Pins::new(closures)))
    }

    /// The build of a project of `consumer` that is in no lock yet, and its derivation.
    pub(crate) fn project_build(
        &self,
        consumer: &ClosureOutline,
        sdist: &PinnedSdist,
        hook: Option<Hook>,
    ) -> Result<(BuildPlan, Derivation)> {
        let mut recorder = Recorder::new(self);
        let sdist = recorder.sdist(consumer, sdist)?;
        let lock = recorder.into_lock(Pins::default());
        self.plan_with(consumer.manifest_file(), &lock, consumer.platform, |planner| {
            let build = planner.project_build(&sdist, hook)?;
            let key = build.key(planner.book)?;
            Ok((build, key))
        })
    }

    /// The plan of [`Self::seed`].
    pub(crate) fn seed_plan(&self, platform: Platform) -> Result<Option<ClosurePlan>> {
        let mut recorder = Recorder::new(self);
        recorder.add_seed(platform)?;
        let lock = recorder.into_lock(Pins::default());
        self.plan_with(&ManifestFile::default(), &lock, platform, |planner| planner.seed())
    }

    /// The private glibc for a plan whose lock pins none. It is the seed's.
    pub(crate) fn shipped_glibc(platform: Platform) -> Result<PackagePlan> {
        let seed = Self::default().seed_plan(platform)?;
        PackagePlan::glibc_in(
            &seed.with_context(|| format!("there is no private glibc for {platform}"))?,
            platform,
        )
    }

    /// Calls `plan` with a planner for `lock`, which is complete.
    pub(crate) fn plan_with<T>(
        &self,
        manifest: &ManifestFile,
        lock: &LockFile,
        platform: Platform,
        plan: impl FnOnce(Planner) -> Result<T>,
    ) -> Result<T> {
        let seed = lock.seed(platform);
        let seed_channels = &seed.map(|_| chosen_seed_channels()).unwrap_or_default();
        let compiled =
            self.editables.iter().map(|(path, editable)| (path.as_str(), editable.compiled));
        plan(Planner {
            manifest,
            folder: self.folder(),
            compiled_sources: &compiled.collect(),
            platform,
            book: &lock.book,
            seed,
            seed_channels,
        })
    }
}

impl<'a> Recorder<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, book: RecipeBook::default(), seeds: Vec::new() }
    }

    pub fn into_lock(mut self, pins: Pins) -> LockFile {
        self.seeds.sort_by_key(|seed| seed.platform);
        LockFile { format: Format::Two, pins, seeds: self.seeds, book: self.book }
    }

    /// Fails unless `pins` are fresh for `outline`.
    pub fn outline(&mut self, outline: &Outline, pins: &Pins) -> Result<Pins> {
        let closures = outline.closures.iter();
        let closures = closures.map(|closure| self.closure(closure, closure.locked_among(pins)?));
        Ok(Pins::new(closures.collect::<Result<_>>()?))
    }

    pub fn closure(
        &mut self,
        outline: &ClosureOutline,
        pinned: &PinnedClosure,
    ) -> Result<PinnedClosure> {
        let id = &outline.id;
        let projects =
            outline.request.pypi.iter().map(|text| parse_requirement(text)?.name.as_str().parse());
        let offers = match id {
            ClosureId::Tool(_) if outline.request.pypi.is_empty() => {
                outline.wanted.iter().flat_map(Wanted::names).cloned().collect()
            }
            ClosureId::Tool(_) => projects.collect::<Result<_>>()?,
            _ => BTreeSet::new(),
        };
        let mut closure = PinnedClosure {
            serves: (id.owner() != id).then(|| id.owner().to_string()),
            recipes: outline.recipes_asked_for(),
            offers,
            ..pinned.clone()
        };
        for (source, pinned) in outline.sources.iter().zip(&mut closure.sources) {
            *pinned = self.source(source, &pinned.build)?;
        }
        for sdist in &mut closure.sdists {
            *sdist = self.sdist(outline, sdist)?;
        }
        self.add_recipes(&closure)?;
        Ok(closure)
    }

    pub fn source(&mut self, source: &SourceOutline, build: &Pins) -> Result<PinnedSource> {
        let entry = self.catalog.source_recipe_entry(&source.recipe)?;
        self.book.source_recipes.insert(source.recipe.label(), entry);
        Ok(source.pinned(self.build(&source.recipe.build, &source.build, build)?))
    }

    /// `consumer` is the closure that the project is in.
    fn sdist(&mut self, consumer: &ClosureOutline, sdist: &PinnedSdist) -> Result<PinnedSdist> {
        let outline = consumer.sdist_build(&sdist.name, &sdist.metadata)?;
        let build = self.build(&consumer.settings(&sdist.name).build, &outline, &sdist.build)?;
        Ok(PinnedSdist { build, ..sdist.clone() })
    }

    fn add_seed(&mut self, platform: Platform) -> Result<()> {
        if self.seeds.iter().all(|seed| seed.platform != platform)
            && let Some(mut seed) = self.catalog.seed(platform)?
        {
            self.add_recipes(&seed)?;
            seed.recipes.retain(|name| self.book.recipes.contains_key(name));
            self.seeds.push(seed);
        }
        Ok(())
    }

    fn build(&mut self, build: &Build, outline: &Outline, pins: &Pins) -> Result<Pins> {
        for path in &build.patches {
            self.book.patches.insert(path.clone(), self.catalog.patch_entry(path)?);
        }
        self.add_seed(outline.closures[0].platform)?;
        self.outline(outline, pins)
    }

    fn add_recipes(&mut self, closure: &PinnedClosure) -> Result<()> {
        for name in closure.recipe_names().chain(closure.names()) {
            if !self.book.recipes.contains_key(name)
                && let Some(entry) = self.catalog.recipe_entry(name)?
            {
                self.book.recipes.insert(name.into(), entry);
            }
        }
        Ok(())
    }
}
