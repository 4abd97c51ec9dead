//! An open ELF file, with its headers and dynamic table checked and held in memory.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use fs_err::os::unix::fs::FileExt;
use object::elf::{self, DynamicTag, ProgramType};
use object::pod::{self, Pod};
use object::{I64, LittleEndian as LE, U64};

pub type Segment = elf::ProgramHeader64<LE>;
pub type ElfSection = elf::SectionHeader64<LE>;
type Dynamic = elf::Dyn64<LE>;

/// This is several times the largest symbol table of a real library.
const MAX_TABLE_SIZE: u64 = 256 << 20;
/// This is beyond any address space, and small enough that sums of addresses cannot overflow.
const MAX_ADDRESS: u64 = 1 << 60;
const MAX_NAME_LENGTH: usize = 4096;
const MAX_DYNAMIC_ENTRIES: usize = 10_000;

pub struct ElfImage {
    file: fs_err::File,
    pub length: u64,
    pub header: elf::FileHeader64<LE>,
    pub segments: Vec<Segment>,
    /// The dynamic table, without the `DT_NULL` that ends it.
    pub dynamic: Vec<(DynamicTag, u64)>,
    pub strings: Vec<u8>,
}

impl ElfImage {
    pub fn read(file: fs_err::File) -> Result<Self> {
        let length = file.metadata()?.len();
        let header: elf::FileHeader64<LE> = read_array(&file, length, 0, 1)?[0];
        let ident = header.e_ident;
        ensure!(
            (ident.magic, ident.class, ident.data)
                == (elf::ELFMAG, elf::ELFCLASS64, elf::ELFDATA2LSB)
                && matches!(header.e_type.get(LE), elf::ET_EXEC | elf::ET_DYN)
                && usize::from(header.e_phentsize.get(LE)) == size_of::<Segment>(),
            "it is not a 64-bit little-endian ELF program or library"
        );
        let segments =
            read_array(&file, length, header.e_phoff.get(LE), header.e_phnum.get(LE).into())?;
        ensure!(segments.iter().all(is_plausible), "a program header is out of range");

        let mut image = Self { file, length, header, segments, dynamic: vec![], strings: vec![] };
        let (offset, size) = image.dynamic_extent()?;
        let entries = image.array::<Dynamic>(offset, size / size_of::<Dynamic>() as u64)?;
        let entries = entries.iter().map(|entry| (entry.d_tag.get(LE), entry.d_val.get(LE)));
        image.dynamic = entries.take_while(|(tag, _)| *tag != elf::DT_NULL).collect();
        ensure!(image.dynamic.len() <= MAX_DYNAMIC_ENTRIES, "its dynamic table is too long");
        ensure!(
            image.segment(elf::PT_INTERP).is_some() || !image.is_marked_as_program(),
            "it is statically linked"
        );
        let size = image.value(elf::DT_STRSZ).context("its string table has no size")?;
        image.strings = image.array(image.strings_offset()?, size)?;
        Ok(image)
    }

    pub fn segment(&self, kind: ProgramType) -> Option<&Segment> {
        self.segments.iter().find(|segment| segment.p_type.get(LE) == kind)
    }

    pub fn loads(&self) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD)
    }

    /// The loader needs no section headers, so a file may have none.
    pub fn sections(&self) -> Result<Vec<ElfSection>> {
        let sections: Vec<ElfSection> =
            self.array(self.header.e_shoff.get(LE), self.header.e_shnum.get(LE).into())?;
        let in_range = |section: &ElfSection| {
            [section.sh_offset, section.sh_size].iter().all(|field| field.get(LE) < MAX_ADDRESS)
        };
        ensure!(sections.iter().all(in_range), "a section header is out of range");
        Ok(sections)
    }

    /// The dynamic symbols. It is `None` if no section header says how many there are.
    pub fn symbols(&self) -> Result<Option<Vec<elf::Sym64<LE>>>> {
        let sections = self.sections()?;
        let table = sections.iter().find(|section| section.sh_type.get(LE) == elf::SHT_DYNSYM);
        let count = |table: &ElfSection| table.sh_size.get(LE) / size_of::<elf::Sym64<LE>>() as u64;
        table.map(|table| self.array(table.sh_offset.get(LE), count(table))).transpose()
    }

    pub fn values(&self, wanted: DynamicTag) -> impl Iterator<Item = u64> {
        self.dynamic.iter().filter(move |(tag, _)| *tag == wanted).map(|(_, value)| *value)
    }

    /// Of repeated tags, the loader uses the last.
    pub fn value(&self, tag: DynamicTag) -> Option<u64> {
        self.values(tag).last()
    }

    pub fn string(&self, offset: u64) -> Result<String> {
        let rest = self.strings.get(offset as usize..).unwrap_or_default();
        let length = memchr::memchr(0, rest).context("a string lies outside its table")?;
        Ok(String::from_utf8_lossy(&rest[..length]).into_owned())
    }

    /// A string of which a file has many, and which must therefore be short.
    pub fn name(&self, offset: u64) -> Result<String> {
        let name = self.string(offset)?;
        ensure!(name.len() <= MAX_NAME_LENGTH, "a name is too long");
        Ok(name)
    }

    pub fn is_marked_as_program(&self) -> bool {
        self.header.e_type.get(LE) == elf::ET_EXEC
            || self.value(elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_PIE.0 != 0)
    }

    pub fn has_executable_stack(&self) -> bool {
        match self.segment(elf::PT_GNU_STACK) {
            Some(stack) => stack.p_flags.get(LE).0 & elf::PF_X.0 != 0,
            // Only on x86 does glibc take silence for a yes.
            None => self.header.e_machine.get(LE) == elf::EM_X86_64,
        }
    }

    /// Where in the file the byte that is loaded at `address` lies.
    pub fn offset_of(&self, address: u64) -> Result<u64> {
        let offsets = self.loads().filter_map(|load| {
            let distance = address.checked_sub(load.p_vaddr.get(LE))?;
            (distance < load.p_filesz.get(LE)).then(|| load.p_offset.get(LE) + distance)
        });
        offsets.last().with_context(|| format!("no segment holds the address {address:#x}"))
    }

    pub fn strings_offset(&self) -> Result<u64> {
        self.offset_of(self.value(elf::DT_STRTAB).context("it has no string table")?)
    }

    /// The offset and size of the room for the dynamic table.
    pub fn dynamic_extent(&self) -> Result<(u64, u64)> {
        let segment = self.segment(elf::PT_DYNAMIC).context("it is statically linked")?;
        Ok((segment.p_offset.get(LE), segment.p_filesz.get(LE)))
    }

    /// The room that `dynamic` needs.
    pub fn dynamic_size(&self) -> u64 {
        ((self.dynamic.len() + 1) * size_of::<Dynamic>()) as u64
    }

    pub fn array<T: Pod>(&self, offset: u64, count: u64) -> Result<Vec<T>> {
        read_array(&self.file, self.length, offset, count)
    }

    pub fn record<T: Pod>(&self, offset: u64) -> Result<T> {
        Ok(self.array(offset, 1)?[0])
    }

    pub fn write<T: Pod>(&self, offset: u64, items: &[T]) -> Result<()> {
        Ok(self.file.write_all_at(pod::bytes_of_slice(items), offset)?)
    }

    /// What follows all that the headers describe, unless that is only padding.
    pub fn payload(&self) -> Result<Range<u64>> {
        const MAX_PADDING: u64 = 64 << 10;
        // A file with damaged section headers loads all the same.
        let sections = self.sections().unwrap_or_default();
        let stored = sections.iter().filter(|section| section.sh_type.get(LE) != elf::SHT_NOBITS);
        let ends = (stored.map(|section| section.sh_offset.get(LE) + section.sh_size.get(LE)))
            .chain(
                self.segments
                    .iter()
                    .map(|segment| segment.p_offset.get(LE) + segment.p_filesz.get(LE)),
            )
            .chain([self.header.e_shoff.get(LE).saturating_add(size_of_val(&*sections) as u64)]);
        let start = ends.fold(0, u64::max).min(self.length);
        let size = self.length - start;
        let is_padding =
            size <= MAX_PADDING && self.array::<u8>(start, size)?.iter().all(|&byte| byte == 0);
        Ok(if is_padding { self.length } else { start }..self.length)
    }

    /// If the file has grown, repeats `payload` at its end. It stays in its old place too, since some
    /// programs count from the end and others from the start.
    pub fn keep_at_end(&self, payload: Range<u64>) -> Result<()> {
        const PIECE_SIZE: u64 = 1 << 20;
        let end = self.file.metadata()?.len();
        for offset in payload.clone().step_by(PIECE_SIZE as usize).filter(|_| end > self.length) {
            let piece = self.array::<u8>(offset, PIECE_SIZE.min(payload.end - offset))?;
            self.write(end + offset - payload.start, &piece)?;
        }
        Ok(())
    }

    /// Writes every table back to where the headers now say that it lies.
    pub fn save(&self) -> Result<()> {
        let (offset, size) = self.dynamic_extent()?;
        let entry = |&(tag, value): &(DynamicTag, u64)| Dynamic {
            d_tag: I64::new(LE, tag),
            d_val: U64::new(LE, value),
        };
        let mut dynamic: Vec<_> = self.dynamic.iter().map(entry).collect();
        dynamic.resize(size as usize / size_of::<Dynamic>(), entry(&(elf::DT_NULL, 0)));
        self.write(offset, &dynamic)?;
        self.write(self.strings_offset()?, &self.strings)?;
        self.write(self.header.e_phoff.get(LE), &self.segments)?;
        self.write(0, &[self.header])
    }
}

fn is_plausible(segment: &Segment) -> bool {
    [segment.p_offset, segment.p_filesz, segment.p_vaddr, segment.p_memsz, segment.p_align]
        .iter()
        .all(|field| field.get(LE) < MAX_ADDRESS)
}

fn read_array<T: Pod>(file: &fs_err::File, length: u64, offset: u64, count: u64) -> Result<Vec<T>> {
    if count == 0 {
        return Ok(Vec::new());
    }
    let size = count.saturating_mul(size_of::<T>() as u64);
    ensure!(offset.saturating_add(size) <= length, "a table lies outside the file");
    ensure!(size <= MAX_TABLE_SIZE, "a table is too large");
    let mut bytes = vec![0; size as usize];
    file.read_exact_at(&mut bytes, offset)?;
    let items = pod::slice_from_all_bytes(&bytes).map_err(|()| anyhow!("a table is misaligned"))?;
    Ok(items.to_vec())
}
