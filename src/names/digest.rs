//! SHA-256 pins what registries serve; BLAKE3 names what the store holds.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result};
use data_encoding::{BASE32_NOPAD, HEXLOWER, HEXLOWER_PERMISSIVE};
use serde::Serialize;
use sha2::Digest as _;

use crate::names::serde_as_text;

macro_rules! hex_digest {
    ($type:ident, $label:literal) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $type([u8; 32]);

        impl From<[u8; 32]> for $type {
            fn from(bytes: [u8; 32]) -> Self {
                Self(bytes)
            }
        }

        impl FromStr for $type {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> Result<Self> {
                from_hex(text).map(Self).with_context(|| {
                    format!("`{text}` is not a {} hash of 64 hexadecimal digits", $label)
                })
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(HEXLOWER.encode_mut_str(&self.0, &mut [0; 64]))
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        serde_as_text!($type);
    };
}

hex_digest!(Sha256, "SHA-256");
hex_digest!(Blake3, "BLAKE3");

impl Sha256 {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(sha2::Sha256::digest(bytes).into())
    }

    pub fn of_file(path: &Path) -> Result<Self> {
        let mut file = BufReader::with_capacity(1 << 16, fs_err::File::open(path)?);
        let mut hasher = sha2::Sha256::new();
        while let chunk @ [_, ..] = file.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            file.consume(length);
        }
        Ok(Self(hasher.finalize().into()))
    }
}

impl Blake3 {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        blake3::hash(bytes.as_ref()).into()
    }

    /// The first 160 bits as 32 lower-case base32 characters, as names in the store carry them.
    pub fn short(&self) -> String {
        BASE32_NOPAD.encode(&self.0[..20]).to_ascii_lowercase()
    }
}

impl From<blake3::Hash> for Blake3 {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash.into())
    }
}

/// Returns the form that is hashed: compact JSON, with fields in their declared order.
pub(crate) fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every map here has text for keys") + "\n"
}

pub fn short_hash(value: &impl Serialize) -> String {
    Blake3::of(json_line(value)).short()
}

pub(crate) fn from_hex(text: &str) -> Option<[u8; 32]> {
    let digits = <&[u8; 64]>::try_from(text.as_bytes()).ok()?;
    let mut bytes = [0; 32];
    HEXLOWER_PERMISSIVE.decode_mut(digits, &mut bytes).ok().map(|_| bytes)
}
