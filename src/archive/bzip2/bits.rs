//! Reads bits, the most significant first.

/// Past the end it reads zeros, so a caller checks [`Bits::is_past_end`] once and not at every step.
#[derive(Clone)]
pub struct Bits<'a> {
    bytes: &'a [u8],
    /// The first byte that `window` does not hold in full.
    next: usize,
    /// The unread bits are at the top.
    window: u64,
    count: u32,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: &'a [u8], start: usize) -> Self {
        let mut bits = Self { bytes, next: start / 8, window: 0, count: 0 };
        bits.read(start as u32 % 8);
        bits
    }

    pub fn position(&self) -> usize {
        self.next * 8 - self.count as usize
    }

    pub fn is_past_end(&self) -> bool {
        self.position() > self.bytes.len() * 8
    }

    /// Returns at least the next 56 bits, at the top of the word.
    #[inline(always)]
    pub fn peek(&mut self) -> u64 {
        let rest = self.bytes.get(self.next..).unwrap_or_default();
        let word = rest.first_chunk().copied().unwrap_or_else(|| padded(rest));
        self.window |= u64::from_be_bytes(word) >> self.count;
        self.next += (63 - self.count as usize) / 8;
        self.count |= 56;
        self.window
    }

    /// The count must not exceed the bits that were peeked at.
    #[inline(always)]
    pub fn skip(&mut self, count: u32) {
        self.window <<= count;
        self.count -= count;
    }

    pub fn read(&mut self, count: u32) -> u64 {
        let value = self.peek().checked_shr(64 - count).unwrap_or(0);
        self.skip(count);
        value
    }
}

#[cold]
fn padded(rest: &[u8]) -> [u8; 8] {
    std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0))
}
