//! What objects take on the disk, as `du` counts it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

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
            let is_last_link = |_: &Path, found: &Metadata| {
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
        if kind != Kind::Environment {
            let mut seen = HashSet::new();
            return self.space_of(object, |_, found| seen.insert(found.ino()));
        }
        // A layer may have linked to the files of a whole environment, but none links to a layer's.
        let written = (!self.is_layer(object)).then(|| self.files_written_for(object).ok());
        let written = written.flatten().unwrap_or_default();
        self.space_of(object, |path, found| {
            found.is_dir() || found.nlink() == 1 || written.contains(path)
        })
    }

    /// The files of an environment that nothing it refers to has.
    fn files_written_for(&self, environment: &ObjectName) -> Result<HashSet<PathBuf>> {
        let listing = self.own_listing(environment)?;
        let mut shared = HashSet::new();
        for reference in &listing.header.references {
            shared.extend(self.own_listing(reference)?.files().map(|(_, file)| file.blake3));
        }
        let root = self.own_path(environment);
        let written = listing.files().filter(|(_, file)| !shared.contains(&file.blake3));
        Ok(written.map(|(path, _)| root.join(path)).collect())
    }

    /// A borrowed object takes only its symlink, and what cannot be read takes nothing.
    fn space_of(
        &self,
        object: &ObjectName,
        mut counts: impl FnMut(&Path, &Metadata) -> bool,
    ) -> u64 {
        let entries = WalkDir::new(self.own_path(object)).follow_root_links(false).into_iter();
        let counted = entries
            .flatten()
            .filter_map(|entry| entry.metadata().ok().filter(|found| counts(entry.path(), found)));
        counted.map(|found| found.blocks() * BLOCK_SIZE).sum()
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
