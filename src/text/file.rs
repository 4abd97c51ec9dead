//! Reads the files that users write, however their editor saved them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::error::Hint;

const MAX_MIB: u64 = 64;

pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let size = fs_err::File::open(path)?.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= MAX_MIB << 20, "{} is larger than {MAX_MIB} MiB", path.display());
    decode(&bytes)
        .with_context(|| format!("cannot read {}", path.display()))
        .hint("save it as UTF-8")
}

/// UTF-8 or UTF-16 of either byte order, with or without a byte order mark.
fn decode(bytes: &[u8]) -> Result<String> {
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes)?,
        [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let valid = &bytes[..error.utf8_error().valid_up_to()];
            anyhow!("line {} is not UTF-8", memchr::memchr_iter(b'\n', valid).count() + 1)
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, rest) = bytes.as_chunks();
    ensure!(rest.is_empty(), "it is UTF-16 that ends in half a character");
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<_, _>>()
        .context("it is not valid UTF-16")
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_unicode_form_gives_the_same_text() {
        let units = || "\u{feff}a = 'é'".encode_utf16();
        let little: Vec<_> = units().flat_map(u16::to_le_bytes).collect();
        let big: Vec<_> = units().flat_map(u16::to_be_bytes).collect();
        for bytes in ["\u{feff}a = 'é'".as_bytes(), &little, &little[2..], &big, &big[2..]] {
            assert_eq!(decode(bytes).unwrap(), "a = 'é'");
        }
    }

    #[test]
    fn another_encoding_is_refused_by_line() {
        assert_eq!(decode(b"a\n\xe9\n").unwrap_err().to_string(), "line 2 is not UTF-8");
    }
}
