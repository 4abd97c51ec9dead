//! Writes a compressed tar, one package's members at a time.

use std::io::{Seek, Write};
use std::mem::ManuallyDrop;

use anyhow::{Context, Result};
use tar::{Builder, EntryType, Header};

use super::compress::{Codec, GZIP_HEADER, gzip_end};
use super::files::{Content, Files, Item};
use super::write::{Container, Group};
use crate::names::relpath::{RelPath, folders_above};
use crate::store::MODIFIED;

const BLOCK_SIZE: u64 = 512;
pub const TAR_END: [u8; 1024] = [0; 1024];

pub struct Tar(pub Codec);

/// Lists every folder, so that their modes do not depend on who unpacks them.
pub fn add_folders(files: &mut Files) -> Result<()> {
    let folders = folders_above(files.keys()).into_iter().map(RelPath::new);
    for folder in folders.collect::<Result<Vec<_>>>()? {
        files.entry(folder).or_insert(Item::own(Content::Folder));
    }
    Ok(())
}

/// Writes the members of `group`, without the blocks that end an archive.
pub fn write_members(group: &Group, out: &mut dyn Write, done: &dyn Fn(u64)) -> Result<()> {
    // Dropping a builder would write those blocks. It owns nothing.
    let mut builder = ManuallyDrop::new(Builder::new(out));
    for (path, content) in group {
        let (kind, mode) = match content {
            Content::Symlink(_) => (EntryType::Symlink, 0o777),
            Content::Folder => (EntryType::Directory, 0o755),
            file => (EntryType::Regular, if file.is_executable() { 0o755 } else { 0o644 }),
        };
        let mut append = || {
            let size = content.exact_size()?;
            let mut header = header(kind, mode, size);
            match content {
                Content::Symlink(target) => builder.append_link(&mut header, path, target)?,
                // Only the header, since the builder would pull the data and `content` pushes it.
                _ => builder.append_data(&mut header, path, std::io::empty())?,
            }
            content.copy_to(builder.get_mut())?;
            let padding = size.next_multiple_of(BLOCK_SIZE) - size;
            anyhow::Ok(builder.get_mut().write_all(&TAR_END[..padding as usize])?)
        };
        append().with_context(|| format!("cannot compress {path}"))?;
        done(content.size());
    }
    Ok(())
}

/// Root's, with the store's one time.
pub fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(MODIFIED.into());
    header.set_size(size);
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
        let ((), crc) = self.0.compress(out, |out| write_members(group, out, done))?;
        Ok((crc.clone().finalize(), crc.total_len()))
    }

    /// One gzip member goes around it all, because some of Java's readers stop after the first.
    fn start(&self) -> &[u8] {
        if matches!(self.0, Codec::Deflate) { &GZIP_HEADER } else { &[] }
    }

    fn end(&self, pieces: Vec<(Self::Index, u64)>, mut out: &std::fs::File) -> Result<()> {
        let mut end = Vec::new();
        let ((), last) = self.0.compress(&mut end, |out| Ok(out.write_all(&TAR_END)?))?;
        if matches!(self.0, Codec::Deflate) {
            let mut crc = crc32fast::Hasher::new();
            for ((part, length), _) in pieces {
                crc.combine(&crc32fast::Hasher::new_with_initial_len(part, length));
            }
            crc.combine(&last);
            end.extend(gzip_end(crc));
        }
        Ok(out.write_all(&end)?)
    }
}
