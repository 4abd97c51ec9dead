//! Keeps what was compressed before. The least recently used goes once the cache is over its bound.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::os::disk::{WRITE_BEHIND, if_present, start_writing_out, temporary_beside, touch};
use crate::store::Store;

/// Goes up whenever the same objects would give another archive, as with a new compressor.
pub(super) const REVISION: u32 = 5;

const BOUND_VARIABLE: &str = "MLPKG_EXPORT_CACHE_MB";
const DEFAULT_BOUND_MB: u64 = 5000;
const NEEDS_WRITING: &str =
    "an export keeps its pieces in the store; set MLPKG_HOME to one that you can write to";

pub struct ExportCache {
    folder: PathBuf,
    bound: u64,
}

/// A run of compressed bytes, with what an archive must know to splice it in. Its file holds the
/// bytes, the index as JSON, the bytes' length, and a hash of all that.
pub struct Piece<T> {
    file: File,
    pub size: u64,
    pub index: T,
}

impl ExportCache {
    pub fn open(store: &Store) -> Result<Self> {
        let cache = Self::as_it_is(store)?;
        fs_err::create_dir_all(&cache.folder).hint(NEEDS_WRITING)?;
        Ok(cache)
    }

    /// Makes nothing, so it can be trimmed on a full disk.
    pub fn as_it_is(store: &Store) -> Result<Self> {
        let megabytes = match std::env::var(BOUND_VARIABLE).ok().filter(|text| !text.is_empty()) {
            Some(text) => (text.parse()).with_context(|| {
                format!("{BOUND_VARIABLE} is `{text}`, not a number of megabytes")
            })?,
            None => DEFAULT_BOUND_MB,
        };
        let folder = store.export_cache();
        Ok(Self { folder, bound: u64::saturating_mul(megabytes, 1_000_000) })
    }

    /// Where `name` is kept. If it is there, it now counts as just used.
    pub fn path(&self, name: &str) -> PathBuf {
        let path = self.folder.join(name);
        touch(&path);
        path
    }

    pub fn has(&self, key: Blake3) -> bool {
        self.folder.join(key.short()).exists()
    }

    /// `None` if it is absent or damaged.
    pub fn find<T: DeserializeOwned>(&self, key: Blake3) -> Option<Piece<T>> {
        Piece::read(&self.path(&key.short()))
    }

    /// Keeps what `write` writes and returns. It is not synced, as its hash gives damage away.
    pub fn add<T: Serialize + DeserializeOwned>(
        &self,
        key: Blake3,
        write: impl FnOnce(&mut BufWriter<&File>) -> Result<T>,
    ) -> Result<Piece<T>> {
        let path = self.folder.join(key.short());
        let temporary = temporary_beside(&path).hint(NEEDS_WRITING)?;
        let mut out = BufWriter::with_capacity(1 << 20, temporary.as_file());
        let index = write(&mut out)?;
        let size = out.stream_position()?;
        serde_json::to_writer(&mut out, &index)?;
        out.write_all(&size.to_le_bytes())?;
        out.flush()?;
        let hash = hash_start(temporary.as_file(), u64::MAX)?;
        out.write_all(hash.as_bytes())?;
        out.into_inner().map_err(io::IntoInnerError::into_error)?;
        Ok(Piece { file: temporary.persist(path)?, size, index })
    }

    /// Brings the cache within its bound, but keeps `spared`. Returns the bytes that it freed.
    pub fn trim(&self, spared: Option<&Path>) -> Result<u64> {
        let mut files = Vec::new();
        for entry in if_present(fs_err::read_dir(&self.folder))?.into_iter().flatten() {
            let entry = entry?;
            if let Some(metadata) = if_present(entry.metadata())? {
                files.push((Reverse(metadata.modified()?), entry.path(), metadata.len()));
            }
        }
        files.sort();
        let mut total = 0;
        let mut freed = 0;
        for (Reverse(modified), path, size) in files {
            total += size;
            let is_being_written = path.extension().is_some_and(|extension| extension == "part")
                && modified.elapsed().unwrap_or_default().as_secs() < 60 * 60;
            if total > self.bound && !is_being_written && Some(&*path) != spared {
                if_present(fs_err::remove_file(path))?;
                freed += size;
            }
        }
        Ok(freed)
    }
}

impl<T: DeserializeOwned> Piece<T> {
    fn read(path: &Path) -> Option<Self> {
        let file = fs_err::File::open(path).ok()?.into_file();
        let index_end = file.metadata().ok()?.len().checked_sub(8 + 32)?;
        let mut size = [0; 8];
        let mut hash = [0; 32];
        file.read_exact_at(&mut size, index_end).ok()?;
        file.read_exact_at(&mut hash, index_end + 8).ok()?;
        hash_start(&file, index_end + 8).ok().filter(|found| *found == hash)?;
        let size = u64::from_le_bytes(size);
        let mut index = vec![0; index_end.checked_sub(size)?.try_into().ok()?];
        file.read_exact_at(&mut index, size).ok()?;
        Some(Self { file, size, index: serde_json::from_slice(&index).ok()? })
    }

    pub fn reader(&self) -> io::Result<io::Take<&File>> {
        (&self.file).rewind()?;
        Ok((&self.file).take(self.size))
    }

    /// The kernel does the copying.
    pub fn copy_to(&self, mut out: &File) -> io::Result<()> {
        let mut rest = self.reader()?;
        while io::copy(&mut rest.by_ref().take(WRITE_BEHIND), &mut out)? > 0 {
            start_writing_out(out);
        }
        Ok(())
    }
}

fn hash_start(mut file: &File, length: u64) -> io::Result<blake3::Hash> {
    file.rewind()?;
    Ok(blake3::Hasher::new().update_reader(file.take(length))?.finalize())
}
