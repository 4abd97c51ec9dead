//! The profile that is exported, which may be another platform's and so not installed.

use std::collections::BTreeMap;

use anyhow::Result;

use super::options::Options;
use crate::build::{BuildOptions, Builder};
use crate::names::closure_id::ClosureId;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::plan::Plan;
use crate::profile::{Blueprint, Choice, Pick, Profile, Purpose};
use crate::realise::Supplier;
use crate::report;
use crate::store::Store;

/// A profile on one platform.
pub struct Subject {
    pub(super) blueprint: Blueprint,
    pub(super) platform: Platform,
    /// The installed closures by name, which have bytecode. Another platform has none.
    pub(super) environments: BTreeMap<String, ObjectName>,
    /// Whether something in it was built without the sandbox.
    is_impure: bool,
    /// Whether the export gets a private glibc even if the profile has none.
    pub(crate) adds_glibc: bool,
}

impl Subject {
    /// The profile as it is installed, or as it is locked for another `platform`.
    pub fn choose(store: &Store, choice: &Choice, platform: Option<Platform>) -> Result<Self> {
        Self::pick(store, &choice.clone().into(), platform)
    }

    pub(crate) fn pick(store: &Store, choice: &Pick, platform: Option<Platform>) -> Result<Self> {
        let Some(platform) = platform.filter(|&platform| Platform::host().ok() != Some(platform))
        else {
            return Self::installed(store, &choice.installed(store)?);
        };
        let blueprint = choice.select(store, Purpose::Read)?.blueprint_or_shipped(store)?;
        if blueprint.has_parts() {
            blueprint.require_exact_lock()?;
        }
        let blueprint = blueprint.chosen()?.into_owned();
        blueprint.require_platform(platform)?;
        blueprint.require_exact_lock()?;
        report::say(format_args!("Code for {platform} is not run here, so there is no bytecode"));
        Ok(Self {
            blueprint,
            platform,
            environments: BTreeMap::new(),
            is_impure: false,
            adds_glibc: false,
        })
    }

    pub fn installed(store: &Store, profile: &Profile) -> Result<Self> {
        profile.enter(store)?;
        profile.warn_of_surprises()?;
        Self::of_generation(profile)
    }

    /// The caller keeps the generation from `gc`.
    pub(super) fn of_generation(profile: &Profile) -> Result<Self> {
        Ok(Self {
            blueprint: Blueprint::of_generation(profile)?,
            platform: profile.record.platform,
            environments: profile.record.environments.clone(),
            is_impure: !profile.record.impure.is_empty(),
            adds_glibc: false,
        })
    }

    /// The plan of just the closures that are exported.
    pub(super) fn plan(&self, options: &Options) -> Result<Plan> {
        let mut plan = self.blueprint.plan(self.platform)?;
        plan.closures.retain(|closure| match closure.id.owner() {
            ClosureId::Tool(_) => options.with_tools,
            owner => *owner == ClosureId::Main,
        });
        Ok(plan)
    }

    /// The same with a snapshot in place of each editable project, if it has any.
    pub(super) fn frozen(&self, supplier: Supplier) -> Result<Option<Self>> {
        let Some(blueprint) = self.blueprint.snapshot()? else { return Ok(None) };
        let mut environments = BTreeMap::new();
        if !self.environments.is_empty() {
            let options = BuildOptions { no_sandbox: self.is_impure, ..BuildOptions::default() };
            environments =
                Builder { supplier, options }.profile(&blueprint.plan_here()?)?.environments;
        }
        Ok(Some(Self { blueprint, environments, ..*self }))
    }
}
