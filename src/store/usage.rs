//! What objects take on the disk, as `du` counts it.

use std::collections::{BTreeMap, HashMap};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use walkdir::WalkDir;

use super::Store;
use super::listing::Kind;
use crate::names::object_name::ObjectName;

/// The unit of `st_blocks`.
const BLOCK_SIZE: u64 = 512;

impl Store {
    /// The space that removing all of `objects` would free. A file that one of them shares with an
    /// object that stays frees none.
    pub(super) fn freed_by(
        &self,
        objects: impl IntoIterator<Item = ObjectName>,
    ) -> BTreeMap<ObjectName, u64> {
        let mut links_seen = HashMap::new();
        let mut freed = BTreeMap::new();
        for object in objects {
            let is_last_link = |found: &Metadata| {
                let seen = links_seen.entry(found.ino()).or_insert(0);
                *seen += 1;
                found.is_dir() || *seen == found.nlink()
            };
            let bytes = self.space_of(&object, is_last_link);
            freed.insert(object, bytes);
        }
        freed
    }

    /// The space of one object. What an environment shares with its members counts as theirs.
    pub(super) fn own_space(&self, object: &ObjectName, kind: Kind) -> u64 {
        let mut seen = std::collections::HashSet::new();
        self.space_of(object, |found| match kind {
            Kind::Environment => found.is_dir() || found.nlink() == 1,
            _ => seen.insert(found.ino()),
        })
    }

    /// A borrowed object takes only its symlink, and what cannot be read takes nothing.
    fn space_of(&self, object: &ObjectName, mut counts: impl FnMut(&Metadata) -> bool) -> u64 {
        let entries = WalkDir::new(self.own_path(object)).follow_root_links(false).into_iter();
        let found = entries.flatten().filter_map(|entry| entry.metadata().ok());
        found.filter(|found| counts(found)).map(|found| found.blocks() * BLOCK_SIZE).sum()
    }

    /// For each of `roots`: the space of all its objects, and of those that nothing in `all` but
    /// that one entry reaches.
    pub(super) fn shares(
        &self,
        roots: &[ObjectName],
        all: &[ObjectName],
    ) -> Result<Vec<(u64, u64)>> {
        self.with_index(|index| {
            let mut users = HashMap::<ObjectName, usize>::new();
            for root in all {
                for object in index.reachable([root])?.into_keys() {
                    *users.entry(object).or_default() += 1;
                }
            }
            let share_of = |root| {
                let sizes = index.reachable([root])?;
                let own = sizes.iter().filter(|(object, _)| users.get(object) <= Some(&1));
                Ok((sizes.values().sum(), own.map(|(_, bytes)| bytes).sum()))
            };
            roots.iter().map(share_of).collect()
        })
    }
}
