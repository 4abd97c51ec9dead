//! Makes room for tables by moving them into a new segment at the end of the file.
//!
//! Code and data never move. The new segment needs a program header, and `strip` keeps those only
//! at the start of the file, so the tables that follow them are moved out of the way too. Where
//! that cannot be done, the program headers move instead, which the loader accepts.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::{self, DynamicTag, ProgramFlags};
use object::{LittleEndian as LE, U32, U64};

use super::image::{ElfImage, ElfSection, Segment};

/// The largest page of any platform.
const PAGE_SIZE: u64 = 64 << 10;
const TABLE_ALIGNMENT: u64 = 8;
/// How many zeros a program may gain so that its moved headers can be found.
const MAX_PADDING: u64 = 1 << 30;

/// The tags that hold the address of a table to which nothing else refers.
const TABLE_TAGS: [DynamicTag; 7] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_STRTAB,
    elf::DT_SYMTAB,
    elf::DT_VERSYM,
    elf::DT_VERNEED,
    elf::DT_VERDEF,
];

/// A part of the file that is to move.
pub struct MovedTable {
    pub offset: u64,
    pub size: u64,
    pub new_size: u64,
}

impl MovedTable {
    fn range(&self) -> Range<u64> {
        self.offset..self.offset + self.size
    }
}

/// Where something lies, in the file and in memory.
#[derive(Clone, Copy)]
struct Extent {
    offset: u64,
    address: u64,
}

impl Extent {
    fn plus(self, distance: u64) -> Self {
        Self { offset: self.offset + distance, address: self.address + distance }
    }
}

/// Copies `tables` into a new segment and points the headers at the copies.
pub fn append_segment(image: &mut ElfImage, mut tables: Vec<MovedTable>) -> Result<()> {
    let mut sections = image.sections()?;
    let vacated = vacated_segments(image, &sections, &tables);
    let count = image.segments.len() - vacated.len() + 1;
    let count = u16::try_from(count).context("it has too many segments")?;
    let headers_size = u64::from(count) * size_of::<Segment>() as u64;

    let obstacles = tables_in_the_way(image, &sections, headers_size);
    let headers_move = obstacles.is_none();
    for obstacle in obstacles.into_iter().flatten() {
        if !tables.iter().any(|table| table.range().contains(&obstacle.offset)) {
            tables.push(obstacle);
        }
    }
    let start = if headers_move { place_for_headers(image)? } else { place_for_tables(image) };

    let mut size = if headers_move { headers_size } else { 0 };
    for table in &tables {
        size = size.next_multiple_of(TABLE_ALIGNMENT);
        move_table(image, &mut sections, table, start.plus(size))?;
        size += table.new_size;
    }

    for segment in
        image.segments.iter_mut().filter(|segment| segment.p_type.get(LE) == elf::PT_PHDR)
    {
        resize(segment, headers_size);
        if headers_move {
            relocate(segment, start);
        }
    }
    if headers_move {
        image.header.e_phoff.set(LE, start.offset);
    }
    image.header.e_phnum.set(LE, count);
    for index in vacated.into_iter().rev() {
        image.segments.remove(index);
    }
    insert_load(image, start, size)?;
    if sections.is_empty() { Ok(()) } else { image.write(image.header.e_shoff.get(LE), &sections) }
}

/// The indices of segments that hold nothing but `tables`, as an earlier edit or patchelf leaves
/// them. They have to go, because `strip` misaligns an empty segment and the loader then fails.
fn vacated_segments(
    image: &ElfImage,
    sections: &[ElfSection],
    tables: &[MovedTable],
) -> Vec<usize> {
    let read_only_later = image.segment(elf::PT_GNU_RELRO).map(file_range).unwrap_or_default();
    let is_vacated = |segment: &Segment| {
        let range = file_range(segment);
        let moves = |offset| tables.iter().any(|table| table.range().contains(&offset));
        let mut held = stored_ranges(sections).filter(|stored| overlaps(stored, &range)).peekable();
        segment.p_type.get(LE) == elf::PT_LOAD
            && segment.p_filesz == segment.p_memsz
            && !range.contains(&0)
            && !range.contains(&image.header.e_phoff.get(LE))
            && !overlaps(&range, &read_only_later)
            && held.peek().is_some()
            && held.all(|section| moves(section.start))
    };
    (0..image.segments.len()).filter(|&index| is_vacated(&image.segments[index])).collect()
}

/// What must move for the program headers to grow where they are. `None` if they cannot.
fn tables_in_the_way(
    image: &ElfImage,
    sections: &[ElfSection],
    headers_size: u64,
) -> Option<Vec<MovedTable>> {
    let start = image.header.e_phoff.get(LE);
    let wanted = start..start + headers_size;
    let is_loaded = image.loads().any(|load| covers(&file_range(load), &wanted));
    if sections.is_empty() || !is_loaded || wanted.contains(&image.header.e_shoff.get(LE)) {
        return None;
    }
    stored_ranges(sections)
        .filter(|section| overlaps(section, &wanted))
        .map(|section| {
            let Range { start, end } = movable_whole(image, section)?;
            Some(MovedTable { offset: start, size: end - start, new_size: end - start })
        })
        .collect()
}

/// What moves as one with `section`. `None` if code may refer to it.
fn movable_whole(image: &ElfImage, section: Range<u64>) -> Option<Range<u64>> {
    let segments = image.segments.iter().filter(|segment| describes_a_table(segment));
    let around = segments.map(file_range).filter(|segment| covers(segment, &section));
    around.max_by_key(|segment| segment.end - segment.start).or_else(|| {
        let mut addresses = TABLE_TAGS.into_iter().filter_map(|tag| image.value(tag));
        addresses.any(|at| image.offset_of(at).ok() == Some(section.start)).then_some(section)
    })
}

fn alignment(image: &ElfImage) -> u64 {
    image.loads().map(|load| load.p_align.get(LE)).fold(4096, u64::max)
}

fn first_free_address(image: &ElfImage) -> u64 {
    let ends = image.loads().map(|load| load.p_vaddr.get(LE) + load.p_memsz.get(LE));
    ends.fold(0, u64::max).next_multiple_of(alignment(image))
}

fn place_for_tables(image: &ElfImage) -> Extent {
    let offset = image.length.next_multiple_of(TABLE_ALIGNMENT);
    Extent { offset, address: first_free_address(image) + offset % alignment(image) }
}

fn place_for_headers(image: &ElfImage) -> Result<Extent> {
    // In a page shared with another segment, glibc would look for them in that one.
    let offset = image.length.next_multiple_of(PAGE_SIZE);
    let free = first_free_address(image);
    if image.segment(elf::PT_INTERP).is_none() {
        return Ok(Extent { offset, address: free + offset % alignment(image) });
    }
    // Before Linux 5.18, a program's headers are sought as if the first segment reached them.
    let base = image
        .loads()
        .next()
        .and_then(|first| first.p_vaddr.get(LE).checked_sub(first.p_offset.get(LE)));
    let base = base.context("its first segment is misplaced")?;
    let offset = offset.max(free - base);
    ensure!(offset - image.length <= MAX_PADDING, "it has no room for another program header");
    Ok(Extent { offset, address: base + offset })
}

fn move_table(
    image: &mut ElfImage,
    sections: &mut [ElfSection],
    table: &MovedTable,
    to: Extent,
) -> Result<()> {
    let mut bytes = image.array::<u8>(table.offset, table.size)?;
    bytes.resize(table.new_size as usize, 0);
    image.write(to.offset, &bytes)?;

    let moved = |offset| table.range().contains(&offset).then(|| to.plus(offset - table.offset));
    let grows = table.new_size != table.size;
    for section in sections.iter_mut().filter(|section| section.sh_type.get(LE) != elf::SHT_NOBITS)
    {
        let Some(place) = moved(section.sh_offset.get(LE)) else { continue };
        // An empty section at the same offset belongs to the neighbour.
        if section.sh_size.get(LE) > 0 {
            section.sh_offset.set(LE, place.offset);
            section.sh_addr.set(LE, place.address);
            if grows {
                section.sh_size.set(LE, table.new_size);
            }
        }
    }
    for segment in image.segments.iter_mut().filter(|segment| describes_a_table(segment)) {
        let Some(place) = moved(segment.p_offset.get(LE)) else { continue };
        relocate(segment, place);
        if grows && segment.p_type.get(LE) == elf::PT_DYNAMIC {
            resize(segment, table.new_size);
        }
    }
    let repoint = |&(tag, value): &(DynamicTag, u64)| {
        let offset = TABLE_TAGS.contains(&tag).then(|| image.offset_of(value).ok()).flatten();
        (tag, offset.and_then(moved).map_or(value, |place| place.address))
    };
    image.dynamic = image.dynamic.iter().map(repoint).collect();
    Ok(())
}

fn insert_load(image: &mut ElfImage, start: Extent, size: u64) -> Result<()> {
    // The loader writes to the dynamic table.
    let writable = image.dynamic_extent()?.0 >= start.offset;
    let flags = if writable { ProgramFlags(elf::PF_R.0 | elf::PF_W.0) } else { elf::PF_R };
    let load = Segment {
        p_type: U32::new(LE, elf::PT_LOAD),
        p_flags: U32::new(LE, flags),
        p_offset: U64::new(LE, start.offset),
        p_vaddr: U64::new(LE, start.address),
        p_paddr: U64::new(LE, start.address),
        p_filesz: U64::new(LE, size),
        p_memsz: U64::new(LE, size),
        p_align: U64::new(LE, alignment(image)),
    };
    let last = image.segments.iter().rposition(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
    image.segments.insert(last.context("it has no segment to load")? + 1, load);
    Ok(())
}

fn describes_a_table(segment: &Segment) -> bool {
    matches!(
        segment.p_type.get(LE),
        elf::PT_INTERP | elf::PT_NOTE | elf::PT_GNU_PROPERTY | elf::PT_DYNAMIC
    )
}

fn relocate(segment: &mut Segment, place: Extent) {
    segment.p_offset.set(LE, place.offset);
    segment.p_vaddr.set(LE, place.address);
    segment.p_paddr.set(LE, place.address);
}

fn resize(segment: &mut Segment, size: u64) {
    segment.p_filesz.set(LE, size);
    segment.p_memsz.set(LE, size);
}

fn file_range(segment: &Segment) -> Range<u64> {
    let start = segment.p_offset.get(LE);
    start..start + segment.p_filesz.get(LE)
}

fn stored_ranges(sections: &[ElfSection]) -> impl Iterator<Item = Range<u64>> {
    sections.iter().filter(|section| section.sh_type.get(LE) != elf::SHT_NOBITS).map(|section| {
        let start = section.sh_offset.get(LE);
        start..start + section.sh_size.get(LE)
    })
}

fn overlaps(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}
