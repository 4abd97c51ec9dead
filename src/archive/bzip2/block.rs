//! Decodes one block. The reference decoder takes twice as long, nearly all of it waiting for memory.

use std::io;

use super::bits::Bits;
use super::marker::MARKER_BITS;
use super::symbols::Tables;
use super::unsort;
use crate::archive::lookahead::cut_short;

#[derive(Default)]
pub struct Block {
    pub data: Vec<u8>,
    /// The length of its encoding, from the start of its marker.
    pub bits: usize,
}

impl Block {
    /// Decodes the block whose marker lies `start` bits into `bytes`, and checks its checksum.
    pub fn decode(bytes: &[u8], start: usize) -> io::Result<Self> {
        let mut bits = Bits::new(bytes, start + MARKER_BITS);
        let stated = bits.read(32);
        let is_randomised = bits.read(1);
        let origin = bits.read(24) as usize;
        if is_randomised == 1 {
            return Err(damaged("a block is randomised, which no bzip2 has done since 1999"));
        }
        let column = Tables::read(&mut bits).map(|tables| tables.decode(&mut bits));
        if bits.is_past_end() {
            return Err(cut_short());
        }
        let column = column
            .ok_or_else(|| damaged("a block has invalid tables"))?
            .filter(|column| origin < column.len())
            .ok_or_else(|| damaged("a block has invalid symbols"))?;
        let data = unsort::expand_runs(&unsort::unsort(column, origin))
            .filter(|data| u64::from(checksum(data)) == stated)
            .ok_or_else(|| damaged("a block has the wrong checksum"))?;
        Ok(Self { data, bits: bits.position() - start })
    }
}

/// bzip2's CRC is zip's in a mirror, and only zip's has a fast form at hand.
fn checksum(data: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    let mut mirrored = [0; 4096];
    for chunk in data.chunks(mirrored.len()) {
        mirrored.iter_mut().zip(chunk).for_each(|(to, from)| *to = from.reverse_bits());
        hasher.update(&mirrored[..chunk.len()]);
    }
    hasher.finalize().reverse_bits()
}

pub fn damaged(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the bzip2 data is damaged: {reason}"))
}
