//! Zip, read through its central directory, which alone has the Unix modes.

use std::io::{Read, Seek};

use anyhow::{Context, Result};
use zip::ExtraField;
use zip::read::ZipFile;

use super::gate::{FileType, Gate, Unchecked, read_path};

pub const MEMBER_MAGIC: &[u8] = b"PK\x03\x04";
pub const FLAG_SIZE_FOLLOWS: u64 = 1 << 3;

pub fn read(file: impl Read + Seek, gate: &mut Gate) -> Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    let declared = (0..archive.len()).filter_map(|index| archive.by_index_data(index).ok());
    gate.budget.expect(declared.fold(0, |total, member| member.size().saturating_add(total)))?;
    for index in 0..archive.len() {
        let name = archive.by_index_data(index)?.name_raw().to_vec();
        let mut member = archive.by_index(index).with_context(|| {
            format!("cannot unpack the entry {:?}", String::from_utf8_lossy(&name))
        })?;
        let mode = member.unix_mode().unwrap_or_default();
        let entry = match FileType::of(mode) {
            _ if name.ends_with(b"/") => Unchecked::Folder,
            FileType::Folder => Unchecked::Folder,
            FileType::Symlink => Unchecked::Symlink { target: &read_path(&mut member)? },
            FileType::Special => Unchecked::Special,
            FileType::Regular => Unchecked::File {
                mode,
                modified: modified(&member),
                size: member.size(),
                data: &mut member,
            },
        };
        gate.admit(&name, entry)?;
    }
    Ok(())
}

/// Zip's own times have no zone. Taking them as UTC keeps their order on every machine.
pub fn modified(member: &ZipFile<impl Read>) -> Option<i64> {
    let exact = member.extra_data_fields().find_map(|field| match field {
        ExtraField::ExtendedTimestamp(times) => times.mod_time(),
        _ => None,
    });
    exact.map(i64::from).or_else(|| {
        let time = member.last_modified()?;
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                .map(u8::cast_signed);
        let year = time.year().cast_signed();
        let civil = jiff::civil::DateTime::new(year, month, day, hour, minute, second, 0).ok()?;
        Some(jiff::tz::Offset::UTC.to_timestamp(civil).ok()?.as_second())
    })
}
