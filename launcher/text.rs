//! Strings that last as long as the process, since the loader and the program go on using them.

use crate::system;

/// Joins `parts`, and ends them with a NUL.
pub fn joined(parts: &[&[u8]]) -> &'static [u8] {
    let text = system::allocate(parts.iter().map(|part| part.len()).sum::<usize>() + 1);
    text.iter_mut().zip(parts.iter().copied().flatten()).for_each(|(place, byte)| *place = *byte);
    text
}

pub fn without_nul(text: &[u8]) -> &[u8] {
    text.strip_suffix(b"\0").unwrap_or(text)
}

/// `address` is one of those that the kernel has put on the stack.
pub fn c_string(address: usize) -> &'static [u8] {
    let start = address as *const u8;
    // SAFETY: the kernel ends each such string with a NUL.
    unsafe {
        let length = (0..).take_while(|&index| start.add(index).read_volatile() != 0).count();
        core::slice::from_raw_parts(start, length)
    }
}

/// The number that `text` starts with.
pub fn number(text: &[u8]) -> usize {
    let digits = text.iter().take(4).take_while(|byte| byte.is_ascii_digit());
    digits.fold(0, |number, digit| 10 * number + usize::from(digit - b'0'))
}
