//! A zstd stream that every core can work on, and that says where it ends.
//!
//! Before each frame goes a skippable one with its size, which `zstd -d` passes over. A size of zero
//! ends the stream.

use std::io::{self, BufRead, Cursor, ErrorKind, Read, Write};

use crate::os::parallel::Pipeline;

/// The most that one frame holds.
const CHUNK_SIZE: usize = 2 << 20;
const LEVEL: i32 = 3;
/// A skippable frame's magic number, and the length of the size that follows.
const MARKER: [u8; 8] = [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0];

pub struct FrameEncoder<W> {
    out: W,
    chunk: Vec<u8>,
    frames: Pipeline<io::Result<Vec<u8>>>,
}

impl<W: Write> FrameEncoder<W> {
    pub fn new(out: W) -> Self {
        Self { out, chunk: Vec::new(), frames: Pipeline::default() }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        self.write_frame(&[])
    }

    fn end_chunk(&mut self) {
        let chunk = std::mem::take(&mut self.chunk);
        if !chunk.is_empty() {
            self.frames.push(move || zstd::bulk::compress(&chunk, LEVEL));
        }
    }

    fn write_frame(&mut self, frame: &[u8]) -> io::Result<()> {
        self.out.write_all(&[&MARKER[..], &(frame.len() as u32).to_le_bytes()].concat())?;
        self.out.write_all(frame)
    }
}

impl<W: Write> Write for FrameEncoder<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let taken = data.len().min(CHUNK_SIZE - self.chunk.len());
        self.chunk.extend_from_slice(&data[..taken]);
        if self.chunk.len() == CHUNK_SIZE {
            if self.frames.is_full()
                && let Some(frame) = self.frames.pop()
            {
                self.write_frame(&frame?)?;
            }
            self.end_chunk();
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.end_chunk();
        while let Some(frame) = self.frames.pop() {
            self.write_frame(&frame?)?;
        }
        Ok(())
    }
}

/// The decoder reads nothing past the stream's end.
pub struct FrameDecoder<R> {
    /// The input is `None` once the end has been read.
    input: Option<R>,
    chunks: Pipeline<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
}

impl<R: Read> FrameDecoder<R> {
    pub fn new(input: R) -> Self {
        Self { input: Some(input), chunks: Pipeline::default(), chunk: Cursor::default() }
    }

    fn read_ahead(&mut self) -> io::Result<()> {
        while let Some(input) = self.input.as_mut().filter(|_| !self.chunks.is_full()) {
            match read_frame(input)? {
                frame if frame.is_empty() => self.input = None,
                frame => self.chunks.push(move || decompress(&frame)),
            }
        }
        Ok(())
    }
}

fn read_frame(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let head = read_exactly(input, MARKER.len() + 4)?;
    let size = head.strip_prefix(&MARKER).and_then(|size| size.try_into().ok());
    match size.map(|size| u32::from_le_bytes(size) as usize) {
        Some(size) if size <= zstd::zstd_safe::compress_bound(CHUNK_SIZE) => {
            read_exactly(input, size)
        }
        _ => Err(io::Error::new(ErrorKind::InvalidData, "it is damaged, or no pack at all")),
    }
}

fn read_exactly(input: &mut impl Read, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    match input.read_exact(&mut bytes) {
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Err(io::Error::new(ErrorKind::UnexpectedEof, "it is cut short"))
        }
        outcome => outcome.map(|()| bytes),
    }
}

fn decompress(frame: &[u8]) -> io::Result<Vec<u8>> {
    zstd::bulk::decompress(frame, CHUNK_SIZE).map_err(|error| {
        io::Error::new(ErrorKind::InvalidData, format!("its zstd data is damaged: {error}"))
    })
}

impl<R: Read> BufRead for FrameDecoder<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.chunk.fill_buf()?.is_empty() {
            self.read_ahead()?;
            let Some(chunk) = self.chunks.pop() else { break };
            self.chunk = Cursor::new(chunk?);
        }
        self.chunk.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.chunk.consume(count);
    }
}

impl<R: Read> Read for FrameDecoder<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(output)?;
        self.consume(count);
        Ok(count)
    }
}
