//! Writes a zip, one package's members at a time.

use std::io::{Seek, SeekFrom, Write};

use anyhow::{Context, Result, bail};

use super::compress::{Chunk, Codec, Compressor, DEFLATE_END};
use super::files::{Content, Files, some_of};
use super::write::{Container, Group};
use crate::archive::zip_writer::{self, ZipMember};
use crate::names::relpath::RelPath;
use crate::report;
use crate::store::MODIFIED;

pub struct Zip;

/// Java cannot unpack such a name under the C locale, and fails the whole job.
pub fn leave_out_non_ascii(files: &mut Files) {
    let paths: Vec<_> =
        files.extract_if(.., |path, _| !path.is_ascii()).map(|(path, _)| path).collect();
    if !paths.is_empty() {
        report::warn(format_args!(
            "leaving out names that are not ASCII, which only `--tar` keeps: {}",
            some_of(&paths)
        ));
    }
}

impl Container for Zip {
    /// Their offsets count from the start of the piece.
    type Index = Vec<ZipMember>;

    fn name(&self) -> &'static str {
        "zip"
    }

    fn pack(
        &self,
        group: &Group,
        out: &mut (impl Write + Seek),
        done: &dyn Fn(u64),
    ) -> Result<Self::Index> {
        let members = group.iter().map(|(path, content)| describe(path, content));
        let members = members.collect::<Result<_>>()?;
        let mut writer = Writer { out, members, finished: 0, crc: None, offset: 0 };
        let mut compressor = Compressor::new(Codec::Deflate, |chunk| writer.take(&chunk));
        for (path, content) in group {
            content.copy_to(&mut compressor).with_context(|| format!("cannot compress {path}"))?;
            compressor.cut()?;
            done(content.size());
        }
        compressor.finish()?;
        Ok(writer.members)
    }

    fn end(&self, pieces: Vec<(Self::Index, u64)>, mut out: &std::fs::File) -> Result<()> {
        let mut members = Vec::new();
        let mut start = 0;
        for (index, size) in pieces {
            members.extend(
                index
                    .into_iter()
                    .map(|member| ZipMember { offset: start + member.offset, ..member }),
            );
            start += size;
        }
        Ok(out.write_all(&zip_writer::directory(&members, start)?)?)
    }
}

fn describe(path: &RelPath, content: &Content) -> Result<ZipMember> {
    let (name, mode) = match content {
        Content::Symlink(_) => bail!("a zip cannot hold the symlink {path}"),
        Content::Folder => (format!("{path}/"), 0o040_755),
        file => (path.to_string(), if file.is_executable() { 0o100_755 } else { 0o100_644 }),
    };
    let size = content.exact_size()?;
    Ok(ZipMember { name, mode, modified: MODIFIED, crc: 0, size, compressed_size: 0, offset: 0 })
}

/// Takes the chunks of `members`, one member after another.
struct Writer<W> {
    out: W,
    members: Vec<ZipMember>,
    finished: usize,
    /// Of the member that is under way.
    crc: Option<crc32fast::Hasher>,
    offset: u64,
}

impl<W: Write + Seek> Writer<W> {
    fn take(&mut self, chunk: &Chunk) -> Result<()> {
        let member = &mut self.members[self.finished];
        let is_first = self.crc.is_none();
        let crc = self.crc.get_or_insert_default();
        crc.combine(&chunk.crc);
        let has_end = chunk.is_last && !member.name.ends_with('/');
        let end: &[u8] = if has_end { &DEFLATE_END } else { &[] };
        member.crc = crc.clone().finalize();
        member.compressed_size += (chunk.bytes.len() + end.len()) as u64;
        member.offset = self.offset;
        let header = member.local_header()?;
        if is_first {
            self.out.write_all(&header)?;
        }
        self.out.write_all(&chunk.bytes)?;
        self.out.write_all(end)?;
        if !chunk.is_last {
            return Ok(());
        }
        if !is_first {
            self.out.seek(SeekFrom::Start(member.offset))?;
            self.out.write_all(&header)?;
            self.out.seek(SeekFrom::End(0))?;
        }
        self.offset += header.len() as u64 + member.compressed_size;
        (self.finished, self.crc) = (self.finished + 1, None);
        Ok(())
    }
}
