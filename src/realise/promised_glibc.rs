//! Finds the files of wheels that need a newer glibc than their wheel's tags ask for.

use std::collections::BTreeSet;

use super::imports::{ReadSource, in_site_packages};
use crate::binary::elf::Elf;
use crate::names::platform::{MajorMinor, Platform};
use crate::names::relpath::RelPath;
use crate::python::Tag;

/// Those of `files` that their wheel's makers cannot have meant to work on every host.
pub(super) fn exceeding<'a>(
    files: &'a [(RelPath, Elf)],
    paths: &[&RelPath],
    read: &ReadSource,
) -> BTreeSet<&'a RelPath> {
    let text = |path: &RelPath| String::from_utf8(read(path)?).ok();
    let of_wheel = |tags: &RelPath| {
        let promised = promised(&text(tags)?, files.first()?.1.platform?)?;
        let record = text(&tags.follow("RECORD")?)?;
        let listed: BTreeSet<_> = record.lines().filter_map(|row| row.split(',').next()).collect();
        let exceeding = files.iter().filter(|(path, elf)| {
            in_site_packages(path).is_some_and(|name| listed.contains(name))
                && elf.glibc_needed() > Some(promised)
        });
        Some(exceeding.map(|(path, _)| path).collect::<Vec<_>>())
    };
    let wheels = paths.iter().filter(|path| path.ends_with(".dist-info/WHEEL"));
    wheels.filter_map(|tags| of_wheel(tags)).flatten().collect()
}

/// The glibc that the tags in a `WHEEL` file ask for. A plain `linux` tag promises nothing.
fn promised(wheel: &str, platform: Platform) -> Option<MajorMinor> {
    let tags =
        wheel.lines().filter_map(|line| line.strip_prefix("Tag:")?.trim().rsplit('-').next());
    let glibc = |name: &str| {
        let tag = Tag { python: String::new(), abi: String::new(), platform: name.into() };
        if name == "any" { Some(MajorMinor(0, 0)) } else { tag.glibc(platform) }
    };
    tags.flat_map(|names| names.split('.')).filter_map(glibc).max()
}
