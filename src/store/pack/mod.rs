//! A pack carries one object to another store, through a binary cache or over SSH.
//!
//! It is the object's listing, an empty line, and the contents of its files in the listing's order.
//! The object's name is the hash of that listing, so a reader that knows the name checks the listing
//! before it writes anything, and each file as it goes by.

mod frames;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{BufRead, Read, Write};

use anyhow::{Result, ensure};

use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::store::listing::{File, Kind, Listing};

/// This leaves room for about a million files.
const MAX_LISTING_SIZE: u64 = 256 << 20;

/// Where the contents of a listed file are.
pub enum Contents<'a> {
    Next,
    /// An earlier file has the same contents and mode, so they are not repeated.
    SameAs(&'a RelPath),
}

pub fn contents(listing: &Listing) -> impl Iterator<Item = (&RelPath, &File, Contents<'_>)> {
    let mut first = HashMap::<_, &RelPath>::new();
    listing.files().map(move |(path, file)| {
        match first.entry((file.blake3, file.size, file.executable)) {
            Entry::Occupied(original) => (path, file, Contents::SameAs(original.get())),
            Entry::Vacant(place) => {
                place.insert(path);
                (path, file, Contents::Next)
            }
        }
    })
}

/// Writes the pack of `listing`. `copy` writes one file's contents.
pub fn write(
    listing: &Listing,
    out: impl Write,
    mut copy: impl FnMut(&RelPath, &File, &mut dyn Write) -> Result<()>,
) -> Result<()> {
    ensure_portable(listing)?;
    let mut out = frames::FrameEncoder::new(out);
    writeln!(out, "{}", listing.to_text())?;
    for (path, file, contents) in contents(listing) {
        if matches!(contents, Contents::Next) {
            copy(path, file, &mut out)?;
        }
    }
    Ok(out.finish()?)
}

/// The listing, which is proven to be that of `object`, and the contents that follow it.
pub fn read<R: Read>(object: &ObjectName, input: R) -> Result<(Listing, impl BufRead + use<R>)> {
    let mut input = frames::FrameDecoder::new(input);
    let mut head = input.by_ref().take(MAX_LISTING_SIZE);
    let mut text = Vec::new();
    while head.read_until(b'\n', &mut text)? > 1 {}
    text.pop();
    let found = ObjectName::new(Blake3::of(&text), object.label());
    ensure!(found == *object, "it holds another object");
    let text = String::from_utf8(text)?;
    let listing = Listing::parse(&text)?;
    ensure!(listing.to_text() == text, "its listing is not canonical");
    ensure_portable(&listing)?;
    Ok((listing, input))
}

/// Environments and profiles hold the path of their store.
fn ensure_portable(listing: &Listing) -> Result<()> {
    let header = &listing.header;
    ensure!(
        header.kind < Kind::Environment && header.merge.is_none() && header.references.is_empty(),
        "it belongs to one store"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::damage::for_each_damaged;
    use crate::store::listing::{self, Header};

    fn packed(files: &[(&str, &[u8])]) -> (ObjectName, Vec<u8>) {
        let entry = |&(path, data): &(&str, &[u8])| {
            let blake3 = Blake3::of(data);
            let size = data.len() as u64;
            let file = File { blake3, size, executable: false, placeholder: None };
            (RelPath::new(path).unwrap(), listing::Entry::File(file))
        };
        let entries = files.iter().map(entry).collect();
        let listing = Listing { header: Header::new(Kind::Package), entries };
        let mut bytes = Vec::new();
        let data =
            |path: &RelPath| files.iter().find(|(name, _)| *name == path.as_str()).unwrap().1;
        write(&listing, &mut bytes, |path, _, out| Ok(out.write_all(data(path))?)).unwrap();
        (Listing::name(&listing.header, &listing.to_text(), "a"), bytes)
    }

    fn unpacked(object: &ObjectName, input: impl Read) -> Result<Vec<u8>> {
        let mut data = Vec::new();
        read(object, input)?.1.read_to_end(&mut data)?;
        Ok(data)
    }

    #[test]
    fn a_pack_is_plain_zstd_with_each_content_once_and_knows_its_end() {
        let large: Vec<_> = (0..5_000_000u32).flat_map(u32::to_le_bytes).collect();
        let (object, mut bytes) = packed(&[("a", &large), ("b", b"b"), ("c", &large)]);
        let expected = [&large[..], b"b"].concat();
        assert!(zstd::decode_all(&bytes[..]).unwrap().ends_with(&expected));
        bytes.extend(b"more");
        let mut input = &bytes[..];
        assert!(unpacked(&object, &mut input).unwrap() == expected);
        assert_eq!(input, b"more");
    }

    #[test]
    fn every_truncation_is_an_error_and_no_damage_panics() {
        let (object, bytes) = packed(&[("a", b"one"), ("b", b"two")]);
        for length in 0..bytes.len() {
            assert!(unpacked(&object, &bytes[..length]).is_err(), "{length}");
        }
        for_each_damaged(&bytes, |damaged| drop(unpacked(&object, damaged)));
    }
}
