//! Decodes bzip2 on every core.
//!
//! Blocks are independent, but only decoding one tells where the next starts. So the input is
//! searched for the marker that opens a block, and the thread pool decodes from each on the guess
//! that it is real. The reader follows the true chain of blocks. It takes a guess that starts where
//! the last block ended, and otherwise decodes by itself, so a chance marker costs only time.

mod bits;
mod block;
mod huffman;
mod marker;
mod symbols;
mod unsort;

use std::collections::VecDeque;
use std::io::{self, BufRead, Read};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use self::bits::Bits;
use self::block::{Block, damaged};
use self::marker::{BLOCK_MARKER, END_MARKER, MARKER_BITS, find_block};
use super::lookahead::{Lookahead, cut_short};

/// The largest block has 900,000 symbols of 20 bits each, and their tables.
const MAX_BLOCK_SIZE: usize = 2_400_000;
/// A block of incompressible data is about this large.
const USUAL_BLOCK_SIZE: usize = 1_000_000;
const SEARCH_STEP: usize = 128 << 10;
/// A block of long runs can reach 46 MB, which is too much to keep in a queue.
const MAX_GUESS_OUTPUT: usize = 8 << 20;
/// More would outrun the one thread that takes the output.
const MAX_GUESSES: usize = 24;

/// Decoders share the pool, so each looks less far ahead when there are many.
static DECODERS: AtomicUsize = AtomicUsize::new(0);

/// Positions are in bits from the start of the input.
pub struct Decoder<R> {
    /// The input starts at the byte that holds `position`.
    input: Lookahead<R>,
    position: usize,
    /// The checksum of the current stream so far. `None` between streams.
    checksum: Option<u32>,
    searched: usize,
    /// The last marker found, whose block has no known end yet.
    open_marker: Option<usize>,
    guesses: VecDeque<Arc<Guess>>,
    block: Arc<Block>,
    delivered: usize,
}

/// The bytes from one marker to the next, decoded by whichever thread comes first. The reader thus
/// never waits for a job that has not started, and may itself run on the pool.
struct Guess {
    start: usize,
    bytes: Vec<u8>,
    block: OnceLock<Option<Arc<Block>>>,
}

impl Guess {
    fn decode(&self) -> Option<Arc<Block>> {
        let decode = || {
            let block = Block::decode(&self.bytes, self.start % 8).ok()?;
            (block.data.len() <= MAX_GUESS_OUTPUT).then(|| Arc::new(block))
        };
        self.block.get_or_init(decode).clone()
    }
}

impl<R: Read> Decoder<R> {
    pub fn new(input: R) -> Self {
        DECODERS.fetch_add(1, Ordering::Relaxed);
        Self {
            input: Lookahead::new(input),
            position: 0,
            checksum: None,
            searched: 0,
            open_marker: None,
            guesses: VecDeque::new(),
            block: Arc::default(),
            delivered: 0,
        }
    }

    /// Returns `None` after the last stream.
    fn next_block(&mut self) -> io::Result<Option<Arc<Block>>> {
        loop {
            let Some(checksum) = self.checksum else {
                match self.input.peek(4)? {
                    [b'B', b'Z', b'h', b'1'..=b'9', ..] => self.advance(32),
                    _ if self.position == 0 => return Err(damaged("it has no header")),
                    // As bzip2 does, ignore whatever follows the last stream.
                    _ => return Ok(None),
                }
                self.checksum = Some(0);
                continue;
            };

            let mut bits = Bits::new(self.input.peek(11)?, self.position % 8);
            let marker = bits.read(MARKER_BITS as u32);
            let stated = bits.read(32) as u32;
            if bits.is_past_end() {
                return Err(cut_short());
            }
            match marker {
                BLOCK_MARKER => {
                    let block = self.decode_block()?;
                    self.advance(block.bits);
                    self.checksum = Some(checksum.rotate_left(1) ^ stated);
                    return Ok(Some(block));
                }
                END_MARKER if stated == checksum => {
                    let end = (self.position + MARKER_BITS + 32).next_multiple_of(8);
                    self.advance(end - self.position);
                    self.checksum = None;
                }
                END_MARKER => return Err(damaged("a stream has the wrong checksum")),
                _ => return Err(damaged("a block has no marker")),
            }
        }
    }

    fn advance(&mut self, bits: usize) {
        self.input.consume((self.position % 8 + bits) / 8);
        self.position += bits;
    }

    fn decode_block(&mut self) -> io::Result<Arc<Block>> {
        let position = self.position;
        self.guesses.retain(|guess| guess.start >= position);
        self.open_marker.take_if(|start| *start < position);
        self.searched = self.searched.max(position);
        self.guess_ahead()?;

        let guess = self.guesses.pop_front_if(|guess| guess.start == position);
        match guess.and_then(|guess| guess.decode()) {
            Some(block) => Ok(block),
            None => Block::decode(self.input.peek(MAX_BLOCK_SIZE)?, position % 8).map(Arc::new),
        }
    }

    fn guess_ahead(&mut self) -> io::Result<()> {
        let share = 2 * rayon::current_num_threads() / DECODERS.load(Ordering::Relaxed);
        let wanted = (share + 1).clamp(2, MAX_GUESSES);
        let origin = self.position / 8 * 8;
        while self.guesses.len() < wanted {
            let from = self.searched - origin;
            if from / 8 > wanted * USUAL_BLOCK_SIZE {
                break;
            }
            let step_end = from / 8 + SEARCH_STEP;
            let bytes = self.input.peek(step_end)?;
            let bytes = &bytes[..bytes.len().min(step_end)];
            let marker = find_block(bytes, from);
            if marker.is_none() && bytes.len() == step_end {
                // A marker may straddle two steps.
                self.searched = origin + step_end * 8 - 2 * MARKER_BITS;
                continue;
            }

            let end = marker.unwrap_or(bytes.len() * 8);
            if let Some(start) = self.open_marker {
                let bytes = bytes[(start - origin) / 8..end.div_ceil(8)].to_vec();
                let guess = Arc::new(Guess { start, bytes, block: OnceLock::new() });
                let job = Arc::downgrade(&guess);
                rayon::spawn_fifo(move || drop(job.upgrade().map(|guess| guess.decode())));
                self.guesses.push_back(guess);
            }
            self.open_marker = marker.map(|marker| origin + marker);
            self.searched = origin + marker.map_or(end, |marker| marker + MARKER_BITS);
            if marker.is_none() {
                break;
            }
        }
        Ok(())
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        while self.delivered == self.block.data.len() {
            let Some(block) = self.next_block()? else { return Ok(0) };
            (self.block, self.delivered) = (block, 0);
        }
        let count = (&self.block.data[self.delivered..]).read(output)?;
        self.delivered += count;
        Ok(count)
    }
}

impl<R> Drop for Decoder<R> {
    fn drop(&mut self) {
        DECODERS.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests;
