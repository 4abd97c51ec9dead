//! Works out how an environment differs from a base, from the listings of the changed members.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::Result;

use crate::binary::launcher;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::realise::bytecode;
use crate::realise::merge::{Merged, Python};
use crate::realise::records::{RECORDS, Records, is_record};
use crate::store::Store;
use crate::store::listing::{Entry, Kind, Listing, MergeSpec};

/// A base keeps the packages that its layers have dropped from `gc`, so those must be small.
const MAX_DROPPED_BYTES: u64 = 16 << 20;

pub(super) struct Difference {
    pub base: ObjectName,
    /// The base, and those of its references that the layer needs too.
    pub references: BTreeSet<ObjectName>,
    /// The entries of the base that stay.
    pub kept: BTreeMap<RelPath, Entry>,
    /// The paths of those that do not.
    pub removed: Vec<RelPath>,
    pub added: Vec<(ObjectName, Listing)>,
    /// Where the entries of the added members go.
    pub additions: Merged,
    pub python: Python,
}

impl Difference {
    /// `None` if `spec` cannot be a layer over `earlier`, or over the base of that.
    pub fn find(
        store: &Store,
        earlier: &ObjectName,
        spec: &MergeSpec,
        python: &ObjectName,
    ) -> Result<Option<Self>> {
        if !store.hold(earlier)? {
            return Ok(None);
        }
        let base = store.header(earlier)?.base().unwrap_or(earlier).clone();
        let Some(old) = store.header(&base)?.merge else { return Ok(None) };
        let (old_kept, dropped) = split(&old, spec);
        let (new_kept, added) = split(spec, &old);
        // The order of the members decides which of them wins a path.
        if (old.revision, &old.location, old.bytecode)
            != (spec.revision, &spec.location, spec.bytecode)
            || old_kept != new_kept
            || !new_kept.contains(python)
        {
            return Ok(None);
        }
        let added = store.listings(&added)?;
        let dropped = store.listings(&dropped)?;
        let dropped_files = dropped.iter().flat_map(|(_, listing)| listing.files());
        if dropped_files.map(|(_, file)| file.size).sum::<u64>() > MAX_DROPPED_BYTES
            || !added.iter().chain(&dropped).all(|(_, listing)| keeps_to_itself(listing))
        {
            return Ok(None);
        }

        let (whole, interpreter) =
            rayon::join(|| store.own_listing(&base), || store.listing(python));
        let Listing { header, entries: kept } = whole?;
        let interpreter = (python.clone(), interpreter?);
        // Each launcher of a private glibc has moved a program, which no member's listing shows.
        let has_launchers = kept.contains_key(launcher::LOADER);
        let Some(python) = Python::find(python, &interpreter.1).filter(|_| !has_launchers) else {
            return Ok(None);
        };
        let additions = places(&interpreter, &added)?;
        let mut references = header.references;
        references.insert(base.clone());
        let mut difference =
            Self { base, references, kept, removed: Vec::new(), added, additions, python };
        if dropped.is_empty() {
            return Ok(Some(difference));
        }

        let gone = places(&interpreter, &dropped)?.paths;
        // A dropped file may have hidden that of another member, which the base then lacks.
        let staying = Merged::new(&store.listings(&new_kept)?)?.paths;
        if gone.keys().any(|path| staying.contains_key(path) || !difference.kept.contains_key(path))
        {
            return Ok(None);
        }
        difference.remove_bytecode_of(gone.keys().map(RelPath::as_str).collect());
        difference.remove(|path| gone.contains_key(path));
        for (member, _) in &dropped {
            let compiled =
                store.lookup(&bytecode::derivation(&difference.python.object, member))?;
            difference
                .references
                .retain(|object| object != member && Some(object) != compiled.as_ref());
        }
        Ok(Some(difference))
    }

    /// Removes the records that no longer hold, and returns those that the base lacks.
    pub fn replace_records<'r>(
        &mut self,
        records: &'r Records,
    ) -> Result<BTreeMap<RelPath, &'r str>> {
        let mut wanted = records.placed(Some(&self.python))?;
        let is_current = |path: &RelPath, entry: &Entry| {
            let hashes = entry.as_file().map(|file| file.blake3);
            wanted.get(path).is_some_and(|text| hashes == Some(Blake3::of(text)))
        };
        let removed: HashSet<_> = self.removed.iter().map(RelPath::folder).collect();
        let is_stale = |(path, entry): &(&RelPath, &Entry)| {
            let is_orphan = path.ends_with("/direct_url.json") && removed.contains(path.folder());
            (is_orphan || is_record(path, &self.kept)) && !is_current(path, entry)
        };
        let stale: BTreeSet<_> =
            self.kept.iter().filter(is_stale).map(|(path, _)| path.clone()).collect();
        self.remove(|path| stale.contains(path));
        wanted.retain(|path, _| !self.kept.contains_key(path));
        Ok(wanted)
    }

    /// The files of the base that hold its prefix, and must get the layer's.
    pub fn texts_with_prefix(&self) -> impl Iterator<Item = &RelPath> {
        let has_prefix =
            |entry: &Entry| entry.as_file().is_some_and(|file| file.placeholder.is_some());
        self.kept.iter().filter(move |(_, entry)| has_prefix(entry)).map(|(path, _)| path)
    }

    /// Returns the modules that can be compiled only in the layer, and removes their old bytecode.
    pub fn modules_with_prefix(&mut self) -> Vec<RelPath> {
        let added = self.additions.placeholders().map(|(path, ..)| path);
        let all = self.texts_with_prefix().chain(added);
        let modules: Vec<_> = all.filter(|path| bytecode::is_module(path)).cloned().collect();
        self.remove_bytecode_of(modules.iter().map(RelPath::as_str).collect());
        modules
    }

    /// Whether one of `paths` is taken in the base, or lies below what is no folder there.
    pub fn collides_with(&self, paths: &[&RelPath]) -> bool {
        let is_file = |path: &str| self.kept.get(path).is_some_and(|entry| *entry != Entry::Folder);
        let is_folder = |path: &str| {
            let below = format!("{path}/");
            let from = (std::ops::Bound::Included(below.as_str()), std::ops::Bound::Unbounded);
            self.kept
                .range::<str, _>(from)
                .next()
                .is_some_and(|(first, _)| first.starts_with(&below))
        };
        paths.iter().any(|path| {
            self.kept.contains_key(*path) || is_folder(path) || path.ancestors().any(is_file)
        })
    }

    fn remove_bytecode_of(&mut self, sources: HashSet<&str>) {
        if !sources.is_empty() {
            self.remove(|path| {
                bytecode::source_of(path).is_some_and(|source| sources.contains(&*source))
            });
        }
    }

    fn remove(&mut self, is_gone: impl Fn(&RelPath) -> bool) {
        self.removed
            .extend(self.kept.extract_if(.., |path, _| is_gone(path)).map(|(path, _)| path));
    }
}

/// The members of `spec` that `other` has too, and those that it lacks.
fn split(spec: &MergeSpec, other: &MergeSpec) -> (Vec<ObjectName>, Vec<ObjectName>) {
    let others: HashSet<_> = other.members.iter().collect();
    let members = spec.members.iter().filter(|member| member.label() != RECORDS).cloned();
    members.partition(|member| others.contains(member))
}

/// Whether only Python would look for its files. A library of the base looks for others from its
/// real place, and so would not see those of a layer.
fn keeps_to_itself(listing: &Listing) -> bool {
    let is_shared_library = |path: &RelPath| {
        let is_bundled = path.folder().ends_with(".libs");
        path.file_name().starts_with("lib") && path.file_name().contains(".so") && !is_bundled
    };
    listing.header.kind == Kind::PythonPackage && !listing.entries.keys().any(is_shared_library)
}

/// Where the entries of `members` go in a prefix that has this interpreter.
fn places(
    interpreter: &(ObjectName, Listing),
    members: &[(ObjectName, Listing)],
) -> Result<Merged> {
    let all = Vec::from_iter([interpreter].into_iter().chain(members).cloned());
    let mut merged = Merged::new(&all)?;
    merged.paths.retain(|_, claim| claim.object != interpreter.0);
    Ok(merged)
}
