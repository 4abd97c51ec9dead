//! Makes a new generation. Until its last step, nothing that a user can see has changed.

use anyhow::Result;

use super::blueprint::Blueprint;
use super::driver;
use super::installed::Profile;
use super::record::{DRIVER_STUB, LOCK, MANIFEST, RECIPES, RECORD, Record, WHOLE};
use crate::binary::launcher::PRIVATE_GLIBC;
use crate::build::{BuildOptions, Builder};
use crate::fetch::Fetcher;
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::os::host;
use crate::plan::Plan;
use crate::realise::{Supplier, Tree};
use crate::store::Store;
use crate::{catalog, report};

#[derive(Clone, Copy)]
pub struct Installer<'a> {
    pub store: &'a Store,
    pub fetcher: &'a Fetcher,
    pub options: BuildOptions,
}

impl<'a> Installer<'a> {
    pub(crate) fn builder(&self) -> Builder<'a> {
        let Self { store, fetcher, options } = *self;
        Builder { supplier: Supplier { store, fetcher }, options }
    }

    /// The object for the next generation, unless the current one is right already.
    ///
    /// The caller holds the profile's lock, and has resolved `blueprint`.
    pub(crate) fn next_generation(
        &self,
        name: &ProfileName,
        blueprint: &Blueprint,
    ) -> Result<Option<ObjectName>> {
        let blueprint = &blueprint.chosen()?;
        let plan = blueprint.plan_here()?;
        let inputs = self.inputs(blueprint, &plan)?;
        // A damaged generation is simply replaced.
        let current = Profile::find(self.store, name);
        let mut earlier = None;
        match current.as_ref().map(Option::as_ref) {
            Ok(Some(current)) if !self.is_complete(current) => {
                self.store.distrust_incomplete()?;
                // Its base may have lost a package that the plan no longer names.
                if let Ok(environment) = current.main_environment() {
                    self.store.distrust_if_layer(environment);
                }
            }
            Ok(Some(current)) if self.is_right(current, inputs) => return Ok(None),
            Ok(current) => earlier = current.and_then(|current| current.main_environment().ok()),
            Err(_) => _ = self.store.distrust_incomplete()?,
        }
        self.store.remove_debris()?;
        catalog::warn_of_unused_seed(&blueprint.lock);
        self.make_object_after(earlier, blueprint, &plan, inputs).map(Some)
    }

    /// Whether the current generation is right, and was made with the same files of the user's.
    /// Its lock was checked against them then.
    pub(super) fn has_installed(&self, name: &ProfileName, blueprint: &Blueprint) -> Result<bool> {
        // The generation of one variant says nothing about the lock of the others.
        let current = Profile::find(self.store, name)?.filter(|_| !blueprint.has_parts());
        let Some(current) = current else { return Ok(false) };
        blueprint.require_readable_lock()?;
        let catalog = fs_err::read_to_string(current.root.join(RECIPES))?;
        current.refresh_backup(self.store);
        Ok(blueprint.catalog == serde_json::from_str(&catalog)?
            && self.is_right(&current, self.inputs(blueprint, &blueprint.plan_here()?)?)
            && self.is_complete(&current))
    }

    /// Makes `object` the profile's current generation, and returns its number.
    pub fn switch(&self, name: &ProfileName, object: &ObjectName) -> Result<u32> {
        let number = self.store.add_generation(name, object)?;
        if let Ok(Some(profile)) = Profile::find(self.store, name) {
            profile.refresh_backup(self.store);
        }
        Ok(number)
    }

    /// A generation is its plan in this store, and the manifest and the lock that later commands read.
    pub(super) fn inputs(&self, blueprint: &Blueprint, plan: &Plan) -> Result<Blake3> {
        let kept = (blueprint.manifest_keys()?, &blueprint.lock, &blueprint.path);
        Ok(Blake3::of(serde_json::to_vec(&(plan.fingerprint(), self.store.home(), kept))?))
    }

    fn is_right(&self, profile: &Profile, inputs: Blake3) -> bool {
        profile.record.inputs == inputs
            && (self.options.no_sandbox || profile.record.impure.is_empty())
    }

    /// Whether neither a purge nor a shared store's `gc` has taken anything that it runs.
    fn is_complete(&self, Profile { generation, record, .. }: &Profile) -> bool {
        let mut objects = record.environments.values().chain([&generation.object]);
        objects.all(|object| self.store.seems_complete(object))
            && self.store.lost_loans(&generation.object).is_ok_and(|lost| lost.is_empty())
    }

    pub(super) fn make_object(
        &self,
        blueprint: &Blueprint,
        plan: &Plan,
        inputs: Blake3,
    ) -> Result<ObjectName> {
        self.make_object_after(None, blueprint, plan, inputs)
    }

    /// `earlier` is the main environment of the generation that this one replaces.
    fn make_object_after(
        &self,
        earlier: Option<&ObjectName>,
        blueprint: &Blueprint,
        plan: &Plan,
        inputs: Blake3,
    ) -> Result<ObjectName> {
        let store = self.store;
        let target = plan.main().glibc;
        match host::glibc().filter(|&here| here < target) {
            Some(here) if plan.has_glibc() && target <= PRIVATE_GLIBC => report::say(format_args!(
                "The packages are for glibc {target} and this machine has {here}, so they get a private one"
            )),
            Some(here) => report::warn(format_args!(
                "the packages are for glibc {target}, and this machine has {here}; \
                 if they fail, put `glibc = \"{here}\"` under [target]"
            )),
            None => {}
        }
        let tree = match self.builder().profile_after(plan, earlier) {
            Err(error) if is_not_found(&error) && store.distrust_incomplete()? => {
                self.builder().profile(plan)
            }
            outcome => outcome,
        }?;
        let known = store.objects()?;
        let object = self.write_object(&tree, blueprint, inputs)?;
        // The store may have had one of that name, whose damage is the reason for this install.
        if !known.contains(&object) || store.damage_to(&object).is_empty() {
            return Ok(object);
        }
        store.distrust([object]);
        self.write_object(&tree, blueprint, inputs)
    }

    fn write_object(
        &self,
        tree: &Tree,
        blueprint: &Blueprint,
        inputs: Blake3,
    ) -> Result<ObjectName> {
        let store = self.store;
        let Blueprint { lock, catalog, .. } = blueprint;
        let mut draft = store.draft()?;
        let header = tree.write(&mut draft)?;
        if let Some(library) = &tree.driver_stub {
            draft.add_symlink(
                RelPath::new(format!("{DRIVER_STUB}/{}", driver::LIBRARY))?,
                library.clone(),
            )?;
        }
        let record = Record {
            inputs,
            platform: Platform::host()?,
            home: store.home().into(),
            manifest_path: blueprint.path.clone(),
            environments: tree.environments.clone(),
            variables: tree.variables.clone(),
            optional_libraries: tree.optional_libraries.clone(),
            impure: tree.impure.clone(),
        };
        for (path, text) in [
            (RECORD, serde_json::to_string_pretty(&record)?),
            (MANIFEST, blueprint.text.clone()),
            (LOCK, lock.to_toml()?),
            (RECIPES, serde_json::to_string_pretty(catalog)?),
        ] {
            draft.add_file(RelPath::new(path)?, false, text.as_bytes())?;
        }
        if let Some(whole) = &blueprint.whole {
            draft.add_file(RelPath::new(WHOLE)?, false, &*serde_json::to_vec_pretty(whole)?)?;
        }
        draft.commit(header, "profile")
    }
}

fn is_not_found(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    causes.any(|cause| cause.kind() == std::io::ErrorKind::NotFound)
}
