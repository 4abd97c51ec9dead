//! Makes damaged objects again, from the locks of the generations that use them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::blueprint::Blueprint;
use super::install::Installer;
use super::installed::Profile;
use super::record::{LOCK, MANIFEST, RECIPES, RECORD, WHOLE};
use crate::error::Hint;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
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
        let mut unsound: BTreeSet<_> = damage.iter().map(|found| found.object.clone()).collect();
        for object in store.objects()? {
            let header =
                store.header(&object).ok().filter(|header| header.kind == Kind::Environment);
            if header.is_some_and(|header| !header.references.is_disjoint(&unsound)) {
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
        outcome?;
        store.remove_distrusted()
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
        if damage.iter().any(|found| found.object == *old && is_vital(found)) {
            return self.give_up(name, number);
        }
        let profile = Profile::at(self.store, name, generation)?;
        let path = profile.record.manifest_path.clone();
        let blueprint = Blueprint { path, ..Blueprint::of_generation(&profile)? };
        let plan = blueprint.plan(Platform::host()?)?;
        let has_moved = profile.record.home != self.store.home();
        let inputs =
            if has_moved { self.inputs(&blueprint, &plan)? } else { profile.record.inputs };
        let object = self.make_object(&blueprint, &plan, inputs)?;
        if object != *old {
            self.store.point_generation(name, number, &object)?;
        }
        Ok(())
    }

    /// For a generation that has lost the record of what it held.
    fn give_up(&self, name: &ProfileName, number: u32) -> Result<()> {
        if self.store.current_generation(name)?.is_none_or(|current| current.number != number) {
            report::warn(format_args!(
                "deleting generation {number} of `{name}`, whose own record is damaged"
            ));
            return self.store.delete_generation(name, number);
        }
        let hint = match self.store.generations(name)?.len() {
            1 => format!(
                "run `mlpkg remove profile:{name}`, and install it again from its manifest or the catalog"
            ),
            _ => format!("switch to another with `mlpkg rollback -p {name}`, and repair again"),
        };
        Err(anyhow!("the record of what it held is itself damaged").hint(hint))
    }
}
