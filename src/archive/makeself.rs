//! A makeself archive, such as a CUDA `.run` file, is a shell script followed by tars.
//! The script is only searched for the numbers that say where they lie.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, ensure};
use memchr::memmem;

use super::gate::Gate;
use super::lookahead::{Lookahead, cut_short, skip};
use super::{compression, tar};

/// A licence may be quoted before the numbers.
const MAX_SCRIPT_SIZE: usize = 1 << 20;
/// The script names its maker within this many bytes.
const BANNER_SIZE: usize = 1024;

pub struct Layout {
    script_lines: u64,
    /// There is one size for each tar: `makeself --append` adds more.
    sizes: Vec<u64>,
}

impl Layout {
    /// Returns `None` if the input is not a makeself archive. It consumes nothing.
    pub fn of(input: &mut Lookahead<impl Read>) -> io::Result<Option<Self>> {
        let start = input.peek(BANNER_SIZE)?;
        let banner = start[..start.len().min(BANNER_SIZE)].to_ascii_lowercase();
        if !banner.starts_with(b"#!") || memmem::find(&banner, b"makeself").is_none() {
            return Ok(None);
        }
        Ok(Self::parse(&String::from_utf8_lossy(input.peek(MAX_SCRIPT_SIZE)?)))
    }

    fn parse(script: &str) -> Option<Self> {
        // The first match counts, since an uncompressed tar may hold other such scripts.
        let after = |prefix| script.lines().find_map(|line| line.trim_start().strip_prefix(prefix));
        let skip = || after("skip=")?.trim_matches('"').parse::<u64>().ok();
        let Some(sizes) = after("filesizes=") else {
            // In version 1, `skip` is the first line of the only tar.
            return Some(Self { script_lines: skip()?.checked_sub(1)?, sizes: vec![] });
        };
        // Version 2 has the number of lines in the command itself, and later in `skip`.
        let argument = after("offset=`head -n ")?.split(' ').next()?;
        let sizes = sizes.trim_matches('"').split_whitespace().map(|size| size.parse().ok());
        Some(Self {
            script_lines: argument.parse().ok().or_else(skip)?,
            sizes: sizes.collect::<Option<_>>()?,
        })
    }

    pub fn read(&self, mut input: impl BufRead, gate: &mut Gate) -> Result<()> {
        for _ in 0..self.script_lines {
            ensure!(input.skip_until(b'\n')? > 0, cut_short());
        }
        if self.sizes.is_empty() {
            return read_tar(input, gate);
        }
        for &size in &self.sizes {
            let mut part = (&mut input).take(size);
            read_tar(&mut part, gate)?;
            let unread = part.limit();
            skip(&mut input, unread)?;
        }
        Ok(())
    }
}

fn read_tar(input: impl Read, gate: &mut Gate) -> Result<()> {
    let mut content = Lookahead::new(compression::decode(input)?);
    ensure!(
        tar::starts_with_header(content.peek(tar::HEADER_SIZE)?),
        "its payload is not a tar that is plain or compressed with gzip, xz, bzip2 or zstd"
    );
    tar::read(content, gate).context("cannot read its payload")
}
