//! Writes a compressed tar, one package's members at a time.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::mem::ManuallyDrop;

use anyhow::{Context, Result};
use tar::{Builder, EntryType, Header};

use super::cache::Piece;
use super::compress::{Codec, Compressor, DEFLATE_END};
use super::files::{Content, Files, Item};
use super::write::{Container, Group};
use crate::formats::relpath::RelPath;
use crate::store::MODIFIED;

/// Deflate, with no name and no time, from Unix.
pub const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 3];
pub const TAR_END: [u8; 1024] = [0; 1024];

pub struct Tar(pub Codec);

/// Lists every folder, so that their modes do not depend on who unpacks them.
pub fn add_folders(files: &mut Files) -> Result<()> {
    let folders: BTreeSet<_> = files.keys().flat_map(RelPath::ancestors).collect();
    for folder in folders.into_iter().map(RelPath::new).collect::<Result<Vec<_>>>()? {
        files.entry(folder).or_insert(Item::own(Content::Folder));
    }
    Ok(())
}

/// Writes the members of `group`, without the blocks that end an archive.
pub fn write_members(group: &Group, out: &mut impl Write, done: &dyn Fn(u64)) -> Result<()> {
    // Dropping a builder would write those blocks. It owns nothing.
    let mut builder = ManuallyDrop::new(Builder::new(out));
    for (path, content) in group {
        let data = content.read()?;
        let (kind, mode) = match content {
            Content::Symlink(_) => (EntryType::Symlink, 0o777),
            Content::Folder => (EntryType::Directory, 0o755),
            file => (EntryType::Regular, if file.is_executable() { 0o755 } else { 0o644 }),
        };
        let mut header = header(kind, mode, data.len());
        let appended = match content {
            Content::Symlink(target) => builder.append_link(&mut header, path, target),
            _ => builder.append_data(&mut header, path, &data[..]),
        };
        appended.with_context(|| format!("cannot compress {path}"))?;
        done(content.size());
    }
    Ok(())
}

/// Root's, with the store's one time.
pub fn header(kind: EntryType, mode: u32, size: usize) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(MODIFIED.into());
    header.set_size(size as u64);
    header
}

impl Container for Tar {
    /// The CRC and the length of the uncompressed members.
    type Index = (u32, u64);

    fn name(&self) -> &'static str {
        match self.0 {
            Codec::Deflate => "tar.gz",
            Codec::Zstd => "tar.zst",
        }
    }

    fn pack(
        &self,
        group: &Group,
        out: &mut (impl Write + Seek),
        done: &dyn Fn(u64),
    ) -> Result<Self::Index> {
        let mut compressor = Compressor::new(self.0, out);
        write_members(group, &mut compressor, done)?;
        compressor.flush()?;
        Ok((compressor.crc.clone().finalize(), compressor.crc.total_len()))
    }

    fn join(&self, pieces: &[Piece<Self::Index>], out: &mut impl Write) -> Result<()> {
        // One gzip member around it all, because some of Java's readers stop after the first.
        let is_gzip = matches!(self.0, Codec::Deflate);
        if is_gzip {
            out.write_all(&GZIP_HEADER)?;
        }
        let mut crc = crc32fast::Hasher::new();
        for piece in pieces {
            out.write_all(piece.bytes())?;
            crc.combine(&crc32fast::Hasher::new_with_initial_len(piece.index.0, piece.index.1));
        }
        for chunk in self.0.compress(&TAR_END)? {
            out.write_all(&chunk.bytes)?;
            crc.combine(&chunk.crc);
        }
        if is_gzip {
            let length = (crc.total_len() as u32).to_le_bytes();
            out.write_all(&[&DEFLATE_END[..], &crc.finalize().to_le_bytes(), &length].concat())?;
        }
        Ok(())
    }
}
