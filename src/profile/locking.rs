//! Checks a blueprint's lock, brings it up to date, and plans from it.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow};

use super::blueprint::{Blueprint, LockState, lock_path};
use crate::archive::Ignoring;
use crate::binary::launcher::PRIVATE_GLIBC;
use crate::build::Builder;
use crate::catalog::{Catalog, Kept};
use crate::error::{Hint, UnknownNames};
use crate::lock::{Format, LockFile};
use crate::names::platform::Platform;
use crate::os::host;
use crate::plan::Plan;
use crate::resolve::{Loosening, Resolver};
use crate::text::mistake::line_of_entry;
use crate::{report, text};

impl Blueprint {
    /// What the lock means on `platform`. No shipped recipe bears on that.
    pub fn plan(&self, platform: Platform) -> Result<Plan> {
        let lock = self.complete_lock(platform)?;
        self.catalog
            .plan_with(&self.manifest, &lock, platform, |planner| planner.profile(&lock.pins))
    }

    /// The plan for this machine, with a private glibc if the machine's is too old for the packages.
    pub fn plan_here(&self) -> Result<Plan> {
        let mut plan = self.plan(Platform::host()?)?;
        let is_too_old = |here| here < plan.main().glibc && here < PRIVATE_GLIBC;
        // Where there is none to be had, the install warns.
        if !plan.has_glibc()
            && host::glibc().is_some_and(is_too_old)
            && let Ok(glibc) = Catalog::shipped_glibc(plan.platform)
        {
            plan.add_glibc(&glibc);
        }
        Ok(plan)
    }

    /// The lock in format 2, for `platform` at least.
    pub fn complete_lock(&self, platform: Platform) -> Result<Cow<'_, LockFile>> {
        self.require_platform(platform)?;
        Ok(match self.lock.format {
            Format::One => Cow::Owned(self.recorded_with(&self.catalog, &[platform])?),
            Format::Two => Cow::Borrowed(&self.lock),
        })
    }

    pub fn require_platform(&self, platform: Platform) -> Result<()> {
        let platforms = self.manifest.platforms()?;
        if platforms.contains(&platform) {
            return Ok(());
        }
        let names: Vec<_> = platforms.iter().map(|platform| platform.as_str()).collect();
        Err(anyhow!("the manifest is for {}, not for {platform}", names.join(" and "))
            .hint(format!("add \"{platform}\" to its `platforms`")))
    }

    /// Fails unless the lock is whole and answers all that the manifest asks for. Returns what
    /// `mlpkg lock` would make of it.
    pub fn require_fresh_lock(&self) -> Result<LockFile> {
        self.require_whole_lock()
            .hint("run `mlpkg lock`, which mends it and keeps the pins that it can")?;
        self.recorded_with(&self.catalog, &self.manifest.platforms()?)
    }

    /// Also fails if it holds more than that, or if one of the project's recipes has changed.
    pub fn require_exact_lock(&self) -> Result<()> {
        let recorded = self.require_fresh_lock()?;
        let complaint = match self.lock.format {
            _ if recorded.pins.closures.len() != self.lock.pins_as_format_2().closures.len() => {
                "the manifest"
            }
            Format::Two if recorded.book != self.lock.book => "the project's recipes and patches",
            Format::Two if recorded != self.lock => "the manifest",
            Format::One | Format::Two => return Ok(()),
        };
        Err(anyhow!("the lock does not match {complaint}").hint("run `mlpkg lock`"))
    }

    /// Like [`Self::resolve`], but a lock that needs no change stays as it is, in its format too.
    pub fn relock(&mut self, builder: Builder, loosening: &Loosening) -> Result<()> {
        if matches!(loosening, Loosening::Nothing) && self.require_exact_lock().is_ok() {
            report::detail("The lock matches the manifest, so every version stays as it has it");
            return Ok(());
        }
        self.resolve(builder, loosening)
    }

    /// Brings the lock up to date with the manifest and into the newest format, in memory.
    pub fn resolve(&mut self, builder: Builder, loosening: &Loosening) -> Result<()> {
        self.catalog.read_projects(&self.manifest, Ignoring::AsGit)?;
        self.translation.iter().flat_map(|translation| &translation.notes).for_each(report::say);
        let mut previous = self.lock.clone();
        let kept = match self.require_whole_lock() {
            Ok(()) => loosening.kept(&previous)?,
            Err(damage) => {
                report::warn(format_args!("{damage:#}"));
                report::say("Mending the lock; what it has lost is chosen afresh");
                previous.distrust();
                loosening.kept(&previous)?.without_absences()
            }
        };
        let catalog = self.catalog.keeping(kept);
        let resolver = Resolver::with(builder, &catalog);
        let lock = resolver.relock(&self.manifest, &previous.pins_as_format_2(), loosening);
        let lock = lock.map_err(|error| match self.place_of_misspelling(&error) {
            Some(place) => error.context(format!("cannot resolve {place}")),
            None => error,
        })?;
        debug_assert!(lock.check().is_ok(), "the solver's own pins fail: {:?}", lock.check());
        if lock != self.lock || self.lock_state != LockState::Saved {
            self.lock_state = LockState::Unsaved;
        }
        self.lock = lock;
        Ok(())
    }

    /// The lock's pins with the recipes that they get from `catalog`, beside those that it keeps.
    pub(super) fn recorded_with(
        &self,
        catalog: &Catalog,
        platforms: &[Platform],
    ) -> Result<LockFile> {
        let catalog = catalog.keeping(Kept::of(&self.lock)?);
        catalog.complete(&self.manifest, &self.lock.pins_as_format_2(), platforms)
    }

    /// Fails if the lock is only what could be salvaged of its file.
    pub fn require_readable_lock(&self) -> Result<()> {
        match &self.lock_state {
            LockState::Damaged(reason) => Err(anyhow!("{reason}").context(self.damage())),
            LockState::Saved | LockState::Unsaved => Ok(()),
        }
    }

    fn require_whole_lock(&self) -> Result<()> {
        self.require_readable_lock()?;
        self.lock.check().with_context(|| self.damage())
    }

    fn damage(&self) -> String {
        let path = self.path.as_deref().map(lock_path);
        path.map_or("the lock is damaged".into(), |path| format!("{} is damaged", path.display()))
    }

    /// It looks in the file as it is saved, which lacks what the command line has just added.
    fn place_of_misspelling(&self, error: &anyhow::Error) -> Option<String> {
        let path = self.path.as_ref()?;
        let saved = text::read(path).ok()?;
        let line = UnknownNames::behind(error)?
            .names
            .iter()
            .find_map(|name| line_of_entry(&saved, name))?;
        Some(format!("line {line} of {}", path.display()))
    }
}
