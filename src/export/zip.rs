//! Writes a zip, one package's members at a time.

use std::io::{Seek, SeekFrom, Write};

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::cache::Piece;
use super::compress::{Chunk, Codec, DEFLATE_END, WINDOW};
use super::files::{Bytes, Content, Files, some_of};
use super::write::{Container, Group};
use crate::formats::relpath::RelPath;
use crate::formats::zip_writer::{self, Member};
use crate::report;
use crate::store::MODIFIED;

pub struct Zip;

/// Java cannot unpack such a name under the C locale, and fails the whole job.
pub fn leave_out_non_ascii(files: &mut Files) {
    let paths: Vec<_> = files.extract_if(.., |path, _| !path.is_ascii()).map(|it| it.0).collect();
    if !paths.is_empty() {
        report::warn(format_args!(
            "leaving out names that are not ASCII, which only `--tar` keeps: {}",
            some_of(&paths)
        ));
    }
}

impl Container for Zip {
    /// Their offsets count from the start of the piece.
    type Index = Vec<Member>;

    fn name(&self) -> &'static str {
        "zip"
    }

    fn pack(
        &self,
        group: &Group,
        out: &mut (impl Write + Seek),
        done: &dyn Fn(u64),
    ) -> Result<Self::Index> {
        let (mut members, mut offset) = (Vec::new(), 0);
        for batch in batches(group) {
            // Small files are compressed side by side. A large one comes alone, and is split.
            let started = batch.par_iter().map(|(_, content)| {
                let data = content.read()?;
                let first = Codec::Deflate.compress(&data[..data.len().min(WINDOW)])?;
                Ok((data, first))
            });
            for ((path, content), (data, first)) in
                batch.iter().zip(started.collect::<Result<Vec<_>>>()?)
            {
                let mut member = describe(path, content, data.len(), offset)?;
                offset += write_member(&mut member, &data, first, out)
                    .with_context(|| format!("cannot compress {path}"))?;
                done(content.size());
                members.push(member);
            }
        }
        Ok(members)
    }

    fn join(&self, pieces: &[Piece<Self::Index>], out: &mut impl Write) -> Result<()> {
        let (mut members, mut start) = (Vec::new(), 0);
        for piece in pieces {
            let moved = |it: &Member| Member { offset: start + it.offset, ..it.clone() };
            members.extend(piece.index.iter().map(moved));
            out.write_all(piece.bytes())?;
            start += piece.bytes().len() as u64;
        }
        Ok(out.write_all(&zip_writer::directory(&members, start)?)?)
    }
}

/// Runs of files that fit a window together, and that are few enough to map at once.
fn batches<'a, 'b>(mut rest: &'a Group<'b>) -> impl Iterator<Item = &'a Group<'b>> {
    std::iter::from_fn(move || {
        let mut size = 0;
        let fitting = rest.iter().take(4096).take_while(|(_, content)| {
            size += content.size();
            size <= WINDOW as u64
        });
        let count = fitting.count().max(1);
        rest.split_off(..count)
    })
}

fn describe(path: &RelPath, content: &Content, size: usize, offset: u64) -> Result<Member> {
    let (name, mode) = match content {
        Content::Symlink(_) => bail!("a zip cannot hold the symlink {path}"),
        Content::Folder => (format!("{path}/"), 0o040_755),
        file => (path.to_string(), if file.is_executable() { 0o100_755 } else { 0o100_644 }),
    };
    let size = size as u64;
    Ok(Member { name, mode, modified: MODIFIED, crc: 0, size, compressed_size: 0, offset })
}

/// `first` is the first window of `data`, compressed. Returns the bytes that the member takes.
fn write_member(
    member: &mut Member,
    data: &Bytes,
    first: Vec<Chunk>,
    out: &mut (impl Write + Seek),
) -> Result<u64> {
    let end: &[u8] = if member.name.ends_with('/') { &[] } else { &DEFLATE_END };
    let mut crc = crc32fast::Hasher::new();
    member.compressed_size = end.len() as u64;
    let mut header_after = |chunks: &[Chunk]| {
        for chunk in chunks {
            crc.combine(&chunk.crc);
            member.compressed_size += chunk.bytes.len() as u64;
        }
        member.crc = crc.clone().finalize();
        member.local_header()
    };
    let mut header = header_after(&first)?;
    out.write_all(&header)?;
    first.iter().try_for_each(|chunk| out.write_all(&chunk.bytes))?;
    for window in data.chunks(WINDOW).skip(1) {
        let chunks = Codec::Deflate.compress(window)?;
        chunks.iter().try_for_each(|chunk| out.write_all(&chunk.bytes))?;
        header = header_after(&chunks)?;
    }
    out.write_all(end)?;
    if data.len() > WINDOW {
        out.seek(SeekFrom::Start(member.offset))?;
        out.write_all(&header)?;
        out.seek(SeekFrom::End(0))?;
    }
    Ok(header.len() as u64 + member.compressed_size)
}
