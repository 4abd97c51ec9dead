//! Tar, in its v7, ustar, GNU and pax forms.

use std::cell::Cell;
use std::io::{self, Read};

use anyhow::Result;
use tar::{EntryType, Header};

use super::budget::Budget;
use super::gate::{Gate, Unchecked};
use super::lookahead::Lookahead;

pub const HEADER_SIZE: usize = 512;
/// The tar crate holds long names and pax records in memory, whatever their size.
const MAX_METADATA_SIZE: u64 = 1 << 20;
const MAX_PADDING: u64 = 16 << 20;

/// Old tars have no magic number, but all have a checksum.
pub fn starts_with_header(bytes: &[u8]) -> bool {
    bytes.get(..HEADER_SIZE).map(Header::from_byte_slice).is_some_and(|header| {
        let mut expected = header.clone();
        expected.set_cksum();
        header.cksum().ok() == expected.cksum().ok()
    })
}

pub fn read(input: impl Read, gate: &mut Gate) -> Result<()> {
    let allowance = Cell::new(Some(MAX_METADATA_SIZE));
    let budget = gate.budget.clone();
    let mut input = Lookahead::new(input);
    let mut archive =
        tar::Archive::new(Metered { input: &mut input, allowance: &allowance, budget });
    for entry in archive.entries()? {
        let entry = entry?;
        if entry.header().entry_type() == EntryType::XGlobalHeader {
            continue;
        }
        allowance.set(None);
        admit(entry, gate)?;
        allowance.set(Some(MAX_METADATA_SIZE));
    }
    // A decoder checks its checksum only at its end.
    let padding = io::copy(&mut input.take(MAX_PADDING), &mut io::sink())?;
    Ok(gate.budget.spend(padding)?)
}

fn admit(mut entry: tar::Entry<impl Read>, gate: &mut Gate) -> Result<()> {
    let name = entry.path_bytes().into_owned();
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    // The tar crate would hand over the map of holes as if it were the content.
    let is_pax_sparse = entry.pax_extensions()?.is_some_and(|records| {
        records.flatten().any(|record| record.key_bytes().starts_with(b"GNU.sparse."))
    });
    let header = entry.header();
    let unchecked = match header.entry_type() {
        _ if is_pax_sparse => Unchecked::Special,
        EntryType::Directory => Unchecked::Folder,
        EntryType::Regular if name.ends_with(b"/") => Unchecked::Folder,
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Unchecked::File {
            mode: header.mode()?,
            modified: header.mtime().ok().and_then(|time| time.try_into().ok()),
            size: entry.size(),
            data: &mut entry,
        },
        EntryType::Symlink => Unchecked::Symlink { target: &target },
        EntryType::Link => Unchecked::HardLink { original: &target },
        _ => Unchecked::Special,
    };
    gate.admit(&name, unchecked)
}

/// Counts what lies between the files' data, which the gate does not see.
struct Metered<'a, R> {
    input: R,
    /// The allowance is `None` within a file's data.
    allowance: &'a Cell<Option<u64>>,
    budget: Budget,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(output)?;
        if let Some(allowance) = self.allowance.get() {
            let left = allowance.checked_sub(count as u64);
            self.allowance
                .set(Some(left.ok_or_else(|| io::Error::other("a tar header is too large"))?));
            self.budget.spend(count as u64)?;
        }
        Ok(count)
    }
}
