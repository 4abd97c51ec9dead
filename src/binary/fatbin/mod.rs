//! A fat binary holds one CUDA module several times over: as machine code for some cards, and as
//! PTX, which the driver can compile for newer ones. A library has a row of them in one section.
//!
//! NVIDIA does not publish the layout. What is read here agrees with its `cuobjdump`.

mod card;

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use serde::Serialize;

use self::card::Reach;
pub use self::card::{Architecture, Card};
use crate::names::platform::MajorMinor;

/// `__nv_relfatbin` has fat binaries too, but those are the linker's input and are never loaded.
const SECTION: &str = ".nv_fatbin";
const MAGIC: [u8; 4] = 0xba55_ed50_u32.to_le_bytes();
const FAT_HEADER_SIZE: usize = 16;
const IMAGE_HEADER_SIZE: usize = 64;

const KIND_PTX: u16 = 1;
const KIND_NATIVE: u16 = 2;

const FLAG_OLD_COMPRESSION: u64 = 0x1000;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ONE_CARD: u64 = 0x10_0000;
const FLAG_ONE_FAMILY: u64 = 0x20_0000;

/// A module without kernels has about a kilobyte, so there is no need to unpack large ones.
const LARGEST_EMPTY_MODULE: u64 = 256 << 10;

/// What a library has kernels for, over all its fat binaries.
#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Kernels {
    pub native: BTreeSet<Architecture>,
    pub ptx: BTreeSet<Ptx>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Ptx {
    pub architecture: Architecture,
    /// The version of the PTX language, which the driver must know.
    pub version: MajorMinor,
}

/// How a card gets its code.
#[derive(Debug, PartialEq)]
pub enum Support {
    Native,
    /// The driver compiles it from PTX of this version.
    Compiled(MajorMinor),
    None,
}

impl Kernels {
    /// Returns `None` if the ELF file has no kernels.
    pub fn of_library(elf: &[u8]) -> Result<Option<Self>> {
        // The loader needs no section headers, so a working library may lack them.
        let Ok(file) = ElfFile64::<LittleEndian>::parse(elf) else { return Ok(None) };
        let Some(section) = file.section_by_name(SECTION) else { return Ok(None) };
        Ok(Some(Self::parse(section.data()?)?).filter(|kernels| *kernels != Self::default()))
    }

    /// Reads the section that holds the fat binaries.
    pub fn parse(mut section: &[u8]) -> Result<Self> {
        let mut kernels = Self::default();
        // Zeros pad each fat binary to its alignment.
        while let Some(start) = section.iter().position(|&byte| byte != 0) {
            section = &section[start..];
            ensure!(section.starts_with(&MAGIC), "a fat binary has an unknown format");
            let header_size = u16::from_le_bytes(field(section, 6)?).into();
            let (_, mut images) = take_record(&mut section, header_size, FAT_HEADER_SIZE)?;
            while !images.is_empty() {
                let header_size = u32::from_le_bytes(field(images, 4)?) as usize;
                let (header, payload) = take_record(&mut images, header_size, IMAGE_HEADER_SIZE)?;
                kernels.add(&KernelImage::parse(header, payload)?);
            }
        }
        Ok(kernels)
    }

    fn add(&mut self, image: &KernelImage) {
        let KernelImage { kind, architecture, version, .. } = *image;
        let ptx = Ptx { architecture, version };
        if kind == KIND_NATIVE && !self.native.contains(&architecture) && image.may_hold(".text.") {
            self.native.insert(architecture);
        } else if kind == KIND_PTX && !self.ptx.contains(&ptx) && image.may_hold(".entry") {
            self.ptx.insert(ptx);
        }
    }

    pub fn support(&self, card: Card) -> Support {
        if self.native.iter().any(|architecture| architecture.runs_on(card)) {
            return Support::Native;
        }
        let usable = self.ptx.iter().filter(|ptx| ptx.architecture.compiles_for(card));
        usable.map(|ptx| ptx.version).min().map_or(Support::None, Support::Compiled)
    }
}

/// One module for one architecture.
struct KernelImage<'a> {
    kind: u16,
    architecture: Architecture,
    version: MajorMinor,
    flags: u64,
    packed_size: usize,
    unpacked_size: u64,
    payload: &'a [u8],
}

impl<'a> KernelImage<'a> {
    fn parse(header: &[u8], payload: &'a [u8]) -> Result<Self> {
        let short = |offset| field(header, offset).map(u16::from_le_bytes);
        let flags = u64::from_le_bytes(field(header, 40)?);
        let reach = match (flags & FLAG_ONE_CARD, flags & FLAG_ONE_FAMILY) {
            (0, 0) => Reach::Onward,
            (0, _) => Reach::Family,
            _ => Reach::OneCard,
        };
        let card = Card::numbered(u32::from_le_bytes(field(header, 28)?));
        Ok(Self {
            kind: short(0)?,
            architecture: Architecture { card, reach },
            version: MajorMinor(short(26)?.into(), short(24)?.into()),
            flags,
            packed_size: u32::from_le_bytes(field(header, 16)?) as usize,
            unpacked_size: u64::from_le_bytes(field(header, 56)?),
            payload,
        })
    }

    /// Returns false only if the module was read, and lacks `text`.
    fn may_hold(&self, text: &str) -> bool {
        self.contents()
            .is_none_or(|contents| memchr::memmem::find(&contents, text.as_bytes()).is_some())
    }

    fn contents(&self) -> Option<Cow<'a, [u8]>> {
        if self.unpacked_size.max(self.payload.len() as u64) > LARGEST_EMPTY_MODULE {
            return None;
        }
        let packed = self.payload.get(..self.packed_size)?;
        let mut unpacked = vec![0; self.unpacked_size as usize];
        match self.flags & (FLAG_OLD_COMPRESSION | FLAG_LZ4 | FLAG_ZSTD) {
            0 => return Some(self.payload.into()),
            FLAG_LZ4 => lz4_flex::block::decompress_into(packed, &mut unpacked).ok()?,
            FLAG_ZSTD => zstd::bulk::decompress_to_buffer(packed, &mut unpacked[..]).ok()?,
            _ => return None,
        };
        Some(unpacked.into())
    }
}

/// Splits off a header and its body. Both kinds of header have the body's size at the same place.
fn take_record<'a>(
    bytes: &mut &'a [u8],
    header_size: usize,
    least: usize,
) -> Result<(&'a [u8], &'a [u8])> {
    ensure!(header_size >= least, "a fat binary has a header that is too short");
    let body_size = usize::try_from(u64::from_le_bytes(field(bytes, 8)?))?;
    let record = bytes.split_off(..header_size).zip(bytes.split_off(..body_size));
    record.context("a fat binary is cut short")
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Result<[u8; N]> {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().context("a fat binary is cut short")
}

#[cfg(test)]
mod tests;
