//! Compresses in chunks of a fixed size, so that every core helps and none changes the result.

use std::io::{self, Write};

use flate2::{Compress, Compression, FlushCompress};
use rayon::prelude::*;

/// Ends a deflate stream: an empty final block.
pub const DEFLATE_END: [u8; 2] = [3, 0];
/// How much is compressed at once.
pub const WINDOW: usize = 64 << 20;

const DEFLATE_LEVEL: u32 = 5;
const ZSTD_LEVEL: i32 = 6;

#[derive(Clone, Copy)]
pub enum Codec {
    Deflate,
    Zstd,
}

/// Compressed chunks can be joined end to end: as deflate blocks, or as zstd frames.
pub struct Chunk {
    pub bytes: Vec<u8>,
    /// Of what went in.
    pub crc: crc32fast::Hasher,
}

impl Codec {
    pub fn compress(self, data: &[u8]) -> io::Result<Vec<Chunk>> {
        let chunk = |data| {
            let mut crc = crc32fast::Hasher::new();
            crc.update(data);
            let bytes = match self {
                Self::Deflate => deflate(data)?,
                Self::Zstd => zstd_frame(data)?,
            };
            Ok(Chunk { bytes, crc })
        };
        let size = match self {
            Self::Deflate => 1 << 20,
            Self::Zstd => 4 << 20,
        };
        data.par_chunks(size).map(chunk).collect()
    }
}

fn deflate(data: &[u8]) -> io::Result<Vec<u8>> {
    // More than deflate ever needs, so one call does it all.
    let mut out = Vec::with_capacity(data.len() + data.len() / 4 + 1024);
    let mut state = Compress::new(Compression::new(DEFLATE_LEVEL), false);
    state.compress_vec(data, &mut out, FlushCompress::Sync)?;
    assert!(state.total_in() == data.len() as u64 && out.len() < out.capacity());
    out.shrink_to_fit();
    Ok(out)
}

fn zstd_frame(data: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.include_checksum(true)?;
    compressor.compress(data)
}

/// Compresses a stream, a window at a time. `flush` writes out the rest.
pub struct Compressor<W> {
    codec: Codec,
    out: W,
    pending: Vec<u8>,
    /// Of all that has been flushed.
    pub crc: crc32fast::Hasher,
}

impl<W: Write> Compressor<W> {
    pub fn new(codec: Codec, out: W) -> Self {
        Self { codec, out, pending: Vec::new(), crc: crc32fast::Hasher::new() }
    }
}

impl<W: Write> Write for Compressor<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let taken = data.len().min(WINDOW - self.pending.len());
        self.pending.extend_from_slice(&data[..taken]);
        if self.pending.len() == WINDOW {
            self.flush()?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        for chunk in self.codec.compress(&self.pending)? {
            self.out.write_all(&chunk.bytes)?;
            self.crc.combine(&chunk.crc);
        }
        self.pending.clear();
        Ok(())
    }
}
