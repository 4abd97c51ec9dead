//! What the writer and the reader agree on. All numbers are little-endian.

use std::cell::RefCell;
use std::io::{self, Read, Seek};

use anyhow::{Context, Result, ensure};

use crate::archive::numbers::put;
use crate::names::digest::Blake3;

pub(crate) const SUPERBLOCK_SIZE: usize = 96;
pub(super) const BLOCK_SIZE: usize = 128 << 10;
/// The size of a table's blocks.
pub(super) const TABLE_BLOCK_SIZE: usize = 8 << 10;
/// Set in the size of a file's block that is not compressed.
pub(super) const PLAIN_BLOCK: u32 = 1 << 24;
/// Set in the size of a table's block that is not compressed.
pub(super) const PLAIN_TABLE_BLOCK: u16 = 1 << 15;
/// Stands for no fragment, and for no extended attributes.
pub(super) const NONE: u32 = u32::MAX;
/// Follows the last table, and is followed by the hash of all before it.
pub(super) const SEAL: &[u8] = b"mlpkg-image-1\n";

/// The kinds of entry in a folder.
pub(super) const FOLDER: u16 = 1;
pub(super) const FILE: u16 = 2;
pub(super) const SYMLINK: u16 = 3;
/// The kinds of inode whose fields have room for any size.
pub(super) const LARGE_FOLDER: u16 = 8;
pub(super) const LARGE_FILE: u16 = 9;

const MAGIC: &[u8] = b"hsqs";
const ZSTD: u16 = 6;
const NO_EXTENDED_ATTRIBUTES: u16 = 0x200;
const LEVEL: i32 = 3;

pub(super) struct Superblock {
    pub inodes: u32,
    pub modified: u32,
    pub fragments: u32,
    pub root: u64,
    /// Where the last table ends.
    pub size: u64,
    pub id_table: u64,
    pub inode_table: u64,
    pub folder_table: u64,
    pub fragment_table: u64,
}

impl Superblock {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        let ids = 1u16;
        let no_table = u64::MAX;
        put!(out; self.inodes, self.modified, (BLOCK_SIZE as u32), self.fragments);
        put!(out; ZSTD, (BLOCK_SIZE.ilog2() as u16), NO_EXTENDED_ATTRIBUTES, ids, 4u16, 0u16);
        put!(out; self.root, self.size, self.id_table, no_table);
        put!(out; self.inode_table, self.folder_table, self.fragment_table, no_table);
        out
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut fields = Fields(bytes.strip_prefix(MAGIC).context("it is not a squashfs file")?);
        let inodes = fields.u32()?;
        let modified = fields.u32()?;
        let fragments = fields.skip(4)?.u32()?;
        Ok(Self {
            inodes,
            modified,
            fragments,
            root: fields.skip(12)?.u64()?,
            size: fields.u64()?,
            id_table: fields.u64()?,
            inode_table: fields.skip(8)?.u64()?,
            folder_table: fields.u64()?,
            fragment_table: fields.u64()?,
        })
    }
}

/// The bytes of a record that have not been read yet.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).context("a table is cut short")
    }

    pub fn skip(&mut self, count: usize) -> Result<&mut Self> {
        self.bytes(count)?;
        Ok(self)
    }

    pub fn u16(&mut self) -> Result<u16> {
        Ok(u16::from_le_bytes(self.bytes(2)?.try_into()?))
    }

    pub fn u32(&mut self) -> Result<u32> {
        Ok(u32::from_le_bytes(self.bytes(4)?.try_into()?))
    }

    pub fn u64(&mut self) -> Result<u64> {
        Ok(u64::from_le_bytes(self.bytes(8)?.try_into()?))
    }
}

/// `None` where compressing gains nothing, and the block must be stored as it is.
pub(super) fn compress(block: &[u8]) -> io::Result<Option<Vec<u8>>> {
    thread_local!(static COMPRESSOR: RefCell<zstd::bulk::Compressor<'static>> = RefCell::default());
    let compressed = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(LEVEL)?;
        // The kernel fails on a full block whose checksum reaches into another page.
        compressor.include_checksum(false)?;
        compressor.compress(block)
    })?;
    Ok((compressed.len() < block.len()).then_some(compressed))
}

/// The hash of the first `size` bytes of `file`.
pub(super) fn hash(mut file: &std::fs::File, size: u64) -> Result<Blake3> {
    file.rewind()?;
    let mut hasher = blake3::Hasher::new();
    // A shared file system serves few large reads best.
    hasher.update_reader(io::BufReader::with_capacity(4 << 20, file.take(size)))?;
    ensure!(hasher.count() == size, "it is cut short");
    Ok(hasher.finalize().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_has_no_checksum_that_the_kernel_could_trip_over() {
        const DESCRIPTOR: usize = 4;
        const HAS_CHECKSUM: u8 = 1 << 2;
        let frame = compress(&[7; BLOCK_SIZE]).unwrap().unwrap();
        assert_eq!(frame[DESCRIPTOR] & HAS_CHECKSUM, 0);
    }
}
