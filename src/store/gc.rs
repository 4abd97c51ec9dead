//! Removes the objects that no root reaches.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};

use super::generations::link_name;
use super::lock::Access;
use super::{Generation, Store, disk};
use crate::error::Hint;
use crate::formats::name::ProfileName;
use crate::formats::object_name::ObjectName;

/// Unreachable objects, with the bytes that each takes.
pub type Garbage = BTreeMap<ObjectName, u64>;

impl Store {
    /// Deletes no generation, and nothing that a live process holds.
    pub fn collect_garbage(&self) -> Result<Garbage> {
        // Outside the lock, which others wait on, it deletes what was put in it.
        let bin = self.bin()?;
        let garbage = {
            let _lock = self.gc_lock(Access::Exclusive)?;
            let garbage = self.garbage_without(&[])?;
            // Referrers go first, so that a crash leaves no object without what it refers to.
            bin.take(self.referrers_first(&garbage))?;
            for (path, record) in self.realisations()? {
                if !self.path(&record.object).is_dir() {
                    fs_err::remove_file(path)?;
                }
            }
            garbage
        };
        drop(bin);
        self.remove_debris()?;
        self.update_index()?;
        Ok(garbage)
    }

    /// The objects that generations and `build` results name.
    pub(super) fn roots(&self) -> Result<BTreeSet<ObjectName>> {
        self.roots_without(&[])
    }

    /// What only this generation keeps alive.
    pub fn own_bytes(&self, profile: &ProfileName, generation: &Generation) -> Result<u64> {
        let others = self.roots_without(&[(profile.clone(), generation.number)])?;
        let (mut own, shared) = self.with_index(|index| {
            Ok((index.reachable([&generation.object])?, index.reachable(&others)?))
        })?;
        own.retain(|object, _| !shared.contains_key(object));
        Ok(own.values().sum())
    }

    fn roots_without(&self, gone: &[(ProfileName, u32)]) -> Result<BTreeSet<ObjectName>> {
        let generations = self.all_generations()?.into_iter();
        let generations =
            generations.filter(|(name, it)| !gone.contains(&(name.clone(), it.number)));
        let mut roots: BTreeSet<_> = generations.map(|(_, generation)| generation.object).collect();
        let folder = self.home().join("roots");
        for name in disk::parsed_names::<String>(&folder)? {
            roots.extend(link_name::<ObjectName>(&folder.join(name))?);
        }
        Ok(roots)
    }

    /// What a collection would remove if the generations in `gone` were deleted.
    pub fn garbage_without(&self, gone: &[(ProfileName, u32)]) -> Result<Garbage> {
        // Leases first: a process makes its root and only then ends its lease.
        let mut roots = self.objects_in_use()?;
        roots.extend(self.roots_without(gone)?);
        let present = self.objects()?;
        let (live, sizes) =
            self.with_index(|index| Ok((index.reachable(&roots)?, index.sizes()?)))?;
        let mut garbage = Garbage::new();
        for object in present.into_iter().filter(|object| !live.contains_key(object)) {
            match sizes.get(&object) {
                Some(&bytes) => drop(garbage.insert(object, bytes)),
                None => {
                    let error =
                        anyhow!("cannot tell what {object} refers to: its listing is damaged");
                    return Err(error.hint("run `mlpkg verify --repair`"));
                }
            }
        }
        Ok(garbage)
    }

    fn referrers_first<'g>(&self, garbage: &'g Garbage) -> Vec<&'g ObjectName> {
        let mut objects: Vec<_> = garbage.keys().collect();
        objects.sort_by_cached_key(|object| {
            std::cmp::Reverse(self.header(object).ok().map(|header| header.kind))
        });
        objects
    }
}
