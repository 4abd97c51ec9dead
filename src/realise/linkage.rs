//! Finds what a prefix needs from its host. That should be glibc and the NVIDIA driver, and no more.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::merge::real_path;
use crate::binary::elf::Elf;
use crate::binary::launcher::GLIBC_FOLDER;
use crate::names::platform::{MajorMinor, Platform};
use crate::names::relpath::RelPath;
use crate::store::listing::Entry;

const GLIBC: [&str; 12] = [
    "libc.so.6",
    "libm.so.6",
    "libmvec.so.1",
    "libdl.so.2",
    "libpthread.so.0",
    "librt.so.1",
    "libutil.so.1",
    "libresolv.so.2",
    "libanl.so.1",
    "libBrokenLocale.so.1",
    "libthread_db.so.1",
    "ld64.so.2",
];
pub(crate) const DRIVER: [&str; 4] =
    ["libcuda.so.", "libnvidia-", "libnvcuvid.so.", "libnvoptix.so."];

/// Each library, with the files that need it.
pub type Needs = BTreeMap<String, Vec<RelPath>>;

#[derive(Default)]
pub struct Linkage {
    /// The oldest glibc that will do, and a file that needs it.
    pub glibc: Option<(MajorMinor, RelPath)>,
    pub driver: Needs,
    /// Absent, and either needed only by plug-ins or named in `optional-libraries`.
    pub optional: Needs,
    pub missing: Needs,
}

pub fn is_glibc(library: &str) -> bool {
    GLIBC.contains(&library) || library.starts_with("ld-linux")
}

pub fn is_driver(library: &str) -> bool {
    DRIVER.iter().any(|start| library.starts_with(start))
}

/// What follows `$ORIGIN` in an element of a search path, if it starts so.
pub fn below_origin(folder: &str) -> Option<&str> {
    let rest = folder.strip_prefix("$ORIGIN").or_else(|| folder.strip_prefix("${ORIGIN}"))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

/// Whether a file is only for linking against, or is part of a private glibc. No other file finds
/// its libraries there.
pub fn is_link_time_only(path: &str) -> bool {
    path.starts_with(GLIBC_FOLDER)
        || path.split('/').any(|folder| matches!(folder, "stubs" | "sysroot"))
}

/// The ELF files among `entries` of the prefix at `root` that `platform` can load.
pub fn elf_files(
    root: &Path,
    entries: &BTreeMap<RelPath, Entry>,
    platform: Platform,
) -> Result<Vec<(RelPath, Elf)>> {
    (entries.par_iter())
        .filter(|(path, entry)| entry.as_file().is_some() && !is_link_time_only(path))
        .filter_map(|(path, _)| {
            let elf = Elf::read(&root.join(path))
                .map(|elf| elf.filter(|elf| elf.platform == Some(platform)));
            Some(elf.transpose()?.map(|elf| (path.clone(), elf)))
        })
        .collect()
}

impl Linkage {
    /// Judges `files`, which are some of `entries`. `optional` holds glob patterns.
    pub fn new(
        files: &[(RelPath, Elf)],
        entries: &BTreeMap<RelPath, Entry>,
        optional: &BTreeSet<String>,
    ) -> Self {
        let is_file = |path: &RelPath| {
            let real = real_path(entries, path).filter(|real| !is_link_time_only(real));
            real.is_some_and(|real| {
                entries.get(&real).is_some_and(|entry| entry.as_file().is_some())
            })
        };
        // A library may rely on whatever loads it to have loaded the rest, as PyTorch's do.
        let libraries =
            entries.keys().filter(|path| path.file_name().contains(".so") && is_file(path));
        let sonames = files.iter().filter_map(|(_, elf)| elf.soname.as_deref());
        let anywhere: HashSet<_> = libraries.map(RelPath::file_name).chain(sonames).collect();
        let optional: Vec<_> =
            optional.iter().filter_map(|text| glob::Pattern::new(text).ok()).collect();

        let mut linkage = Self::default();
        for (path, elf) in files {
            if let Some(needed) = elf
                .glibc_needed()
                .filter(|&needed| Some(needed) > linkage.glibc.as_ref().map(|old| old.0))
            {
                linkage.glibc = Some((needed, path.clone()));
            }
            let search_path = if elf.runpath.is_empty() { &elf.rpath } else { &elf.runpath };
            let on_search_path = |library: &str| {
                let folders = search_path.iter().filter_map(|folder| below_origin(folder));
                folders
                    .filter_map(|folder| path.follow(&format!(".{folder}/{library}")))
                    .any(|path| is_file(&path))
            };
            // An absolute element is the prefix, written over a placeholder.
            let may_be_anywhere =
                !elf.is_program || search_path.iter().any(|folder| folder.starts_with('/'));
            for library in elf.needed.iter().filter(|library| !is_glibc(library)) {
                let name = library.rsplit('/').next().unwrap_or_default();
                let needs =
                    if (may_be_anywhere && anywhere.contains(name)) || on_search_path(library) {
                        continue;
                    } else if is_driver(library) {
                        &mut linkage.driver
                    } else if optional.iter().any(|pattern| pattern.matches(library)) {
                        &mut linkage.optional
                    } else {
                        &mut linkage.missing
                    };
                needs.entry(library.clone()).or_default().push(path.clone());
            }
        }
        linkage
    }
}

/// One line for each library: "libX11.so.6, needed by bin/wish and 2 other files".
pub fn describe(needs: &Needs) -> impl Iterator<Item = String> {
    needs.iter().map(|(library, files)| match files.len() - 1 {
        0 => format!("{library}, needed by {}", files[0]),
        more => format!(
            "{library}, needed by {} and {}",
            files[0],
            crate::report::count(more, "other file")
        ),
    })
}
