//! An RPM package is a lead, two headers, and a compressed cpio archive that holds the files.

use std::collections::BTreeMap;
use std::io::{self, Read};

use anyhow::{Context, Result, ensure};

use super::compression;
use super::gate::{FileType, Gate, MAX_PATH_LENGTH, Unchecked, read_path};
use super::lookahead::{Lookahead, read_array, skip};

pub const MAGIC: &[u8] = b"\xed\xab\xee\xdb";
const LEAD_SIZE: u64 = 96;
const HEADER_MAGIC: &[u8] = b"\x8e\xad\xe8\x01";
const INDEX_ENTRY_SIZE: u64 = 16;
const CPIO_HEADER_SIZE: u64 = 110;
/// How many bytes of names may wait for the data that they share.
const MAX_WAITING_SIZE: usize = 64 << 20;

pub fn read(mut input: impl Read, gate: &mut Gate) -> Result<()> {
    skip(&mut input, LEAD_SIZE)?;
    let signature_size = header_size(&mut input)?;
    skip(&mut input, signature_size.next_multiple_of(8))?;
    let main_size = header_size(&mut input)?;
    skip(&mut input, main_size)?;
    read_cpio(Lookahead::new(compression::decode(input)?), gate)
}

/// Reads the start of a header, and returns the size of the rest.
fn header_size(input: &mut impl Read) -> Result<u64> {
    ensure!(read_array::<8>(input)?.starts_with(HEADER_MAGIC), "an RPM header is damaged");
    let entries = u32::from_be_bytes(read_array(input)?);
    let data_size = u32::from_be_bytes(read_array(input)?);
    Ok(u64::from(entries) * INDEX_ENTRY_SIZE + u64::from(data_size))
}

fn read_cpio(mut input: impl Read, gate: &mut Gate) -> Result<()> {
    // Of a file's several names only the last has the data, so the others wait for it.
    let mut waiting = BTreeMap::<u32, Vec<CpioMember>>::new();
    let mut waiting_size = 0;
    while let Some(member) = CpioMember::read(&mut input)? {
        let is_linked = FileType::of(member.mode) == FileType::Regular && member.links > 1;
        if is_linked && member.size == 0 {
            gate.count_entry()?;
            waiting_size += member.name.len();
            ensure!(waiting_size <= MAX_WAITING_SIZE, "the package has too many hard links");
            waiting.entry(member.inode).or_default().push(member);
            continue;
        }
        let others = if is_linked { waiting.remove(&member.inode) } else { None };
        let mut data = (&mut input).take(member.size);
        member.admit(&mut data, &others.unwrap_or_default(), gate)?;
        let unread = data.limit();
        skip(&mut input, unread + padding(member.size))?;
    }
    for (empty_file, others) in waiting.values().filter_map(|names| names.split_first()) {
        empty_file.admit(&mut io::empty(), others, gate)?;
    }
    // A decoder checks its checksum only at its end.
    io::copy(&mut input.take(1 << 20), &mut io::sink())?;
    Ok(())
}

struct CpioMember {
    name: Vec<u8>,
    inode: u32,
    mode: u32,
    links: u32,
    modified: u32,
    size: u64,
}

impl CpioMember {
    /// Returns `None` at the end of the archive.
    fn read(input: &mut impl Read) -> Result<Option<Self>> {
        let magic = read_array(input)?;
        ensure!(&magic != b"07070X", "RPMs of format 6, or with a file over 4 GiB, cannot be read");
        ensure!(matches!(&magic, b"070701" | b"070702"), "the payload is not a cpio archive");
        let mut fields = [0; 13];
        for field in &mut fields {
            let digits = read_array::<8>(input)?;
            let value = u32::from_str_radix(&String::from_utf8_lossy(&digits), 16);
            *field = value.context("a cpio header is damaged")?;
        }
        let [inode, mode, _, _, links, modified, size, .., name_size, _] = fields;

        ensure!(name_size as usize <= MAX_PATH_LENGTH, "a name in the payload is too long");
        let mut name = read_path(input.take(name_size.into()))?;
        ensure!(name.pop() == Some(0), "a cpio header is damaged");
        skip(input, padding(CPIO_HEADER_SIZE + u64::from(name_size)))?;
        let is_trailer = name == b"TRAILER!!!";
        Ok((!is_trailer).then_some(Self { name, inode, mode, links, modified, size: size.into() }))
    }

    fn admit(&self, data: &mut dyn Read, other_names: &[Self], gate: &mut Gate) -> Result<()> {
        let Self { mode, size, modified, .. } = *self;
        let entry = match FileType::of(mode) {
            FileType::Regular => {
                Unchecked::File { mode, modified: Some(modified.into()), size, data }
            }
            FileType::Folder if size == 0 => Unchecked::Folder,
            FileType::Symlink => Unchecked::Symlink { target: &read_path(data)? },
            FileType::Folder | FileType::Special => Unchecked::Special,
        };
        gate.admit(&self.name, entry)?;
        other_names.iter().try_for_each(|other| {
            gate.admit(&other.name, Unchecked::HardLink { original: &self.name })
        })
    }
}

fn padding(size: u64) -> u64 {
    size.next_multiple_of(4) - size
}
