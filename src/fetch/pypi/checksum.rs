//! The hash that an index gives in place of SHA-256. It is checked once, and pins nothing.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Result, anyhow};
use data_encoding::HEXLOWER;
use sha2::Digest;
use url::Url;

use crate::error::Hint;
use crate::fetch::redacted;

type Hasher = fn(&Path) -> Result<String>;

/// The strongest comes first.
const ALGORITHMS: [(&str, Hasher); 4] = [
    ("sha512", hash::<sha2::Sha512>),
    ("sha384", hash::<sha2::Sha384>),
    ("sha224", hash::<sha2::Sha224>),
    ("md5", hash::<md5::Md5>),
];

#[derive(Clone)]
pub(super) struct Checksum {
    algorithm: &'static str,
    hasher: Hasher,
    digits: String,
}

impl Checksum {
    /// `stated` gives the digits that a page has for an algorithm.
    pub fn among<'a>(stated: impl Fn(&str) -> Option<&'a str>) -> Option<Self> {
        ALGORITHMS.into_iter().find_map(|(algorithm, hasher)| {
            let digits = stated(algorithm).filter(|digits| !digits.is_empty())?;
            Some(Self { algorithm, hasher, digits: digits.to_ascii_lowercase() })
        })
    }

    /// That of an address that ends in `#md5=…` or the like.
    pub fn in_fragment(url: &Url) -> Option<Self> {
        let pairs = url.fragment()?.split('&').filter_map(|pair| pair.split_once('='));
        Self::among(|wanted| Some(pairs.clone().find(|(name, _)| *name == wanted)?.1))
    }

    /// `file` holds what `url` gave.
    pub fn check(&self, file: &Path, url: &Url) -> Result<()> {
        let Self { algorithm, hasher, digits } = self;
        let received = hasher(file)?;
        if received == *digits {
            return Ok(());
        }
        let url = redacted(url);
        Err(anyhow!("{url} has the wrong {algorithm}\nexpected {digits}\nreceived {received}")
            .hint("the file is damaged or was replaced: try again, or tell whoever publishes it"))
    }
}

impl fmt::Display for Checksum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.algorithm, self.digits)
    }
}

fn hash<D: Digest>(path: &Path) -> Result<String> {
    let mut file = BufReader::with_capacity(1 << 16, fs_err::File::open(path)?);
    let mut hasher = D::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(HEXLOWER.encode(&hasher.finalize()))
}
