//! Compresses the contents of files, on every core.

use std::io::{self, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::format::{self, BLOCK_SIZE, PLAIN_BLOCK};
use crate::names::relpath::RelPath;
use crate::os::parallel::Pipeline;

/// Describes blocks that lie end to end, and the entries whose contents they hold.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct BlockRun {
    /// The stored size of each block, as the tables have it.
    pub(super) blocks: Vec<u32>,
    /// Which of the blocks are fragments, each of which holds several small files.
    pub(super) fragments: Vec<usize>,
    pub(super) entries: Vec<(RelPath, Placed)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Placed {
    File { executable: bool, size: u64, place: Place },
    Symlink(String),
    Folder,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Place {
    Blocks { first: usize },
    Fragment { number: usize, offset: u32 },
}

pub(crate) struct BlockWriter<W> {
    out: W,
    run: BlockRun,
    compressing: Pipeline<io::Result<(Vec<u8>, u32)>>,
    blocks_started: usize,
    /// The end of the file that is being written, and that file's size so far.
    tail: Vec<u8>,
    size: u64,
    fragment: Vec<u8>,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(out: W) -> Self {
        let (run, compressing, tail, fragment) = Default::default();
        Self { out, run, compressing, blocks_started: 0, tail, size: 0, fragment }
    }

    /// Ends the file whose contents were just written.
    pub fn end_file(&mut self, path: RelPath, executable: bool) -> Result<()> {
        let size = std::mem::take(&mut self.size);
        let tail = std::mem::take(&mut self.tail);
        let place = if (1..BLOCK_SIZE as u64).contains(&size) {
            if self.fragment.len() + tail.len() > BLOCK_SIZE {
                self.end_fragment()?;
            }
            let offset = self.fragment.len() as u32;
            self.fragment.extend(tail);
            Place::Fragment { number: self.run.fragments.len(), offset }
        } else {
            if !tail.is_empty() {
                self.start_block(tail)?;
            }
            Place::Blocks { first: self.blocks_started - size.div_ceil(BLOCK_SIZE as u64) as usize }
        };
        self.run.entries.push((path, Placed::File { executable, size, place }));
        Ok(())
    }

    pub fn add_symlink(&mut self, path: RelPath, target: String) {
        self.run.entries.push((path, Placed::Symlink(target)));
    }

    pub fn add_folder(&mut self, path: RelPath) {
        self.run.entries.push((path, Placed::Folder));
    }

    pub fn finish(mut self) -> Result<BlockRun> {
        if !self.fragment.is_empty() {
            self.end_fragment()?;
        }
        while self.write_next_block()? {}
        Ok(self.run)
    }

    fn end_fragment(&mut self) -> io::Result<()> {
        self.run.fragments.push(self.blocks_started);
        let fragment = std::mem::take(&mut self.fragment);
        self.start_block(fragment)
    }

    fn start_block(&mut self, block: Vec<u8>) -> io::Result<()> {
        self.blocks_started += 1;
        self.compressing.push(move || {
            Ok(format::compress(&block)?.map_or((block, PLAIN_BLOCK), |compressed| (compressed, 0)))
        });
        if self.compressing.is_full() {
            self.write_next_block()?;
        }
        Ok(())
    }

    /// Returns whether there was one.
    fn write_next_block(&mut self) -> io::Result<bool> {
        let Some((bytes, flag)) = self.compressing.pop().transpose()? else { return Ok(false) };
        self.out.write_all(&bytes)?;
        self.run.blocks.push(bytes.len() as u32 | flag);
        Ok(true)
    }
}

impl<W: Write> Write for BlockWriter<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let taken = data.len().min(BLOCK_SIZE - self.tail.len());
        self.tail.extend_from_slice(&data[..taken]);
        self.size += taken as u64;
        if self.tail.len() == BLOCK_SIZE {
            let block = std::mem::take(&mut self.tail);
            self.start_block(block)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
