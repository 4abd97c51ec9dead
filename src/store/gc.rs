//! Removes the objects that no root reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::generations::link_name;
use super::{Generation, Store};
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, Access, process};

/// Unreachable objects, with the bytes that each takes.
pub type Garbage = BTreeMap<ObjectName, u64>;

impl Store {
    /// Deletes no generation, and nothing that a live process holds. It works on a full disk.
    pub fn collect_garbage(&self) -> Result<Garbage> {
        self.require_ownership()?;
        let garbage = {
            let _lock = self.gc_lock(Access::Exclusive)?;
            let garbage = self.garbage_without(&[])?;
            self.discard(garbage.keys())?;
            for (path, record) in self.realisations()? {
                if !self.has(&record.object)? {
                    fs_err::remove_file(path)?;
                }
            }
            garbage
        };
        // The deleting itself happens outside the lock, which others wait on.
        self.remove_debris()?;
        self.remove_stale_locks()?;
        self.renew_claims()?;
        Ok(garbage)
    }

    /// Ends a repair: removes the distrusted objects that were not made again, with the objects and
    /// roots that lead to them. No generation and no running job loses anything.
    pub fn remove_distrusted(&self) -> Result<()> {
        let lock = self.gc_lock(Access::Exclusive)?;
        let mut unsound = self.distrusted().clone();
        let headers = self
            .objects()?
            .into_iter()
            .filter_map(|object| Some((self.header(&object).ok()?, object)));
        let mut headers: Vec<_> = headers.collect();
        // An object refers only to lower ranks, so one pass finds all.
        headers.sort_by_key(|(header, _)| header.rank());
        for (header, object) in headers {
            if !header.references.is_disjoint(&unsound) {
                unsound.insert(object);
            }
        }
        let mut roots = self.objects_in_use(Some(&process::own_id()?))?;
        roots.extend(self.all_generations()?.into_iter().map(|(_, generation)| generation.object));
        let needed = self.closure_of(roots)?;
        unsound.retain(|object| !needed.contains(object));
        for (link, object) in self.named_roots()? {
            if unsound.contains(&object) {
                fs_err::remove_file(link)?;
            }
        }
        self.discard(&unsound)?;
        drop(lock);
        self.remove_debris()
    }

    /// The objects that generations and `build` results name.
    pub(super) fn roots(&self) -> Result<BTreeSet<ObjectName>> {
        self.roots_without(&[])
    }

    /// What only this generation keeps alive.
    pub fn own_bytes(&self, _profile: &ProfileName, generation: &Generation) -> Result<u64> {
        Ok(self.space_of_generations(std::slice::from_ref(generation))?[0].1)
    }

    /// For each generation, the space of all its objects and of those that only it keeps alive.
    pub(crate) fn space_of_generations(
        &self,
        generations: &[Generation],
    ) -> Result<Vec<(u64, u64)>> {
        let all = self.all_generations()?.into_iter().map(|(_, generation)| generation.object);
        let all: Vec<_> =
            all.chain(self.named_roots()?.into_iter().map(|(_, object)| object)).collect();
        let roots: Vec<_> =
            generations.iter().map(|generation| generation.object.clone()).collect();
        self.shares(&roots, &all)
    }

    /// Each host or borrowing store whose leases keep objects that no root does, with their space.
    pub(crate) fn kept_from_afar(
        &self,
        gone: &[(ProfileName, u32)],
    ) -> Result<Vec<(String, Garbage)>> {
        let leases = self.distant_leases()?;
        if leases.is_empty() {
            return Ok(Vec::new());
        }
        let rooted = self.closure_of(self.roots_without(gone)?)?;
        let mut kept = Vec::new();
        for (holder, leases) in leases {
            let mut objects =
                self.closure_of(leases.into_iter().flat_map(|lease| lease.objects))?;
            objects.retain(|object| !rooted.contains(object) && self.own_path(object).exists());
            if !objects.is_empty() {
                kept.push((holder, self.freed_by(objects)));
            }
        }
        Ok(kept)
    }

    fn roots_without(&self, gone: &[(ProfileName, u32)]) -> Result<BTreeSet<ObjectName>> {
        let generations = self.all_generations()?.into_iter();
        let generations = generations
            .filter(|(name, generation)| !gone.contains(&(name.clone(), generation.number)));
        let mut roots: BTreeSet<_> = generations.map(|(_, generation)| generation.object).collect();
        roots.extend(self.named_roots()?.into_iter().map(|(_, object)| object));
        Ok(roots)
    }

    /// Keeps `object`, which this process holds, until the root `name` is replaced or removed.
    pub fn add_root(&self, name: &str, object: &ObjectName) -> Result<()> {
        disk::sync_file_system(self.home())?;
        let _lock = self.gc_lock(Access::Shared)?;
        self.replace_symlink(
            &self.home().join("roots").join(name),
            &Path::new("../store").join(object),
        )
    }

    /// Removes the roots whose names start with `prefix`.
    pub(crate) fn remove_roots(&self, prefix: &str) -> Result<()> {
        let folder = self.home().join("roots");
        for name in disk::parsed_names::<String>(&folder)? {
            if name.starts_with(prefix) {
                disk::if_present(fs_err::remove_file(folder.join(name)))?;
            }
        }
        Ok(())
    }

    /// The symlinks in `roots/`, with their objects.
    fn named_roots(&self) -> Result<Vec<(PathBuf, ObjectName)>> {
        let folder = self.home().join("roots");
        let mut roots = Vec::new();
        for link in disk::parsed_names::<String>(&folder)?.iter().map(|name| folder.join(name)) {
            roots.extend(link_name(&link)?.map(|object| (link, object)));
        }
        Ok(roots)
    }

    /// What a collection would remove if the generations in `gone` were deleted.
    pub fn garbage_without(&self, gone: &[(ProfileName, u32)]) -> Result<Garbage> {
        // Leases first: a process makes its root and only then ends its lease.
        let mut roots = self.objects_in_use(None)?;
        roots.extend(self.roots_without(gone)?);
        let mut garbage = self.objects()?;
        let live = self.closure_of(roots)?;
        garbage.retain(|object| !live.contains(object));
        Ok(self.freed_by(garbage))
    }

    /// This reads the listings, because SQLite notices few kinds of damage to the index.
    pub(super) fn closure_of(
        &self,
        roots: impl IntoIterator<Item = ObjectName>,
    ) -> Result<BTreeSet<ObjectName>> {
        let mut reached = BTreeSet::new();
        let mut next = Vec::from_iter(roots);
        while let Some(object) = next.pop() {
            if reached.insert(object.clone()) && self.has(&object)? {
                let unknown = || format!("cannot tell what {object} refers to");
                next.extend(self.header(&object).with_context(unknown)?.references);
            }
        }
        Ok(reached)
    }
}
