//! Gives ELF files search paths that are right wherever their prefix is.

use anyhow::{Context, Result};

use super::linkage;
use crate::binary::elf::{self, Elf};
use crate::names::relpath::RelPath;
use crate::store::Draft;

/// Lets the file at `path`, which will be at `place` in a prefix, find that prefix's libraries and
/// nothing that depends on the host or the current folder. Returns whether it changed the file.
///
/// Folders below one of `built_at` become relative. `folder_of` may know where a library will be.
pub fn make_relative(
    draft: &mut Draft,
    path: &RelPath,
    place: &RelPath,
    built_at: &[&str],
    folder_of: impl Fn(&str) -> Option<String>,
) -> Result<bool> {
    let elf = Elf::read(&draft.root().join(path))?;
    // The loader itself needs nothing, and must have no search path.
    let Some(elf) = elf.filter(|elf| !elf.needed.is_empty()) else { return Ok(false) };
    let old = if elf.runpath.is_empty() { &elf.rpath } else { &elf.runpath };
    let relative = |folder: &str| format!("$ORIGIN/{}", place.route_to(folder));
    let kept: Vec<_> = (old.iter().filter(|folder| !linkage::is_link_time_only(folder)))
        .filter_map(|folder| match linkage::below_origin(folder) {
            Some(_) => Some(folder.clone()),
            None => built_at.iter().find_map(|prefix| folder.strip_prefix(prefix)).map(relative),
        })
        .collect();
    if elf.runpath.is_empty() && kept == *old && elf.needed.iter().all(|it| linkage::is_glibc(it)) {
        return Ok(false);
    }
    let known = elf.needed.iter().filter_map(|library| folder_of(library));
    let mut search_path = Vec::new();
    for folder in
        kept.into_iter().chain(known.chain(["lib".into()]).map(|folder| relative(&folder)))
    {
        if !search_path.contains(&folder) {
            search_path.push(folder);
        }
    }
    draft
        .edit(path, |file| elf::set_search_path(file, &search_path))
        .with_context(|| format!("cannot set the library search path of {path}"))?;
    Ok(true)
}
