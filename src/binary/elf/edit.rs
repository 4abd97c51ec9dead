//! Changes to a file, made in place. A file whose edit failed must be thrown away.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{self, DynamicTag, ProgramFlags};
use object::{LittleEndian as LE, U32, U64};

use super::grow::{MovedTable, append_segment};
use super::image::{ElfImage, Segment};
use super::{Elf, versions};

/// The tags other than search paths whose values are offsets into the string table.
const STRING_TAGS: [DynamicTag; 7] = [
    elf::DT_NEEDED,
    elf::DT_SONAME,
    elf::DT_AUXILIARY,
    elf::DT_FILTER,
    elf::DT_CONFIG,
    elf::DT_AUDIT,
    elf::DT_DEPAUDIT,
];

/// Gives the file exactly this `DT_RPATH`, or none if it is empty, and no `DT_RUNPATH`.
pub fn set_search_path(path: &Path, search_path: &[String]) -> Result<()> {
    let expected = |before| Elf { rpath: search_path.into(), runpath: Vec::new(), ..before };
    edit(path, |image| replace_search_path(image, elf::DT_RPATH, search_path), expected)
        .with_context(|| format!("cannot set the search path of {}", path.display()))
}

/// Gives the file exactly this `DT_RUNPATH`, which `LD_LIBRARY_PATH` comes before, and no `DT_RPATH`.
pub(crate) fn set_run_path(path: &Path, search_path: &[String]) -> Result<()> {
    let expected = |before| Elf { rpath: Vec::new(), runpath: search_path.into(), ..before };
    edit(path, |image| replace_search_path(image, elf::DT_RUNPATH, search_path), expected)
        .with_context(|| format!("cannot set the search path of {}", path.display()))
}

/// Whether data follows all that the file's headers describe, as in a program that unpacks itself.
pub(crate) fn has_payload(path: &Path) -> Result<bool> {
    Ok(!ElfImage::read(fs_err::File::open(path)?)?.payload()?.is_empty())
}

/// Withdraws the request for an executable stack, for which glibc 2.41 refuses to open a library.
pub fn clear_executable_stack(path: &Path) -> Result<()> {
    edit(path, protect_stack, |before| Elf { executable_stack: false, ..before })
        .with_context(|| format!("cannot clear the executable stack of {}", path.display()))
}

fn edit(
    path: &Path,
    change: impl FnOnce(&mut ElfImage) -> Result<()>,
    expected: impl FnOnce(Elf) -> Elf,
) -> Result<()> {
    let mut image = ElfImage::read(fs_err::OpenOptions::new().read(true).write(true).open(path)?)?;
    let expected = expected(Elf::describe(&image)?);
    let payload = image.payload()?;
    change(&mut image)?;
    image.save()?;
    image.keep_at_end(payload)?;
    // Tables can overlap, and sections can contradict segments, in more ways than can be foreseen.
    ensure!(Elf::read(path)? == Some(expected), "its headers contradict each other");
    Ok(())
}

fn protect_stack(image: &mut ElfImage) -> Result<()> {
    if !image.has_executable_stack() {
        return Ok(());
    }
    let flags = U32::new(LE, ProgramFlags(elf::PF_R.0 | elf::PF_W.0));
    let is_stack = |segment: &&mut Segment| segment.p_type.get(LE) == elf::PT_GNU_STACK;
    if let Some(stack) = image.segments.iter_mut().find(is_stack) {
        stack.p_flags = flags;
        return Ok(());
    }
    let zero = U64::new(LE, 0);
    image.segments.push(Segment {
        p_type: U32::new(LE, elf::PT_GNU_STACK),
        p_flags: flags,
        p_offset: zero,
        p_vaddr: zero,
        p_paddr: zero,
        p_filesz: zero,
        p_memsz: zero,
        p_align: U64::new(LE, 16),
    });
    // Moving the strings keeps the new segment from being empty.
    let size = image.strings.len() as u64;
    append_segment(
        image,
        vec![MovedTable { offset: image.strings_offset()?, size, new_size: size }],
    )
}

fn replace_search_path(
    image: &mut ElfImage,
    tag: DynamicTag,
    search_path: &[String],
) -> Result<()> {
    for folder in search_path {
        ensure!(!folder.contains([':', '\0']), "a search path cannot hold the folder {folder:?}");
    }
    let room = erase_search_paths(image)?;
    if search_path.is_empty() {
        return Ok(());
    }

    let text = search_path.join(":") + "\0";
    let mut outgrown = Vec::new();
    let start = if text.len() <= room.len() {
        image.strings[room.start..][..text.len()].copy_from_slice(text.as_bytes());
        room.start as u64
    } else {
        let size = image.strings.len() as u64;
        let new_size = size + text.len() as u64;
        let offset = image.strings_offset()?;
        // The table stays behind as well, and must not keep the old search path.
        image.write(offset, &image.strings)?;
        outgrown.push(MovedTable { offset, size, new_size });
        image.strings.extend(text.as_bytes());
        for (_, value) in image.dynamic.iter_mut().filter(|(tag, _)| *tag == elf::DT_STRSZ) {
            *value = new_size;
        }
        size
    };

    image.dynamic.push((tag, start));
    let (offset, size) = image.dynamic_extent()?;
    if image.dynamic_size() > size {
        outgrown.push(MovedTable { offset, size, new_size: image.dynamic_size() });
    }
    if outgrown.is_empty() { Ok(()) } else { append_segment(image, outgrown) }
}

/// Removes both kinds of search path, and returns the most room that this frees among the strings.
fn erase_search_paths(image: &mut ElfImage) -> Result<Range<usize>> {
    let is_search_path = |(tag, _): &mut _| matches!(*tag, elf::DT_RPATH | elf::DT_RUNPATH);
    let removed: Vec<_> = image.dynamic.extract_if(.., is_search_path).collect();
    if removed.is_empty() {
        return Ok(0..0);
    }
    let Some(used) = used_strings(image)? else { return Ok(0..0) };
    let mut largest = 0..0;
    for (_, start) in removed {
        let room = unshared_part(&image.strings, start as usize, &used).unwrap_or_default();
        image.strings[room.clone()].fill(0);
        if room.len() > largest.len() {
            largest = room;
        }
    }
    Ok(largest)
}

/// The bytes of the string at `start` that no `used` string shares. Linkers store a string that
/// ends another only once, so a symbol `lib` may be the tail of the search path `$ORIGIN/../lib`.
fn unshared_part(strings: &[u8], start: usize, used: &[u64]) -> Option<Range<usize>> {
    let (before, rest) = strings.split_at_checked(start)?;
    let whole_start = memchr::memrchr(0, before)? + 1;
    let end = start + memchr::memchr(0, rest)? + 1;
    let sharers = used.iter().map(|&offset| offset as usize).filter(|&at| at >= whole_start);
    Some(start..sharers.fold(end, usize::min).max(start))
}

/// The offset of every string in use. `None` if no section header says how many symbols there are.
fn used_strings(image: &ElfImage) -> Result<Option<Vec<u64>>> {
    let Some(symbols) = image.symbols()? else { return Ok(None) };
    let mut used: Vec<u64> = symbols.iter().map(|symbol| symbol.st_name.get(LE).into()).collect();
    used.extend(STRING_TAGS.into_iter().flat_map(|tag| image.values(tag)));
    used.extend(versions::needs(image)?.into_iter().flat_map(<[u64; 2]>::from));
    for definition in versions::definitions(image)? {
        used.push(definition.name);
        used.extend(definition.parents);
    }
    Ok(Some(used))
}
