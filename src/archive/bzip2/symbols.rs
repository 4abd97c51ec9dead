//! The first half of decoding a block: Huffman codes, runs of zeros, and move-to-front.

use std::hint::select_unpredictable as select;

use super::bits::Bits;
use super::huffman::Code;

const MAX_BLOCK: usize = 900_000;
/// So many symbols in a row share a code.
const GROUP: usize = 50;
/// Every symbol writes this many bytes, whatever it stands for, which spares a branch.
const OVERSHOOT: usize = 16;

pub struct Tables {
    alphabet: Vec<u8>,
    selectors: Vec<usize>,
    codes: Vec<Code>,
}

impl Tables {
    pub fn read(bits: &mut Bits) -> Option<Self> {
        let alphabet = Some(read_alphabet(bits)).filter(|alphabet| !alphabet.is_empty())?;
        let code_count = Some(bits.read(3) as usize).filter(|count| (2..=6).contains(count))?;
        let selectors = read_selectors(bits, code_count)?;
        let codes = (0..code_count).map(|_| Code::read(bits, alphabet.len() + 2));
        Some(Self { codes: codes.collect::<Option<_>>()?, alphabet, selectors })
    }

    /// Reads a block's symbols, and returns the last column of its sorted rotations.
    pub fn decode(&self, bits: &mut Bits) -> Option<Vec<u8>> {
        let Self { alphabet, selectors, codes } = self;
        let end_of_block = alphabet.len() + 1;
        let mut recent = Recent::new(alphabet);
        let mut column = vec![0; MAX_BLOCK + OVERSHOOT];
        let mut length = 0;
        let mut digit = 0;
        // A copy that nothing else can see stays in registers.
        let mut local = bits.clone();
        for code in selectors.iter().map(|&selector| &codes[selector]) {
            for _ in 0..GROUP {
                let symbol = code.decode(&mut local)?;
                if symbol == end_of_block {
                    *bits = local;
                    column.truncate(length);
                    return Some(column).filter(|_| length <= MAX_BLOCK);
                }
                // Symbols 0 and 1 are the digits 1 and 2 of a run's length, the lowest first.
                let is_digit = symbol < 2;
                let count = select(is_digit, (symbol + 1) << digit, 1);
                digit = select(is_digit, digit + 1, 0);
                let byte = recent.move_to_front(symbol.saturating_sub(1) as u8);
                column.get_mut(length..length + OVERSHOOT)?.fill(byte);
                if count > OVERSHOOT {
                    column.get_mut(length..length + count)?.fill(byte);
                }
                length += count;
            }
        }
        None
    }
}

fn read_alphabet(bits: &mut Bits) -> Vec<u8> {
    let set = |map: u64| (0..16).filter(move |bit| map & (0x8000 >> bit) != 0);
    set(bits.read(16)).flat_map(|high| set(bits.read(16)).map(move |low| high * 16 + low)).collect()
}

/// Which code each group of symbols uses.
fn read_selectors(bits: &mut Bits, code_count: usize) -> Option<Vec<usize>> {
    let mut recent: Vec<_> = (0..code_count).collect();
    let count = bits.read(15);
    let selector = |_| {
        let place = bits.peek().leading_ones();
        recent.get_mut(..=place as usize)?.rotate_right(1);
        bits.skip(place + 1);
        Some(recent[0])
    };
    (0..count).map(selector).collect()
}

/// The alphabet, with the most recently used byte first. Padding stands before it, so that moving
/// bytes up is a copy of a fixed size.
struct Recent([u8; 2 * Self::FRONT]);

impl Recent {
    const FRONT: usize = 256;

    fn new(alphabet: &[u8]) -> Self {
        let mut bytes = [0; _];
        bytes[Self::FRONT..][..alphabet.len()].copy_from_slice(alphabet);
        Self(bytes)
    }

    #[inline(always)]
    fn move_to_front(&mut self, place: u8) -> u8 {
        let at = Self::FRONT + usize::from(place);
        let byte = self.0[at];
        if place <= 32 {
            self.move_up::<32>(at);
        } else {
            self.move_up::<128>(at);
            if place > 128 {
                self.move_up::<128>(at - 128);
            }
        }
        self.0[Self::FRONT] = byte;
        byte
    }

    #[inline(always)]
    fn move_up<const COUNT: usize>(&mut self, end: usize) {
        self.0.copy_within(end - COUNT..end, end - COUNT + 1);
    }
}
