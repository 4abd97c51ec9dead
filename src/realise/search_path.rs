//! Gives ELF files search paths that are right wherever their prefix is.

use std::path::Path;

use anyhow::{Context, Result};

use super::linkage;
use crate::binary::elf::{self, Elf};
use crate::names::relpath::RelPath;
use crate::report;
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
    // What mlpkg builds is tied to its closure. A downloaded wheel lets a site override it, as after pip.
    let keeps_runpath = built_at.is_empty() && !elf.runpath.is_empty();
    if built_at.is_empty() {
        warn_of_lost_folders(place, &elf, old);
    }
    if (elf.runpath.is_empty() || keeps_runpath)
        && kept == *old
        && elf.needed.iter().all(|library| linkage::is_glibc(library))
    {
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
    let set = if keeps_runpath { elf::set_run_path } else { elf::set_search_path };
    draft
        .edit(path, |file| set(file, &search_path))
        .with_context(|| format!("cannot set the library search path of {path}"))?;
    Ok(true)
}

/// Most absolute folders are left over from the machine that built the wheel, and mean nothing here.
fn warn_of_lost_folders(place: &RelPath, elf: &Elf, search_path: &[String]) {
    let is_of_system =
        |folder: &str| ["/lib", "/usr/lib"].iter().any(|start| folder.starts_with(start));
    for folder in
        search_path.iter().filter(|folder| folder.starts_with('/') && !is_of_system(folder))
    {
        let is_there = |library: &&String| {
            !linkage::is_glibc(library) && Path::new(folder).join(library).exists()
        };
        if let Some(library) = elf.needed.iter().find(is_there) {
            report::warn(format_args!(
                "{} no longer looks in {folder}, which has its {library}, since a package must not \
                 depend on one machine\n  install a package that has it, or put that folder on LD_LIBRARY_PATH",
                place.file_name()
            ));
        }
    }
}
