//! Cuts an export's files by package, compresses the groups that the cache lacks, and joins them.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cache::ExportCache;
use super::cache::REVISION;
use super::files::{Content, Files, OWN_PACKAGE};
use crate::names::digest::Blake3;
use crate::names::relpath::RelPath;
use crate::os::disk::{persist, temporary_beside};
use crate::os::parallel;
use crate::report;

/// The files of one package, sorted.
pub type Group<'a> = [(&'a RelPath, &'a Content)];

/// An archive format whose members can be compressed in pieces that know nothing of each other.
pub trait Container: Sync {
    type Index: Serialize + DeserializeOwned + Send;

    fn name(&self) -> &'static str;

    /// Tells `done` the size of each file that it has finished.
    fn pack(
        &self,
        group: &Group,
        out: &mut (impl Write + Seek),
        done: &dyn Fn(u64),
    ) -> Result<Self::Index>;

    /// What goes before the first piece.
    fn start(&self) -> &[u8] {
        &[]
    }

    /// Completes `out`, which ends with pieces of these indexes and sizes.
    fn end(&self, pieces: Vec<(Self::Index, u64)>, out: &std::fs::File) -> Result<()>;
}

/// mlpkg's own files come first, because a tar's folders are among them.
pub fn by_package(files: &Files) -> Vec<(&str, Vec<(&RelPath, &Content)>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (path, item) in files {
        groups.entry(item.package.as_str()).or_default().push((path, &item.content));
    }
    let own = groups.remove_entry(OWN_PACKAGE);
    own.into_iter().chain(groups).collect()
}

/// Replaces `path` in one step, and returns the bytes that each package takes.
pub fn write<C: Container>(
    container: &C,
    files: &Files,
    cache: &ExportCache,
    path: &Path,
) -> Result<Vec<(String, u64)>> {
    let groups = by_package(files);
    let format = container.name();
    let key_of = |(_, group): &(_, Vec<(&RelPath, &Content)>)| {
        let described: Vec<_> = group.iter().map(|(path, item)| (path, item.identity())).collect();
        Ok(Blake3::of(serde_json::to_vec(&(REVISION, format, described))?))
    };
    let keys: Vec<_> = groups.par_iter().map(key_of).collect::<Result<_>>()?;
    let missing: Vec<_> = groups.iter().zip(&keys).filter(|(_, key)| !cache.has(**key)).collect();
    if !missing.is_empty() {
        let all = report::count(groups.len(), "package");
        report::say(format_args!("Compressing {} of {all}", missing.len()));
    }
    let size = missing.iter().flat_map(|((_, group), _)| group).map(|(_, item)| item.size()).sum();
    let bar = report::bytes_bar("Compressing", size);

    let made = groups.iter().zip(&keys).map(|((name, group), &key)| {
        let pack = || {
            if missing.iter().all(|(_, other)| **other != key) {
                report::say(format_args!(
                    "Compressing {name} again, as its cached copy is damaged"
                ));
            }
            cache.add(key, |out| container.pack(group, out, &|size| bar.inc(size)))
        };
        Ok((name, cache.find(key).map_or_else(pack, Ok)?))
    });

    let mut out = temporary_beside(path)?;
    out.write_all(container.start())?;
    let mut pieces = Vec::new();
    let mut sizes = Vec::new();
    parallel::relay(made, |(name, piece)| {
        piece.copy_to(out.as_file())?;
        sizes.push((name.to_string(), piece.size));
        pieces.push((piece.index, piece.size));
        Ok(())
    })?;
    container.end(pieces, out.as_file())?;
    persist(out, path)?;
    Ok(sizes)
}
