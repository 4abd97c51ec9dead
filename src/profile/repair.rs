//! Makes damaged objects again, from the locks of the generations that use them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow};

use super::{Definition, Installer, LOCK, MANIFEST, Profile, RECIPES, RECORD};
use crate::error::Hint;
use crate::formats::digest::Blake3;
use crate::formats::listing::Kind;
use crate::formats::name::ProfileName;
use crate::store::{Damage, Fault, Generation};

/// The label of every generation's object.
pub(super) const LABEL: &str = "profile";

impl Installer<'_> {
    /// Damaged objects that no generation uses are only removed. After a failure, whatever has not
    /// been replaced is as it was.
    pub fn repair(&self, damage: &[Damage]) -> Result<()> {
        let store = self.store;
        let mut unsound: BTreeSet<_> = damage.iter().map(|it| it.object.clone()).collect();
        for object in store.objects()? {
            let header =
                store.header(&object).ok().filter(|header| header.kind == Kind::Environment);
            if header.is_some_and(|header| !header.references.is_disjoint(&unsound)) {
                unsound.insert(object);
            }
        }
        // A generation's own object holds its manifest, so it stays until another has replaced it.
        let (profiles, others): (Vec<_>, Vec<_>) =
            unsound.iter().partition(|it| it.label() == LABEL);
        let bin = store.bin()?;
        bin.take(others)?;
        let remade = store.all_generations()?.into_iter().try_for_each(|(name, generation)| {
            let is_sound = !unsound.contains(&generation.object)
                && store.header(&generation.object)?.references.is_disjoint(&unsound);
            let number = generation.number;
            if is_sound { Ok(()) } else { self.remake(&name, generation, damage) }
                .with_context(|| format!("cannot repair generation {number} of `{name}`"))
        });
        if let Err(error) = remade {
            bin.restore()?;
            return Err(error);
        }
        bin.take(profiles)?;
        store.forget_missing_roots()?;
        store.update_index()
    }

    fn remake(&self, name: &ProfileName, generation: Generation, damage: &[Damage]) -> Result<()> {
        let _lock = self.store.lock_profile(name)?;
        let own: Vec<_> = damage.iter().filter(|it| it.object == generation.object).collect();
        let is_vital = |it: &&Damage| {
            it.fault != Fault::Mode && ["", RECORD, MANIFEST, LOCK, RECIPES].contains(&&*it.path)
        };
        if own.iter().any(is_vital) {
            return Err(anyhow!("the record of what it held is itself damaged").hint(format!(
                "run `mlpkg remove profile:{name}`, and install it again from its manifest or the catalog"
            )));
        }
        let profile = Profile::at(self.store, name, generation)?;
        let Profile { generation, record, .. } = &profile;
        let mut definition = Definition::of_generation(&profile)?;
        (definition.path, definition.options) = (record.manifest_path.clone(), self.options);
        // Other inputs give another name, which a damaged object does not stand in the way of.
        let inputs =
            if own.is_empty() { record.inputs } else { Blake3::of(generation.object.as_str()) };
        let object = self.make_object(&definition, inputs)?;
        if object != generation.object {
            self.store.point_generation(name, generation.number, &object)?;
        }
        Ok(())
    }
}
