//! Cuts an export's files by package, compresses the groups that the cache lacks, and joins them.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::REVISION;
use super::cache::{Cache, Piece};
use super::files::{Content, Files, OWN_PACKAGE};
use crate::formats::digest::Blake3;
use crate::formats::relpath::RelPath;
use crate::report;
use crate::store::{persist, temporary_beside};

/// The files of one package, sorted.
pub type Group<'a> = [(&'a RelPath, &'a Content)];

/// An archive format whose members can be compressed in pieces that know nothing of each other.
pub trait Container {
    type Index: Serialize + DeserializeOwned + Send;

    fn name(&self) -> &'static str;

    /// Tells `done` the size of each file that it has finished.
    fn pack(
        &self,
        group: &Group,
        out: &mut (impl Write + Seek),
        done: &dyn Fn(u64),
    ) -> Result<Self::Index>;

    fn join(&self, pieces: &[Piece<Self::Index>], out: &mut impl Write) -> Result<()>;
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
    cache: &Cache,
    path: &Path,
) -> Result<Vec<(String, u64)>> {
    let (groups, format) = (by_package(files), container.name());
    let look_up = |(_, group): &(_, Vec<(&RelPath, &Content)>)| {
        let described: Vec<_> = group.iter().map(|(path, it)| (path, it.identity())).collect();
        let key = Blake3::of(serde_json::to_vec(&(REVISION, format, described))?);
        Ok((key, cache.find::<C::Index>(key)))
    };
    let found: Vec<_> = groups.par_iter().map(look_up).collect::<Result<_>>()?;

    let missing = || groups.iter().zip(&found).filter(|(_, (_, piece))| piece.is_none());
    if missing().next().is_some() {
        let all = report::count(groups.len(), "package");
        report::say(format_args!("Compressing {} of {all}", missing().count()));
    }
    let size = missing().flat_map(|((_, group), _)| group).map(|(_, it)| it.size()).sum();
    let bar = report::bytes_bar("Compressing", size);
    let mut pieces = Vec::new();
    for ((_, group), (key, piece)) in groups.iter().zip(found) {
        let pack = || cache.add(key, |out| container.pack(group, out, &|size| bar.inc(size)));
        pieces.push(piece.map_or_else(pack, Ok)?);
    }
    let mut out = temporary_beside(path)?;
    container.join(&pieces, &mut out)?;
    persist(out, path)?;
    let sizes = groups.iter().zip(&pieces);
    Ok(sizes.map(|((name, _), piece)| (name.to_string(), piece.bytes().len() as u64)).collect())
}
