//! A Debian package is an `ar` archive whose `data.tar.*` member holds the files.

use std::io::Read;

use anyhow::{Context, Result};

use super::gate::Gate;
use super::lookahead::{read_array, skip};
use super::{compression, tar};

/// The name of the first member tells a package from a static library.
pub const MAGIC: &[u8] = b"!<arch>\ndebian-binary";

pub fn read(mut input: impl Read, gate: &mut Gate) -> Result<()> {
    skip(&mut input, "!<arch>\n".len() as u64)?;
    loop {
        let header: [u8; 60] = read_array(&mut input).context("the package has no data.tar")?;
        let size = str::from_utf8(&header[48..58]).ok().and_then(|text| text.trim().parse().ok());
        let size: u64 = size.context("a member of the package has no valid size")?;
        if header.starts_with(b"data.tar") {
            return tar::read(compression::decode(input.take(size))?, gate);
        }
        skip(&mut input, size.next_multiple_of(2))?;
    }
}
