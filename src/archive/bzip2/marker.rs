//! The 48 bits that open a block or end a stream. They may start at any bit of a byte.

use memchr::memmem;

use super::bits::Bits;

pub const MARKER_BITS: usize = 48;
pub const BLOCK_MARKER: u64 = 0x3141_5926_5359;
pub const END_MARKER: u64 = 0x1772_4538_5090;

/// The first block marker at or after the bit `from`.
pub fn find_block(bytes: &[u8], from: usize) -> Option<usize> {
    let is_marker = |&start: &usize| {
        let mut bits = Bits::new(bytes, start);
        start >= from && bits.read(MARKER_BITS as u32) == BLOCK_MARKER && !bits.is_past_end()
    };
    let first_at = |offset: usize| {
        // Whatever the offset, the marker fills the five bytes after the one that it starts in.
        let middle = (BLOCK_MARKER << (16 - offset)).to_be_bytes();
        let found = memmem::find_iter(bytes.get(from / 8 + 1..)?, &middle[1..6]);
        found.map(|byte| (from / 8 + byte) * 8 + offset).find(is_marker)
    };
    (0..8).filter_map(first_at).min()
}
