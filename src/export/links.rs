//! Keeps each large file once, and replaces symlinks for the archive that cannot hold them.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::files::{self, Content, Files, Item, some_of};
use super::python::INTERPRETER;
use super::sh;
use crate::binary::elf;
use crate::names::relpath::RelPath;
use crate::realise::linkage::is_link_time_only;
use crate::realise::merge::real_path;
use crate::report;
use crate::store::listing::Entry;

/// Below this size a copy is better than anything clever.
const LARGE: u64 = 256 << 10;
/// Copies of more than this in all are worth a warning.
const WASTEFUL: u64 = 16 << 20;

/// Turns the later of two equal large files into a symlink, where it cannot tell the difference.
pub fn link_duplicates(files: &mut Files) {
    let mut first = HashMap::new();
    for (path, item) in files.iter_mut() {
        let Some(stored) = item.stored().filter(|stored| stored.file.size >= LARGE) else {
            continue;
        };
        // The loader takes one library for each SONAME anyway. Other files may look at their neighbours.
        let has_soname = item.elf().is_some_and(|elf| elf.soname.is_some() && !elf.is_program);
        let folder = if has_soname && !is_link_time_only(path) { "" } else { path.folder() };
        let original =
            *first.entry((stored.file.blake3, stored.file.executable, folder)).or_insert(path);
        if original != path && !path.ends_with(".py") && !path.ends_with(".pyc") {
            item.content = Content::Symlink(path.route_to(original));
        }
    }
}

/// Leaves `files` without a symlink. Each name behaves as it did, or is reported.
pub fn flatten(files: &mut Files) -> Result<()> {
    let symlinks = files::symlinks(files);
    let mut walk = Walk { files, symlinks: &symlinks, names: BTreeMap::new(), lost: Vec::new() };
    for link in symlinks.keys() {
        walk.follow(link.clone(), link, &[])?;
    }
    let Walk { names, lost, .. } = walk;
    if !lost.is_empty() {
        report::warn(format_args!(
            "leaving out symlinks that lead outside, in a circle or nowhere: {}",
            some_of(&lost)
        ));
    }
    files.retain(|path, _| !symlinks.contains_key(path));

    let mut copies = Vec::new();
    for (real, mut aliases) in names {
        let item = files[&real].clone();
        // Programs ask for a library by its SONAME, so that is where it goes.
        let soname = item.elf().and_then(|elf| elf.soname.as_deref());
        let is_soname = |path: &&mut RelPath| {
            path.folder() == real.folder() && Some(path.file_name()) == soname
        };
        let kept = match aliases.iter_mut().find(is_soname) {
            Some(alias) => std::mem::replace(alias, real),
            None => real,
        };
        for alias in aliases {
            let content = stand_in(&item, &kept, &alias).unwrap_or_else(|| {
                copies.push((item.content.size(), alias.clone()));
                item.content.clone()
            });
            files.insert(alias, Item { package: item.package.clone(), content });
        }
        files.insert(kept, item);
    }
    let copied: u64 = copies.iter().map(|(size, _)| size).sum();
    if copied > WASTEFUL {
        copies.sort_by(|a, b| b.cmp(a));
        report::warn(format_args!(
            "symlinks became {} of copies, the largest at {}; `--exclude` can leave them out",
            indicatif::DecimalBytes(copied),
            some_of(&copies.into_iter().map(|(_, path)| path).collect::<Vec<_>>())
        ));
    }
    Ok(())
}

/// Finds every name that symlinks give to a file.
struct Walk<'a> {
    files: &'a Files,
    symlinks: &'a BTreeMap<RelPath, Entry>,
    names: BTreeMap<RelPath, Vec<RelPath>>,
    lost: Vec<RelPath>,
}

impl Walk<'_> {
    /// `name` is a way to `path`, through the real folders `inside`.
    fn follow(&mut self, name: RelPath, path: &RelPath, inside: &[&RelPath]) -> Result<()> {
        let files = self.files;
        let real = real_path(self.symlinks, path);
        match real.filter(|real| path.below(real).is_none() && !inside.contains(&real)) {
            Some(real) if files.contains_key(&real) => {
                self.names.entry(real).or_default().push(name);
            }
            Some(folder) if files::below(files, &folder).next().is_some() => {
                let inside = [inside, &[&folder]].concat();
                for (path, rest) in files::below(files, &folder) {
                    self.follow(RelPath::new(format!("{name}/{rest}"))?, path, &inside)?;
                }
            }
            _ => self.lost.push(name),
        }
        Ok(())
    }
}

/// A small file that behaves at `alias` as `item` does at `real`. `None` if only a copy will do.
fn stand_in(item: &Item, real: &RelPath, alias: &RelPath) -> Option<Content> {
    let route = alias.route_to(real);
    let is_large = item.content.size() >= LARGE;
    let is_beside = alias.folder() == real.folder();
    let is_program = match (item.stored(), item.elf()) {
        (Some(stored), Some(elf)) if !elf.is_program => {
            return elf::stub(&stored.path, &route).ok().map(Content::script);
        }
        (_, Some(_)) => true,
        _ => item.content.is_executable() && item.content.is_script().unwrap_or(false),
    };
    if is_program && (is_large || !is_beside) {
        let keeps_name = item.elf().is_some() && real.as_str() != INTERPRETER;
        let exec = sh::exec(real, keeps_name.then(|| alias.file_name()), &[]);
        Some(Content::script(format!("#!/bin/sh\n{}{exec}", sh::find_root(alias))))
    } else if real.ends_with(".a") && is_large {
        Some(Content::text(format!("INPUT(\"{route}\")\n")))
    } else {
        None
    }
}
