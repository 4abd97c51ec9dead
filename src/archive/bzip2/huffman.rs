//! One canonical Huffman code.

use super::bits::Bits;

const MAX_LENGTH: usize = 20;
/// Codes up to this long take one look-up.
const TABLE_BITS: usize = 11;

pub struct Code {
    /// A symbol and its length, by the bits that start with its code. Longer codes have length zero.
    table: Box<[(u16, u8); 1 << TABLE_BITS]>,
    /// The symbols, in the order of their codes.
    symbols: Vec<u16>,
    /// For each length, its first code padded to `MAX_LENGTH` bits, and that code's place in `symbols`.
    firsts: [(usize, usize); MAX_LENGTH + 2],
}

impl Code {
    /// Each length is given as steps up or down from the one before.
    pub fn read(bits: &mut Bits, symbol_count: usize) -> Option<Self> {
        let mut length = bits.read(5) as usize;
        let mut by_length = Vec::with_capacity(symbol_count);
        for symbol in 0..symbol_count as u16 {
            while (1..=MAX_LENGTH).contains(&length).then(|| bits.read(1))? == 1 {
                length = length + 1 - 2 * bits.read(1) as usize;
            }
            by_length.push((length, symbol));
        }
        by_length.sort_unstable();

        let mut table = Box::new([(0, 0); 1 << TABLE_BITS]);
        let mut firsts = [(0, 0); MAX_LENGTH + 2];
        let mut code = 0;
        for (place, &(length, symbol)) in by_length.iter().enumerate() {
            let next = Some(code + (1 << (MAX_LENGTH - length)))
                .filter(|&next| next <= 1 << MAX_LENGTH)?;
            if length <= TABLE_BITS {
                let unused = MAX_LENGTH - TABLE_BITS;
                table[code >> unused..next >> unused].fill((symbol, length as u8));
            }
            firsts[length + 1..].fill((next, place + 1));
            code = next;
        }
        Some(Self { table, symbols: by_length.iter().map(|&(_, symbol)| symbol).collect(), firsts })
    }

    /// Returns `None` for bits that are no symbol's code.
    #[inline(always)]
    pub fn decode(&self, bits: &mut Bits) -> Option<usize> {
        let window = bits.peek();
        let (symbol, length) = match self.table[(window >> (64 - TABLE_BITS)) as usize] {
            (_, 0) => self.decode_long((window >> (64 - MAX_LENGTH)) as usize)?,
            short => short,
        };
        bits.skip(length.into());
        Some(symbol.into())
    }

    #[cold]
    fn decode_long(&self, code: usize) -> Option<(u16, u8)> {
        let length =
            (TABLE_BITS + 1..=MAX_LENGTH).find(|length| code < self.firsts[length + 1].0)?;
        let (first, place) = self.firsts[length];
        Some((self.symbols[place + ((code - first) >> (MAX_LENGTH - length))], length as u8))
    }
}
