//! Reads an object's file for something that is made from it, so that damage does not spread.

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, anyhow};

use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::store::listing::File;

const BUFFER_SIZE: u64 = 256 << 10;

/// Lets `read` have the file at `path`, and then fails unless all of it was what `listed` says.
pub fn read_checked(
    path: &Path,
    listed: &File,
    read: impl FnOnce(&mut dyn BufRead) -> Result<()>,
) -> Result<()> {
    let file = HashingReader(fs_err::File::open(path)?, blake3::Hasher::new());
    let mut input = BufReader::with_capacity(listed.size.clamp(1, BUFFER_SIZE) as usize, file);
    read(&mut input)?;
    if Blake3::from(input.get_ref().1.finalize()) == listed.blake3 {
        return Ok(());
    }
    Err(anyhow!("{} is damaged", path.display()).hint("run `mlpkg verify --repair`"))
}

/// Unlike `io::copy`, it passes on whole buffers, which hash and write faster.
pub fn copy_buffers(mut input: impl BufRead, mut out: impl io::Write) -> Result<()> {
    while let bytes @ [_, ..] = input.fill_buf()? {
        out.write_all(bytes)?;
        let count = bytes.len();
        input.consume(count);
    }
    Ok(())
}

struct HashingReader(fs_err::File, blake3::Hasher);

impl Read for HashingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.update(&buffer[..count]);
        Ok(count)
    }
}
