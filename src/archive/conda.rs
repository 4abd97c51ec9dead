//! A `.conda` package is a zip of `info-*.tar.zst`, `pkg-*.tar.zst` and `metadata.json`.
//!
//! It is read front to back as it downloads. The zip crate cannot do that when a member's size
//! follows its data, so the few headers are parsed here.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::DeflateDecoder;
use memchr::memmem;

use super::compression::decode_zstd;
use super::gate::Gate;
use super::lookahead::{Lookahead, cut_short, read_array, skip};
use super::tar;
use super::zip::{FLAG_SIZE_FOLLOWS, MEMBER_MAGIC};

const DIRECTORY_MAGIC: &[u8] = b"PK\x01\x02";
const DESCRIPTOR_MAGIC: &[u8] = b"PK\x07\x08";
const DESCRIPTOR_SIZE: usize = 16;
const ZIP64_DESCRIPTOR_SIZE: usize = 24;
const ZIP64_FIELD: u64 = 1;
const STORED: u64 = 0;
const DEFLATED: u64 = 8;

pub fn read(input: impl Read, gate: &mut Gate) -> Result<()> {
    let mut input = Lookahead::new(input);
    let mut missing = vec!["info-", "pkg-"];
    while !input.peek(DIRECTORY_MAGIC.len())?.starts_with(DIRECTORY_MAGIC) {
        let member = CondaMember::read(&mut input)?;
        let mut data: Box<dyn Read> = match member.size {
            Some(size) => Box::new((&mut input).take(size)),
            None => Box::new(UntilDescriptor { input: &mut input, size: 0, ended: false }),
        };
        let is_part = |prefix: &&str| member.name.starts_with(prefix);
        if let Some(part) = missing.iter().position(is_part) {
            missing.remove(part);
            member
                .read_tar(&mut data, gate)
                .with_context(|| format!("cannot read its member {:?}", member.name))?;
        }
        io::copy(&mut data, &mut io::sink())?;
    }
    match missing.first() {
        Some(prefix) => bail!("the package has no {prefix}*.tar.zst"),
        None => Ok(()),
    }
}

struct CondaMember {
    name: String,
    method: u64,
    /// The size as stored. It is `None` if a descriptor after the data gives it.
    size: Option<u64>,
}

impl CondaMember {
    fn read(input: &mut impl Read) -> Result<Self> {
        let header: [u8; 30] = read_array(input)?;
        ensure!(header.starts_with(MEMBER_MAGIC), "the package is not a valid zip");
        let [flags, method, name_length, extra_length] =
            [6, 8, 26, 28].map(|at| number(&header[at..at + 2]));
        let mut name = vec![0; name_length as usize];
        let mut extra = vec![0; extra_length as usize];
        input.read_exact(&mut name)?;
        input.read_exact(&mut extra)?;

        let size = match number(&header[18..22]) {
            _ if flags & FLAG_SIZE_FOLLOWS != 0 => None,
            0xffff_ffff => Some(zip64_size(&extra).context("a zip64 member has no size")?),
            size => Some(size),
        };
        Ok(Self { name: String::from_utf8_lossy(&name).into_owned(), method, size })
    }

    fn read_tar(&self, data: impl Read, gate: &mut Gate) -> Result<()> {
        let data = Lookahead::new(data);
        match self.method {
            STORED => tar::read(decode_zstd(data)?, gate),
            DEFLATED => tar::read(decode_zstd(Lookahead::new(DeflateDecoder::new(data)))?, gate),
            other => bail!("it uses the unknown zip method {other}"),
        }
    }
}

/// The stored size, which comes after the unpacked size if the field has both.
fn zip64_size(mut extra: &[u8]) -> Option<u64> {
    loop {
        let (head, rest) = extra.split_at_checked(4)?;
        let (field, rest) = rest.split_at_checked(number(&head[2..]) as usize)?;
        if number(&head[..2]) == ZIP64_FIELD {
            return field.get(if field.len() >= 16 { 8..16 } else { 0..8 }).map(number);
        }
        extra = rest;
    }
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// A member's data, which ends at the first descriptor that gives the size read so far.
struct UntilDescriptor<'a, R> {
    input: &'a mut Lookahead<R>,
    size: u64,
    ended: bool,
}

impl<R: Read> Read for UntilDescriptor<'_, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.ended {
            return Ok(0);
        }
        // The central directory always follows, so a whole package has this many bytes left.
        const MARGIN: usize = ZIP64_DESCRIPTOR_SIZE + 2;
        let ahead = self.input.peek(MARGIN)?;
        if ahead.len() < MARGIN {
            return Err(cut_short());
        }
        if ahead.starts_with(DESCRIPTOR_MAGIC) && number(&ahead[8..12]) == self.size & 0xffff_ffff {
            // Writers disagree on when a descriptor has 64-bit sizes, so see which form fits.
            let is_zip64 = number(&ahead[8..16]) == self.size
                && ahead[ZIP64_DESCRIPTOR_SIZE..].starts_with(b"PK");
            let length = if is_zip64 { ZIP64_DESCRIPTOR_SIZE } else { DESCRIPTOR_SIZE };
            self.ended = true;
            return skip(self.input, length as u64).map(|()| 0);
        }

        let overlap = DESCRIPTOR_MAGIC.len();
        let most = output.len().min(ahead.len() - overlap);
        let next = memmem::find(&ahead[1..most + overlap], DESCRIPTOR_MAGIC);
        let count = next.map_or(most, |at| at + 1);
        output[..count].copy_from_slice(&ahead[..count]);
        self.input.consume(count);
        self.size += count as u64;
        Ok(count)
    }
}
