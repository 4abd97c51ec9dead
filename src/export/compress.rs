//! Compresses in chunks of a fixed size, so that every core helps and none changes the result.

use std::io::{self, Write};

use anyhow::Result;

use super::deflate;
use crate::os::parallel::Pipeline;

/// Ends a deflate stream: an empty final block.
pub const DEFLATE_END: [u8; 2] = [3, 0];
/// Deflate, with no name and no time, from Unix.
pub const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];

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
    /// Whether [`Compressor::cut`] ended it.
    pub is_last: bool,
}

impl Codec {
    /// Compresses what `write` writes. Returns its result, and the CRC of what it wrote.
    pub fn compress<T>(
        self,
        mut out: impl Write,
        write: impl FnOnce(&mut dyn Write) -> Result<T>,
    ) -> Result<(T, crc32fast::Hasher)> {
        let mut crc = crc32fast::Hasher::new();
        let mut compressor = Compressor::new(self, |chunk: Chunk| {
            crc.combine(&chunk.crc);
            Ok(out.write_all(&chunk.bytes)?)
        });
        let outcome = write(&mut compressor)?;
        compressor.cut()?;
        compressor.finish()?;
        Ok((outcome, crc))
    }

    fn chunk_size(self) -> usize {
        match self {
            Self::Deflate => 1 << 20,
            Self::Zstd => 4 << 20,
        }
    }

    fn chunk(self, data: &[u8], is_last: bool) -> io::Result<Chunk> {
        let mut crc = crc32fast::Hasher::new();
        crc.update(data);
        let bytes = match self {
            _ if data.is_empty() => Vec::new(),
            Self::Deflate => deflate::blocks(data)?,
            Self::Zstd => zstd_frame(data)?,
        };
        Ok(Chunk { bytes, crc, is_last })
    }
}

/// What follows the last chunk of a gzip member.
pub fn gzip_end(crc: crc32fast::Hasher) -> Vec<u8> {
    let length = (crc.total_len() as u32).to_le_bytes();
    [&DEFLATE_END[..], &crc.finalize().to_le_bytes(), &length].concat()
}

fn zstd_frame(data: &[u8]) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.include_checksum(true)?;
    compressor.compress(data)
}

/// Cuts what it is given into chunks, and hands them to `take` in order, compressed.
pub struct Compressor<F> {
    codec: Codec,
    take: F,
    pending: Vec<u8>,
    chunks: Pipeline<io::Result<Chunk>>,
}

impl<F: FnMut(Chunk) -> Result<()>> Compressor<F> {
    pub fn new(codec: Codec, take: F) -> Self {
        Self { codec, take, pending: Vec::new(), chunks: Pipeline::default() }
    }

    /// Ends a chunk here, however short it is.
    pub fn cut(&mut self) -> Result<()> {
        self.start_chunk(true)
    }

    /// Waits for all that was cut.
    pub fn finish(mut self) -> Result<()> {
        while let Some(chunk) = self.chunks.pop() {
            (self.take)(chunk?)?;
        }
        Ok(())
    }

    fn start_chunk(&mut self, is_last: bool) -> Result<()> {
        let codec = self.codec;
        let data = std::mem::take(&mut self.pending);
        self.chunks.push(move || codec.chunk(&data, is_last));
        match self.chunks.is_full().then(|| self.chunks.pop()).flatten() {
            Some(chunk) => (self.take)(chunk?),
            None => Ok(()),
        }
    }
}

impl<F: FnMut(Chunk) -> Result<()>> Write for Compressor<F> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.pending.len() == self.codec.chunk_size() {
            self.start_chunk(false).map_err(io::Error::other)?;
        }
        let taken = data.len().min(self.codec.chunk_size() - self.pending.len());
        self.pending.extend_from_slice(&data[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
