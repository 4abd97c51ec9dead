//! Walks the linked lists of symbol versions. Names are offsets into the string table.

use anyhow::{Result, ensure};
use object::pod::Pod;
use object::{LittleEndian as LE, elf};

use super::image::ElfImage;

/// A symbol refers to its version by a 15-bit number.
const MAX_VERSIONS: usize = 1 << 15;

pub struct VersionDefinition {
    pub name: u64,
    pub parents: Vec<u64>,
    pub names_the_file: bool,
}

/// Returns pairs of a library and a version that it must define.
pub fn needs(image: &ElfImage) -> Result<Vec<(u64, u64)>> {
    let Some(address) = image.value(elf::DT_VERNEED) else { return Ok(Vec::new()) };
    let mut walk = RecordWalk { image, records: 0 };
    let mut needs = Vec::new();
    let first = image.offset_of(address)?;
    for (offset, library) in walk.list(first, |need: &elf::Verneed<LE>| need.vn_next.get(LE))? {
        let first = offset + u64::from(library.vn_aux.get(LE));
        for (_, version) in walk.list(first, |aux: &elf::Vernaux<LE>| aux.vna_next.get(LE))? {
            needs.push((library.vn_file.get(LE).into(), version.vna_name.get(LE).into()));
        }
    }
    Ok(needs)
}

pub fn definitions(image: &ElfImage) -> Result<Vec<VersionDefinition>> {
    let Some(address) = image.value(elf::DT_VERDEF) else { return Ok(Vec::new()) };
    let mut walk = RecordWalk { image, records: 0 };
    let mut definitions = Vec::new();
    let first = image.offset_of(address)?;
    for (offset, version) in walk.list(first, |def: &elf::Verdef<LE>| def.vd_next.get(LE))? {
        let first = offset + u64::from(version.vd_aux.get(LE));
        let names = walk.list(first, |aux: &elf::Verdaux<LE>| aux.vda_next.get(LE))?;
        let mut parents: Vec<_> =
            names.iter().map(|(_, aux)| aux.vda_name.get(LE).into()).collect();
        definitions.push(VersionDefinition {
            name: parents.remove(0),
            parents,
            names_the_file: version.vd_flags.get(LE).0 & elf::VER_FLG_BASE.0 != 0,
        });
    }
    Ok(definitions)
}

/// Counts records over all lists, since damaged lists can share their tails.
struct RecordWalk<'a> {
    image: &'a ElfImage,
    records: usize,
}

impl RecordWalk<'_> {
    /// Reads at least one record, each with its offset.
    fn list<T: Pod>(&mut self, mut offset: u64, step: fn(&T) -> u32) -> Result<Vec<(u64, T)>> {
        let mut list = Vec::new();
        loop {
            self.records += 1;
            ensure!(self.records <= MAX_VERSIONS, "it has too many symbol versions");
            let record = self.image.record(offset)?;
            list.push((offset, record));
            match step(&record) {
                0 => return Ok(list),
                distance => offset += u64::from(distance),
            }
        }
    }
}
