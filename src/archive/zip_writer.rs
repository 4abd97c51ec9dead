//! The headers of a zip that every unpacker accepts, Java's streaming one included: sizes come before
//! the data rather than in a descriptor, and Zip64 appears only where a number needs it.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::numbers::put;

const DEFLATED: u16 = 8;
const STORED: u16 = 0;
const MADE_ON_UNIX: u16 = 3 << 8;
const NEEDS_DEFLATE: u16 = 20;
const NEEDS_ZIP64: u16 = 45;
const ZIP64_FIELD: u16 = 1;
const TIME_FIELD: u16 = 0x5455;

/// The Zip64 field must be in place before the compressed size is known, and deflate can grow data.
const ZIP64_FROM: u64 = 0xf000_0000;

/// A deflated file, or a folder, whose name ends with `/`.
#[derive(Clone, Serialize, Deserialize)]
pub struct ZipMember {
    pub name: String,
    pub mode: u32,
    /// The time of the last change, in seconds since 1970.
    pub modified: u32,
    pub crc: u32,
    pub size: u64,
    pub compressed_size: u64,
    /// The position of the member's local header.
    pub offset: u64,
}

impl ZipMember {
    /// The header's length depends only on the name and the size, so it can be rewritten in place.
    pub fn local_header(&self) -> Result<Vec<u8>> {
        let mut out = b"PK\x03\x04".to_vec();
        let extra = self.extra_fields(&self.large_sizes());
        self.put_shared(&mut out, &extra)?;
        out.extend([self.name.as_bytes(), &extra].concat());
        Ok(out)
    }

    fn central_header(&self) -> Result<Vec<u8>> {
        let mut large = self.large_sizes();
        let offset = narrow(self.offset);
        if offset == u32::MAX {
            large.push(self.offset);
        }
        let extra = self.extra_fields(&large);
        let mut out = b"PK\x01\x02".to_vec();
        put!(out; MADE_ON_UNIX | NEEDS_ZIP64);
        self.put_shared(&mut out, &extra)?;
        let comment_length = 0u16;
        let disk = 0u16;
        let attributes = 0u16;
        put!(out; comment_length, disk, attributes, self.mode << 16, offset);
        out.extend([self.name.as_bytes(), &extra].concat());
        Ok(out)
    }

    fn large_sizes(&self) -> Vec<u64> {
        if self.size < ZIP64_FROM { Vec::new() } else { vec![self.size, self.compressed_size] }
    }

    fn extra_fields(&self, large: &[u64]) -> Vec<u8> {
        let mut out = Vec::new();
        if !large.is_empty() {
            put!(out; ZIP64_FIELD, (8 * large.len() as u16));
            out.extend(large.iter().flat_map(|number| number.to_le_bytes()));
        }
        // Without this field, an unpacker reads the time as its own zone's.
        put!(out; TIME_FIELD, 5u16, 1u8, self.modified);
        out
    }

    /// The fields that both headers have.
    fn put_shared(&self, out: &mut Vec<u8>, extra: &[u8]) -> Result<()> {
        let (version, sizes) = if self.size < ZIP64_FROM {
            (NEEDS_DEFLATE, [narrow(self.compressed_size), narrow(self.size)])
        } else {
            (NEEDS_ZIP64, [u32::MAX; 2])
        };
        let method = if self.name.ends_with('/') { STORED } else { DEFLATED };
        let name_length = u16::try_from(self.name.len()).context("a name is too long for a zip")?;
        put!(out; version, 0u16, method, dos_time(self.modified)?, self.crc, sizes[0], sizes[1]);
        put!(out; name_length, (extra.len() as u16));
        Ok(())
    }
}

/// All that follows the last member's data, which ends at `start`.
pub fn directory(members: &[ZipMember], start: u64) -> Result<Vec<u8>> {
    let mut out = Vec::new();
    for member in members {
        out.extend(member.central_header()?);
    }
    let count = members.len() as u64;
    let size = out.len() as u64;
    let short_count = u16::try_from(count).unwrap_or(u16::MAX);
    if short_count == u16::MAX || narrow(start.max(size)) == u32::MAX {
        out.extend(b"PK\x06\x06");
        put!(out; 44u64, MADE_ON_UNIX | NEEDS_ZIP64, NEEDS_ZIP64, 0u32, 0u32, count, count, size, start);
        out.extend(b"PK\x06\x07");
        put!(out; 0u32, start + size, 1u32);
    }
    out.extend(b"PK\x05\x06");
    put!(out; 0u16, 0u16, short_count, short_count, narrow(size), narrow(start), 0u16);
    Ok(out)
}

/// All ones say that the number is in a Zip64 field.
fn narrow(number: u64) -> u32 {
    u32::try_from(number).unwrap_or(u32::MAX)
}

fn dos_time(seconds: u32) -> Result<u32> {
    let at = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds.into())?);
    let year = u32::try_from(at.year() - 1980).context("a zip holds no time before 1980")?;
    let [month, day, hour, minute, second] =
        [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part as u32);
    Ok((year << 25) | (month << 21) | (day << 16) | (hour << 11) | (minute << 5) | (second / 2))
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Seek, SeekFrom, Write};

    use super::*;

    fn member(name: String, size: u64, offset: u64) -> ZipMember {
        let modified = 315_619_200;
        ZipMember { name, mode: 0o100_755, modified, crc: 0, size, compressed_size: size, offset }
    }

    #[test]
    fn more_members_than_16_bits_can_count_are_listed() {
        let mut bytes = Vec::new();
        let mut members = Vec::new();
        for number in 0..70_000 {
            members.push(member(format!("{number}/"), 0, bytes.len() as u64));
            bytes.extend(members[number].local_header().unwrap());
        }
        bytes.extend(directory(&members, bytes.len() as u64).unwrap());
        assert_eq!(zip::ZipArchive::new(Cursor::new(bytes)).unwrap().len(), 70_000);
    }

    #[test]
    fn sizes_and_offsets_beyond_32_bits_are_read_back() {
        let mut sparse = tempfile::tempfile().unwrap();
        let mut members = Vec::new();
        let mut end = 0;
        for (name, size) in [("large", 5 << 30), ("small", 7)] {
            let member = member(name.into(), size, end);
            sparse.write_all(&member.local_header().unwrap()).unwrap();
            end = sparse.seek(SeekFrom::Current(size as i64)).unwrap();
            members.push(member);
        }
        sparse.write_all(&directory(&members, end).unwrap()).unwrap();
        let mut archive = zip::ZipArchive::new(sparse).unwrap();
        for (index, written) in members.iter().enumerate() {
            let read = archive.by_index_raw(index).unwrap();
            assert_eq!((read.size(), read.header_start()), (written.size, written.offset));
            assert_eq!(read.unix_mode(), Some(written.mode));
        }
    }
}
