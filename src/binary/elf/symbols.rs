//! The symbols that a file offers to others, and those that it cannot be loaded without.

use std::path::Path;

use anyhow::Result;
use object::{LittleEndian as LE, elf};

use super::image::ElfImage;

pub(crate) struct Symbols {
    strings: Vec<u8>,
    table: Vec<elf::Sym64<LE>>,
}

impl Symbols {
    /// It is `None` for a file without section headers, in which nothing says how many there are.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let image = ElfImage::read(fs_err::File::open(path)?)?;
        let table = image.symbols()?;
        Ok(table.map(|table| Self { table, strings: image.strings }))
    }

    pub fn defined(&self) -> impl Iterator<Item = &[u8]> {
        self.names(|symbol| symbol.st_shndx.get(LE) != elf::SHN_UNDEF)
    }

    /// A weak symbol may stay undefined.
    pub fn required(&self) -> impl Iterator<Item = &[u8]> {
        self.names(|symbol| {
            symbol.st_shndx.get(LE) == elf::SHN_UNDEF && symbol.st_bind() == elf::STB_GLOBAL
        })
    }

    fn names(&self, is_wanted: fn(&&elf::Sym64<LE>) -> bool) -> impl Iterator<Item = &[u8]> {
        self.table.iter().filter(is_wanted).filter_map(|symbol| {
            let rest = self.strings.get(symbol.st_name.get(LE) as usize..)?;
            Some(&rest[..memchr::memchr(0, rest)?])
        })
    }
}
