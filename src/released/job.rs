//! A build, its sources and its seed, as they were given before plans.

use anyhow::Result;
use uv_normalize::PackageName;

use super::lock::{Closure, Lock, Sdist};
use crate::build::missing_seed;
use crate::catalog::{
    Catalog, ClosureOutline, Outline, Recorder, SeedTexts, SourceOutline, chosen_seed,
};
use crate::lock::{Pin, Pins};
use crate::names::platform::Platform;
use crate::plan::derivation::Derivation;
use crate::plan::{BuildPlan, Hook, SourcePlan};
use crate::recipes::source_recipe::Origin;

pub struct Job<'a>(Subject<'a>);

enum Subject<'a> {
    Recipe(&'a SourceOutline, &'a Lock),
    Project(&'a ClosureOutline, &'a Sdist, Option<Hook>),
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Recipe(&'a Origin),
    Project { closure: &'a ClosureOutline, name: &'a PackageName, pin: &'a Pin },
}

pub struct Seed {
    pub outline: Outline,
    pub lock: Lock,
}

impl<'a> Job<'a> {
    pub fn of_recipe(source: &'a SourceOutline, lock: &'a Lock) -> Self {
        Self(Subject::Recipe(source, lock))
    }

    /// Builds the wheel of a project of `closure`, or else only asks `hook`.
    pub fn of_sdist(
        closure: &'a ClosureOutline,
        sdist: &'a Sdist,
        hook: Option<Hook>,
    ) -> Result<Self> {
        closure.sdist_build(&sdist.name, &sdist.metadata)?;
        Ok(Self(Subject::Project(closure, sdist, hook)))
    }

    /// The build, and its derivation.
    pub(super) fn plan(&self, catalog: &Catalog) -> Result<(BuildPlan, Derivation)> {
        match self.0 {
            Subject::Project(closure, sdist, hook) => {
                catalog.project_build(closure, &sdist.pinned(), hook)
            }
            Subject::Recipe(source, build) => {
                let mut recorder = Recorder::new(catalog);
                let pinned = recorder.source(source, &build.pins_as_format_2())?;
                let lock = recorder.into_lock(Pins::default());
                let main = &source.build.closures[0];
                let build =
                    catalog.plan_with(main.manifest_file(), &lock, main.platform, |planner| {
                        planner.recipe_build(&pinned)
                    })?;
                let key = build.key(&lock.book)?;
                Ok((build, key))
            }
        }
    }
}

impl Input<'_> {
    pub fn derivation(&self) -> Derivation {
        match *self {
            Self::Recipe(origin) => SourcePlan::of_recipe(origin, "".as_ref()).derivation(),
            Self::Project { pin, .. } => Derivation::of_pin(pin),
        }
    }

    pub(super) fn plan(&self, catalog: &Catalog) -> Result<SourcePlan> {
        match *self {
            Self::Recipe(origin) => Ok(SourcePlan::of_recipe(origin, catalog.folder())),
            Self::Project { closure, name, pin } => {
                SourcePlan::of_project(name, pin, None, closure.manifest_file(), catalog.folder())
            }
        }
    }
}

impl Seed {
    /// The manifest that `MLPKG_SEED` names, and the lock beside it.
    pub fn chosen() -> Result<Option<(String, String)>> {
        Ok(chosen_seed()?.map(|seed| (seed.manifest, seed.lock)))
    }

    /// The one of `bootstrap/`, unless another is [`Self::chosen`].
    pub fn load(platform: Platform) -> Result<Self> {
        let (outline, lock) = SeedTexts::current()?.outline(platform)?;
        Ok(Self { outline, lock: Lock::of(&lock.pins) })
    }

    pub fn closure(&self) -> Result<(&ClosureOutline, &Closure)> {
        let main = &self.outline.closures[0];
        Ok((main, main.fresh_in(&self.lock).ok_or_else(|| missing_seed(main.platform))?))
    }
}
