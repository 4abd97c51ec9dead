//! Decodes one block with lbzip2, which is faster than the reference decoder but less wary.

use std::io;

use lbzip2::bitreader::BitReader;

use super::{MARKER_BITS, damaged};

const MAX_SYMBOLS: u32 = 900_000;
const MAX_CODE_LENGTH: u32 = 20;

#[derive(Default)]
pub struct Block {
    pub data: Vec<u8>,
    /// The length of its encoding, from the start of its marker.
    pub bits: usize,
}

impl Block {
    /// Decodes the block whose marker lies `start` bits into `bytes`, and checks its checksum.
    pub fn decode(bytes: &[u8], start: usize) -> io::Result<Self> {
        let after_marker = || BitReader::from_bit_offset(bytes, start + MARKER_BITS);
        check_codes(&mut after_marker()).ok_or_else(|| damaged("a block has invalid tables"))?;
        let mut bits = after_marker();
        let data = lbzip2::block::decode_block(&mut bits, MAX_SYMBOLS);
        Ok(Self { data: data.map_err(|error| damaged(error.0))?, bits: bits.position() - start })
    }
}

/// Refuses a Huffman table that has more codes than its lengths allow, on which lbzip2 panics.
fn check_codes(bits: &mut BitReader) -> Option<()> {
    // The checksum, the randomised flag and the origin pointer.
    bits.skip(32 + 1 + 24);
    let mut symbols = 2;
    for _ in 0..bits.read_u16(16)?.count_ones() {
        symbols += bits.read_u16(16)?.count_ones();
    }
    let tables = bits.read_u8(3)?;
    for _selector in 0..bits.read_u16(15)? {
        while bits.read_bit()? {}
    }
    for _ in 0..tables {
        let mut length = bits.read_u32(5)?;
        let mut free_codes = 1u32 << MAX_CODE_LENGTH;
        for _ in 0..symbols {
            while bits.read_bit()? {
                length = if bits.read_bit()? { length.checked_sub(1)? } else { length + 1 };
            }
            free_codes = free_codes.checked_sub(1 << MAX_CODE_LENGTH.checked_sub(length)?)?;
        }
    }
    Some(())
}
