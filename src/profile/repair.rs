//! Makes damaged objects again, from the locks of the generations that use them.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::backup::lost;
use super::blueprint::Blueprint;
use super::install::Installer;
use super::installed::Profile;
use super::record::{LOCK, MANIFEST, RECIPES, RECORD, WHOLE};
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::os::disk::is_absent;
use crate::report;
use crate::store::listing::Kind;
use crate::store::{Damage, Fault, Generation, Store};

/// Returns how many objects were checked, and what is wrong with them or with a generation.
pub fn verify(store: &Store) -> Result<(usize, Vec<Damage>)> {
    let (objects, mut damage) = store.verify()?;
    let mut moved = BTreeSet::new();
    for (name, generation) in store.all_generations()? {
        let profile = Profile::at(store, &name, generation).ok();
        moved.extend(
            profile
                .filter(|profile| profile.record.home != store.home())
                .map(|profile| profile.generation.object),
        );
    }
    let fault = Fault::Moved;
    damage.extend(moved.into_iter().map(|object| Damage { object, path: String::new(), fault }));
    Ok((objects, damage))
}

impl Installer<'_> {
    /// Each damaged object stays in use until a sound one takes its place, so neither a failure nor
    /// a crash makes anything worse. Those that no generation uses are only removed.
    pub fn repair(&self, damage: &[Damage]) -> Result<()> {
        let store = self.store;
        store.require_ownership()?;
        let damage = &self.mend_modes(damage);
        let mut unsound: BTreeSet<_> = damage.iter().map(|found| found.object.clone()).collect();
        let mut environments: Vec<_> = (store.objects()?.into_iter())
            .filter_map(|object| Some((store.header(&object).ok()?, object)))
            .filter(|(header, _)| header.kind == Kind::Environment)
            .collect();
        environments.sort_by_key(|(header, _)| header.rank());
        for (header, object) in environments {
            if !header.references.is_disjoint(&unsound) {
                unsound.insert(object);
            }
        }
        let is_sound = |object: &ObjectName| {
            anyhow::Ok(
                !unsound.contains(object) && store.header(object)?.references.is_disjoint(&unsound),
            )
        };
        store.distrust(unsound.iter().cloned());
        // One generation that is beyond repair does not hold up the others.
        let mut outcome = Ok(());
        for (name, Generation { number, object, .. }) in store.all_generations()? {
            let mended = is_sound(&object).and_then(|is_sound| {
                if is_sound { Ok(()) } else { self.remake(&name, number, &object, damage) }
            });
            let failure = || format!("cannot repair generation {number} of `{name}`");
            outcome = outcome.and(mended.with_context(failure));
        }
        for name in store.unlinked_profiles()? {
            let failure = || format!("cannot bring `{name}` back");
            outcome = outcome.and(self.bring_back(&name).with_context(failure));
        }
        outcome?;
        store.remove_distrusted()
    }

    /// Returns the damage that is left.
    fn mend_modes(&self, damage: &[Damage]) -> Vec<Damage> {
        let may_be_mode = |found: &&Damage| [Fault::Mode, Fault::Unreadable].contains(&found.fault);
        let objects: BTreeSet<_> =
            damage.iter().filter(may_be_mode).map(|found| &found.object).collect();
        // What cannot be mended in place shows in the second look, and is made again.
        objects.iter().for_each(|object| drop(self.store.reseal(object)));
        let untouched = (damage.iter())
            .filter(|found| found.fault == Fault::Moved || !objects.contains(&found.object))
            .map(|found| Damage {
                object: found.object.clone(),
                path: found.path.clone(),
                ..*found
            });
        untouched.chain(objects.iter().flat_map(|object| self.store.damage_to(object))).collect()
    }

    /// For a profile whose symlinks a purge has taken.
    fn bring_back(&self, name: &ProfileName) -> Result<()> {
        let _lock = self.store.lock_profile(name)?;
        let blueprint =
            Blueprint::of_backup(self.store, name, None).ok_or_else(|| lost(self.store, name))?;
        self.switch(name, &self.object_of(&blueprint, None)?).map(drop)
    }

    fn object_of(&self, blueprint: &Blueprint, inputs: Option<Blake3>) -> Result<ObjectName> {
        let plan = blueprint.plan_here()?;
        let inputs = inputs.map_or_else(|| self.inputs(blueprint, &plan), Ok)?;
        self.make_object(blueprint, &plan, inputs)
    }

    fn remake(
        &self,
        name: &ProfileName,
        number: u32,
        old: &ObjectName,
        damage: &[Damage],
    ) -> Result<()> {
        let _lock = self.store.lock_profile(name)?;
        let mut generations = self.store.generations(name)?.into_iter();
        // It may have been deleted meanwhile, and must not come back.
        let Some(generation) =
            generations.find(|generation| (generation.number, &generation.object) == (number, old))
        else {
            return Ok(());
        };
        let is_vital = |found: &Damage| {
            ![Fault::Mode, Fault::Moved].contains(&found.fault)
                && ["", RECORD, MANIFEST, LOCK, RECIPES, WHOLE].contains(&&*found.path)
        };
        // A purge takes the listing too, and then nothing else of the object is reported.
        let root = self.store.path(old);
        let is_purged = [RECORD, MANIFEST, LOCK].iter().any(|file| is_absent(&root.join(file)));
        let is_damaged = damage.iter().any(|found| found.object == *old && is_vital(found));
        let object = if is_purged || is_damaged {
            let Some(blueprint) = self.recover(name, &generation)? else {
                report::warn(format_args!(
                    "deleting generation {number} of `{name}`, whose own record is damaged"
                ));
                return self.store.delete_generation(name, number);
            };
            self.object_of(&blueprint, None)?
        } else {
            let profile = Profile::at(self.store, name, generation)?;
            let path = profile.record.manifest_path.clone();
            let blueprint = Blueprint { path, ..Blueprint::of_generation(&profile)? };
            let has_moved = profile.record.home != self.store.home();
            self.object_of(&blueprint, (!has_moved).then_some(profile.record.inputs))?
        };
        if object != *old {
            self.store.point_generation(name, number, &object)?;
        }
        Ok(())
    }

    /// For a generation that has lost the record of what it held. Only an old one may be given up.
    fn recover(&self, name: &ProfileName, generation: &Generation) -> Result<Option<Blueprint>> {
        let store = self.store;
        let backup = Blueprint::of_backup(store, name, Some(&generation.object));
        let current = store.current_generation(name)?;
        if backup.is_some() || current.is_none_or(|current| current.number != generation.number) {
            return Ok(backup);
        }
        let project =
            Blueprint::of_project_behind(store, name).ok_or_else(|| lost(store, name))??;
        project.require_fresh_lock()?;
        Ok(Some(project.chosen()?.into_owned()))
    }
}
