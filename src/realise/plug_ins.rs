//! Tells the files that a prefix needs from those that it only may load, such as a plug-in for MPI.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::imports::{self, ReadSource, in_site_packages, top_of};
use super::linkage::Linkage;
use super::promised_glibc;
use crate::binary::elf::Elf;
use crate::catalog;
use crate::names::relpath::RelPath;
use crate::store::listing::Entry;

#[derive(Deserialize)]
struct PlugInLibraries {
    patterns: Vec<String>,
}

impl Linkage {
    /// Judges all the `files` of the prefix at `root`.
    pub(crate) fn of_prefix(
        root: &Path,
        files: &[(RelPath, Elf)],
        entries: &BTreeMap<RelPath, Entry>,
        optional: &BTreeSet<String>,
    ) -> Result<Self> {
        let read = |path: &RelPath| fs_err::read(root.join(path)).ok();
        Self::new(files, entries, optional).excusing_plug_ins(files, entries.keys(), &read)
    }

    /// Takes what only plug-ins need for optional. `paths` are all of the prefix's.
    pub(crate) fn excusing_plug_ins<'a>(
        mut self,
        files: &'a [(RelPath, Elf)],
        paths: impl Iterator<Item = &'a RelPath>,
        read: &ReadSource,
    ) -> Result<Self> {
        let paths: Vec<_> = paths.collect();
        let mut extras = promised_glibc::exceeding(files, &paths, read);
        if self.missing.is_empty() && extras.is_empty() {
            return Ok(self);
        }
        let essential = essential(files, paths.iter().copied(), read);
        let with_main_import: BTreeSet<_> = (paths.iter())
            .filter_map(|path| in_site_packages(path)?.strip_suffix("/__init__.py"))
            .collect();
        extras.retain(|path| {
            !essential.contains(path)
                && top_of(path).is_some_and(|top| with_main_import.contains(top))
        });
        self.excuse_glibc(files, &extras);
        self.excuse_libraries(&essential)?;
        Ok(self)
    }

    fn excuse_glibc(&mut self, files: &[(RelPath, Elf)], extras: &BTreeSet<&RelPath>) {
        let needs =
            files.iter().filter_map(|(path, elf)| Some((elf.glibc_needed()?, path.clone())));
        let (of_extras, of_rest): (Vec<_>, Vec<_>) =
            needs.partition(|(_, path)| extras.contains(path));
        let floor = of_rest.iter().map(|(version, _)| *version).max();
        self.glibc = of_rest.into_iter().find(|(version, _)| Some(*version) == floor);
        for (version, path) in of_extras.into_iter().filter(|(version, _)| Some(*version) > floor) {
            self.optional.entry(format!("glibc {version}")).or_default().push(path);
        }
    }

    fn excuse_libraries(&mut self, essential: &BTreeSet<&RelPath>) -> Result<()> {
        let patterns = toml::from_str::<PlugInLibraries>(catalog::PLUG_IN_LIBRARIES)?.patterns;
        let patterns =
            patterns.iter().map(|text| glob::Pattern::new(text)).collect::<Result<Vec<_>, _>>()?;
        let with_known_needs: BTreeSet<_> =
            essential.iter().filter_map(|path| top_of(path)).collect();
        // A package none of whose libraries is seen to be loaded must load them in some other way.
        let is_unneeded =
            |path: &RelPath| top_of(path).is_some_and(|top| with_known_needs.contains(top));
        for (library, users) in std::mem::take(&mut self.missing) {
            let is_for_plug_ins = patterns.iter().any(|pattern| pattern.matches(&library));
            let is_plug_in = |user: &RelPath| {
                !essential.contains(user) && (is_for_plug_ins || is_unneeded(user))
            };
            let (plug_ins, others): (Vec<_>, Vec<_>) = users.into_iter().partition(is_plug_in);
            if others.is_empty() {
                self.optional.insert(library, plug_ins);
            } else {
                self.missing.insert(library, others);
            }
        }
        Ok(())
    }
}

/// The commands, what each Python package loads when it is imported, and all that those link to.
fn essential<'a>(
    files: &'a [(RelPath, Elf)],
    paths: impl Iterator<Item = &'a RelPath>,
    read: &ReadSource,
) -> BTreeSet<&'a RelPath> {
    let libraries: Vec<_> =
        files.iter().filter(|(_, elf)| !elf.is_program).map(|(path, _)| path).collect();
    let commands = files.iter().filter(|(path, elf)| elf.is_program && path.folder() == "bin");
    let mut next = Vec::from_iter(imports::loaded_by_main_imports(paths, &libraries, read));
    next.extend(commands.map(|(path, _)| path));

    let by_path: BTreeMap<_, _> = files.iter().map(|(path, elf)| (path, elf)).collect();
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (path, elf) in files {
        by_name.entry(elf.soname.as_deref().unwrap_or(path.file_name())).or_default().push(path);
    }
    let mut essential = BTreeSet::new();
    while let Some(path) = next.pop() {
        if essential.insert(path) {
            next.extend(
                by_path[path].needed.iter().filter_map(|name| by_name.get(name.as_str())).flatten(),
            );
        }
    }
    essential
}
