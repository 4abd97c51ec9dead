//! One layer of an image: a whole `.tar.gz` whose bytes depend on its own files alone.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::Digest;
use tar::EntryType;

use crate::export::cache::REVISION;
use crate::export::cache::{ExportCache, Piece};
use crate::export::compress::{Codec, GZIP_HEADER, gzip_end};
use crate::export::files::Content;
use crate::export::tar::{TAR_END, header, write_members};
use crate::names::digest::{Blake3, Sha256};
use crate::names::relpath::{RelPath, folders_above};

pub type Layer = Piece<Digests>;

#[derive(Serialize, Deserialize)]
pub struct Digests {
    pub compressed: Sha256,
    pub plain: Sha256,
}

pub struct Contents {
    pub name: String,
    files: BTreeMap<RelPath, Content>,
    /// Empty folders that every user may write in.
    shared_folders: &'static [&'static str],
}

impl Contents {
    pub fn new(
        name: &str,
        mut files: BTreeMap<RelPath, Content>,
        shared_folders: &'static [&'static str],
    ) -> Result<Self> {
        // Run times differ in the modes that they give to folders that a layer only implies.
        let folders = folders_above(files.keys()).into_iter().map(RelPath::new);
        for folder in folders.collect::<Result<Vec<_>>>()? {
            files.entry(folder).or_insert(Content::Folder);
        }
        Ok(Self { name: name.into(), files, shared_folders })
    }

    pub fn size(&self) -> u64 {
        self.files.values().map(Content::size).sum()
    }

    pub fn find(&self, cache: &ExportCache) -> Result<Option<Layer>> {
        Ok(cache.find(self.key()?))
    }

    /// Tells `done` the size of each file that it has finished.
    pub fn pack(&self, cache: &ExportCache, done: &dyn Fn(u64)) -> Result<Layer> {
        cache.add(self.key()?, |out| {
            let mut gzip = Hashed::new(out);
            gzip.write_all(&GZIP_HEADER)?;
            let (plain, crc) = Codec::Deflate.compress(&mut gzip, |out| {
                let mut tar = Hashed::new(out);
                write_members(&Vec::from_iter(&self.files), &mut tar, done)?;
                for folder in self.shared_folders {
                    let mut header = header(EntryType::Directory, 0o1777, 0);
                    header.set_path(folder)?;
                    header.set_cksum();
                    tar.write_all(header.as_bytes())?;
                }
                tar.write_all(&TAR_END)?;
                Ok(tar.finish())
            })?;
            gzip.write_all(&gzip_end(crc))?;
            Ok(Digests { compressed: gzip.finish(), plain })
        })
    }

    fn key(&self) -> Result<Blake3> {
        let described: Vec<_> =
            self.files.iter().map(|(path, item)| (path, item.identity())).collect();
        Ok(Blake3::of(serde_json::to_vec(&(REVISION, "layer", described, self.shared_folders))?))
    }
}

/// Hashes what passes through it.
struct Hashed<W> {
    out: W,
    hasher: sha2::Sha256,
}

impl<W> Hashed<W> {
    fn new(out: W) -> Self {
        Self { out, hasher: sha2::Sha256::new() }
    }

    fn finish(self) -> Sha256 {
        <[u8; 32]>::from(self.hasher.finalize()).into()
    }
}

impl<W: Write> Write for Hashed<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let count = self.out.write(data)?;
        self.hasher.update(&data[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
