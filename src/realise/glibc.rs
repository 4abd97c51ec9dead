//! Makes a private glibc of conda-forge's sysroot, and puts launchers before a prefix's programs.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::linkage;
use crate::archive::{self, ArchiveEntry};
use crate::binary::elf::{self, Elf};
use crate::binary::launcher::{GLIBC_FOLDER, LOADER, launcher_at, real_place};
use crate::binary::{locale_archive, placeholder};
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::os::disk::map_file;
use crate::store::listing::{Header, Kind};
use crate::store::{Draft, Store};

/// The folders of the sysroot that are taken, and where each goes.
const TAKEN: [(&str, &str); 4] = [
    ("lib64", ""),
    ("usr/lib64/gconv", "gconv"),
    ("usr/lib64/locale", "locale"),
    ("usr/share/licenses/glibc", "licenses"),
];
/// An old host's locales have a format that this glibc refuses. All of its own would take 220 MB.
const LOCALES: [&str; 8] = ["de_DE", "en_GB", "en_US", "es_ES", "fr_FR", "ja_JP", "ru_RU", "zh_CN"];
/// The launcher names the private locales and converters in variables that no other libc reads.
/// Only the starts change, since the linker may have stored `PATH` as the end of either.
const RENAMED_VARIABLES: [(&[u8], &[u8]); 2] =
    [(b"\0LOCPATH\0", b"\0ML_PATH\0"), (b"\0GCONV_PATH\0", b"\0ML_GC_PATH\0")];
const NOTICE: &str = "This is the GNU C Library from conda-forge's sysroot, which takes it from a Linux distribution.\n\
    In libc.so.6, mlpkg has renamed the variables LOCPATH and GCONV_PATH, and changed nothing else.\n";

pub(super) fn unpack(
    file_name: &str,
    input: &mut (dyn Read + Send),
    store: &Store,
    draft: &mut Draft,
) -> Result<Header> {
    let in_glibc = |path: &str| RelPath::new(format!("{GLIBC_FOLDER}/{path}"));
    let mut locales = store.scratch_file()?;
    archive::read_conda_package(file_name, input, &mut |path, entry| {
        let inside = path.split_once("/sysroot/").map_or("", |(_, inside)| inside);
        let place = TAKEN.iter().find_map(|(from, to)| {
            Some(format!("{to}/{}", inside.strip_prefix(from)?.strip_prefix('/')?))
        });
        match (place, entry) {
            (Some(_), ArchiveEntry::File { data, .. }) if path.file_name() == "locale-archive" => {
                Ok(std::io::copy(data, &mut locales).map(drop)?)
            }
            (Some(_), _)
                if path.file_name().starts_with("locale-archive") || path.ends_with(".cache") =>
            {
                Ok(())
            }
            // Nothing there is to be started, and so nothing gets a launcher.
            (Some(place), ArchiveEntry::File { data, .. }) => {
                draft.add_file(in_glibc(&place)?, false, data)
            }
            _ => Ok(()),
        }
    })?;
    ensure!(draft.entries().contains_key(LOADER), "it has no loader for x86-64");

    let libc = in_glibc("libc.so.6")?;
    let renamed = (RENAMED_VARIABLES.iter())
        .fold(draft.read(&libc)?, |bytes, (old, new)| placeholder::replace(&bytes, old, new));
    draft.add_file(libc, false, &*renamed)?;
    draft.add_file(in_glibc("licenses/NOTICE")?, false, NOTICE.as_bytes())?;
    let archive = map_file(locales.path())?;
    for locale in LOCALES.map(|locale| format!("{locale}.utf8")) {
        for (file, contents) in locale_archive::files(&archive, &locale).unwrap_or_default() {
            draft.add_file(in_glibc(&format!("locale/{locale}/{file}"))?, false, contents)?;
        }
    }
    Ok(Header::new(Kind::Package))
}

/// Whether the file at `path` of a prefix, which can be read at `place`, gets a launcher. A program
/// with a payload would look for that in the launcher.
pub(crate) fn needs_launcher(path: &RelPath, elf: &Elf, place: &Path) -> Result<bool> {
    let is_ours = elf.is_program
        && elf.platform == Some(Platform::Linux64)
        && !linkage::is_link_time_only(path);
    Ok(is_ours && !elf::has_payload(place)?)
}

pub(super) fn add_launchers(draft: &mut Draft) -> Result<()> {
    let programs = draft
        .entries()
        .iter()
        .filter(|(_, entry)| entry.as_file().is_some_and(|file| file.executable));
    for path in programs.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
        let place = draft.root().join(&path);
        if let Some(elf) = Elf::read(&place)?
            && needs_launcher(&path, &elf, &place)?
        {
            let launcher = launcher_at(&path)
                .with_context(|| format!("cannot give {path} a private glibc"))?;
            draft.rename(&path, real_place(&path)?)?;
            draft.add_file(path, true, &*launcher)?;
        }
    }
    Ok(())
}
