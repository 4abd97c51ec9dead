//! Writes a small library that does a symlink's job where there can be none.
//!
//! A linker reads sections, and a loader reads segments. The stub's sections are the real library's
//! linking tables, so `-l` records the real SONAME. Its segments define nothing, and only ask for the
//! real library, which `dlopen` and `dlsym` then reach.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{self, ProgramFlags, ProgramType, SectionFlags};
use object::pod::{self, Pod};
use object::{I64, LittleEndian as LE, U32, U64};

use super::image::{ElfImage, ElfSection, Segment};

const SEGMENTS: usize = 3;
/// A multiple of every platform's page size.
const PAGE: u64 = 64 << 10;

/// A stub for the library at `library`, which it will find at `route` from its own folder.
pub fn stub(library: &Path, route: &str) -> Result<Vec<u8>> {
    let image = ElfImage::read(fs_err::File::open(library)?)?;
    let mut sections = image.sections()?;
    let position = |kind| sections.iter().position(|section| section.sh_type.get(LE) == kind);
    let symbols = position(elf::SHT_DYNSYM).context("it has no section of dynamic symbols")?;
    let versions = position(elf::SHT_GNU_VERSYM).zip(position(elf::SHT_GNU_VERDEF));
    let strings = sections[symbols].sh_link.get(LE) as usize;
    ensure!(
        sections.get(strings).is_some_and(|section| section.sh_type.get(LE) == elf::SHT_STRTAB),
        "its symbols have no names"
    );
    let names = usize::from(image.header.e_shstrndx.get(LE).0);

    let mut out = vec![0; size_of_val(&image.header) + SEGMENTS * size_of::<Segment>()];
    let request = sections[strings].sh_size.get(LE);
    for (index, section) in sections.iter_mut().enumerate().skip(1) {
        if !(is_linking_table(section) || index == strings || index == names) {
            hollow_out(section);
            continue;
        }
        let mut bytes: Vec<u8> = image.array(section.sh_offset.get(LE), section.sh_size.get(LE))?;
        // Sections may overlap, so a small file can list the same table many times.
        ensure!((out.len() + bytes.len()) as u64 <= 2 * image.length, "its tables overlap");
        if index == strings {
            bytes.extend(format!("$ORIGIN/{route}\0").as_bytes());
        }
        section.sh_offset.set(LE, append(&mut out, &bytes));
        section.sh_size.set(LE, bytes.len() as u64);
    }

    // With no buckets the loader passes over the stub. It must: before 2.30, glibc fails a versioned
    // symbol that it has looked for, and not found, in the file that was asked for.
    let hash = append(&mut out, &[0u32; 2]);
    let place = |index: usize| sections[index].sh_offset.get(LE);
    let mut dynamic = vec![
        (elf::DT_NEEDED, request),
        (elf::DT_HASH, hash),
        (elf::DT_STRTAB, place(strings)),
        (elf::DT_STRSZ, sections[strings].sh_size.get(LE)),
        (elf::DT_SYMTAB, place(symbols)),
        (elf::DT_SYMENT, size_of::<elf::Sym64<LE>>() as u64),
    ];
    if let Some((of_symbols, defined)) = versions {
        dynamic.push((elf::DT_VERSYM, place(of_symbols)));
        dynamic.push((elf::DT_VERDEF, place(defined)));
        dynamic.push((elf::DT_VERDEFNUM, sections[defined].sh_info.get(LE).into()));
    }
    dynamic.push((elf::DT_NULL, 0));
    let dynamic: Vec<_> = (dynamic.into_iter())
        .map(|(tag, value)| elf::Dyn64 { d_tag: I64::new(LE, tag), d_val: U64::new(LE, value) })
        .collect();
    let dynamic_start = append(&mut out, &dynamic);
    let loaded = out.len() as u64;
    let segments: [_; SEGMENTS] = [
        segment(elf::PT_LOAD, 0, loaded, PAGE),
        segment(elf::PT_DYNAMIC, dynamic_start, loaded - dynamic_start, 8),
        segment(elf::PT_GNU_STACK, 0, 0, 16),
    ];

    let mut header = image.header;
    header.e_entry.set(LE, 0);
    header.e_phoff.set(LE, size_of_val(&header) as u64);
    header.e_phnum.set(LE, SEGMENTS as u16);
    header.e_shoff.set(LE, append(&mut out, &sections));
    let start = [pod::bytes_of(&header), pod::bytes_of_slice(&segments)].concat();
    out[..start.len()].copy_from_slice(&start);
    Ok(out)
}

fn is_linking_table(section: &ElfSection) -> bool {
    let versions = [elf::SHT_GNU_VERSYM, elf::SHT_GNU_VERDEF, elf::SHT_GNU_VERNEED];
    let kind = section.sh_type.get(LE);
    [elf::SHT_DYNSYM, elf::SHT_DYNAMIC].contains(&kind) || versions.contains(&kind)
}

/// Keeps the index, address and alignment that symbols refer to, and drops the contents.
fn hollow_out(section: &mut ElfSection) {
    let kept = elf::SHF_ALLOC.0 | elf::SHF_WRITE.0 | elf::SHF_EXECINSTR.0 | elf::SHF_TLS.0;
    section.sh_flags.set(LE, SectionFlags(section.sh_flags.get(LE).0 & kept));
    section.sh_type.set(LE, elf::SHT_NOBITS);
    section.sh_offset.set(LE, 0);
    section.sh_link.set(LE, 0);
    section.sh_info.set(LE, 0);
    // Linkers read a section called `.gnu.warning.*` as a message.
    section.sh_name.set(LE, 0);
}

/// Returns where `items` start, which is also their address.
fn append<T: Pod>(out: &mut Vec<u8>, items: &[T]) -> u64 {
    let start = out.len().next_multiple_of(8);
    out.resize(start, 0);
    out.extend(pod::bytes_of_slice(items));
    start as u64
}

fn segment(kind: ProgramType, start: u64, size: u64, alignment: u64) -> Segment {
    let start = U64::new(LE, start);
    let size = U64::new(LE, size);
    Segment {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, ProgramFlags(elf::PF_R.0 | elf::PF_W.0)),
        p_offset: start,
        p_vaddr: start,
        p_paddr: start,
        p_filesz: size,
        p_memsz: size,
        p_align: U64::new(LE, alignment),
    }
}
