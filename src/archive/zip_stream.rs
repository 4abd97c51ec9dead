//! Zip, read front to back as it downloads.
//!
//! Only the central directory, at the end, says which members count and what their modes are. So
//! this reader gives up on any zip in which that could mean more than an executable bit.

use std::cell::Cell;
use std::collections::HashSet;
use std::io::{self, ErrorKind, Read};

use anyhow::{Error, Result};
use zip::read::{ZipFile, ZipFileEntry};
use zip::result::{ZipError, ZipResult};
use zip::unstable::stream::{ZipStreamReader, ZipStreamVisitor};

use super::gate::{FileType, Gate, Unchecked, checked_path};
use super::zip::{FLAG_SIZE_FOLLOWS, MEMBER_MAGIC, modified};
use crate::names::relpath::RelPath;

/// Far above a real wheel's. A bomb is better refused whole, by its directory, than after this much.
const MAX_RATIO: u64 = 20;
/// The zip crate keeps what the headers say in memory, to compare it with the directory.
const MAX_HEADER_BYTES: u64 = 32 << 20;
/// Of the records after the directory, without and with Zip64. More could hide a second directory.
const END_SIZES: [u64; 2] = [22, 98];
const GIVE_UP: ZipResult<()> = Err(ZipError::UnsupportedArchive("it cannot be streamed"));

/// Whether a zip that starts so is worth the try.
pub fn may_stream(start: &[u8]) -> bool {
    start.starts_with(MEMBER_MAGIC)
        && start.get(6).is_some_and(|&flags| u64::from(flags) & FLAG_SIZE_FOLLOWS == 0)
}

pub fn read(input: impl Read, size: u64, gate: &mut Gate) -> Result<Option<HashSet<RelPath>>> {
    let readable = &Cell::new(MAX_HEADER_BYTES);
    let mut members = Members {
        gate,
        readable,
        room: size.saturating_mul(MAX_RATIO),
        unlisted: 0,
        last_listed: None,
        readable_after_directory: 0,
        executables: HashSet::new(),
        failure: None,
    };
    let reader = ZipStreamReader::new(Rationed { input, readable });
    let outcome = reader.enforce_header_consistency(true).visit(&mut members);
    let end_size = members.readable_after_directory.saturating_sub(readable.get());
    let is_whole = outcome.is_ok() && END_SIZES.contains(&end_size);
    // Any other failure may be the stream's mistake, as when a symlink was taken for a file.
    match members.failure.filter(is_the_machines) {
        Some(failure) => Err(failure),
        None => Ok(is_whole.then_some(members.executables)),
    }
}

fn is_the_machines(failure: &Error) -> bool {
    use ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof};
    let mut kinds = failure.chain().filter_map(|cause| cause.downcast_ref().map(io::Error::kind));
    kinds.any(|kind| !matches!(kind, InvalidData | InvalidInput | Other | UnexpectedEof))
}

/// A reader that ends early once `readable` is used up.
struct Rationed<'a, R> {
    input: R,
    readable: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.input.by_ref().take(self.readable.get()).read(output)?;
        self.readable.update(|readable| readable - count as u64);
        Ok(count)
    }
}

struct Members<'a, 'g> {
    gate: &'a mut Gate<'g>,
    readable: &'a Cell<u64>,
    /// The bytes that may still be unpacked.
    room: u64,
    /// How many members the directory has yet to list.
    unlisted: usize,
    /// Where the member starts that it listed last.
    last_listed: Option<u64>,
    readable_after_directory: u64,
    executables: HashSet<RelPath>,
    failure: Option<Error>,
}

impl ZipStreamVisitor for Members<'_, '_> {
    fn visit_file<R: Read>(&mut self, member: &mut ZipFile<'_, R>) -> ZipResult<()> {
        let name = member.name_raw().to_vec();
        let size = member.size();
        self.readable.update(|readable| readable.saturating_add(member.compressed_size()));
        let Some(room) = self.room.checked_sub(size) else { return GIVE_UP };
        (self.room, self.unlisted) = (room, self.unlisted + 1);
        let entry = if name.ends_with(b"/") {
            Unchecked::Folder
        } else {
            Unchecked::File { mode: 0, modified: modified(member), size, data: member }
        };
        self.failure = self.gate.admit(&name, entry).err();
        if self.failure.is_some() { GIVE_UP } else { Ok(()) }
    }

    fn visit_additional_metadata(&mut self, member: &ZipFileEntry<'_>) -> ZipResult<()> {
        // Of two members with one path, the one that is listed last must be the one that stayed.
        let start = Some(member.header_start());
        if self.unlisted == 0 || start <= self.last_listed {
            return GIVE_UP;
        }
        (self.unlisted, self.last_listed) = (self.unlisted - 1, start);
        self.readable_after_directory = self.readable.get();
        let name = member.name_raw();
        let mode = member.unix_mode().unwrap_or_default();
        match (FileType::of(mode), checked_path(name)) {
            _ if name.ends_with(b"/") => false,
            (FileType::Regular, Ok(path)) if mode & 0o111 != 0 => self.executables.insert(path),
            (FileType::Regular, Ok(path)) => self.executables.remove(&path),
            _ => return GIVE_UP,
        };
        Ok(())
    }
}
