//! Reads the files that users write, however their editor saved them.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rlsp_yaml_parser::encoding::{self, EncodingError};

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

/// Reads UTF-8, UTF-16 or UTF-32, with or without a byte order mark.
fn decode(bytes: &[u8]) -> Result<String> {
    encoding::decode(bytes).map_err(|error| match error {
        EncodingError::InvalidBytes => {
            let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            anyhow!("line {} is not UTF-8", valid.matches('\n').count() + 1)
        }
        other => anyhow!("it is not UTF-8, nor valid UTF-16 or UTF-32: {other}"),
    })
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

    #[test]
    fn broken_utf16_is_refused() {
        for bytes in [&b"\xff\xfea\0b"[..], b"\xff\xfea\0\0\xd8"] {
            assert!(decode(bytes).unwrap_err().to_string().contains("UTF-16"));
        }
    }
}
