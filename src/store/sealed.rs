//! One file of an object: hashed as it is written, then given canonical metadata.

use std::fs::{FileTimes, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};

use crate::names::relpath::RelPath;
use crate::os::disk;
use crate::store::listing::File;

/// Every file's mtime: 2 January 1980, which a zip can hold in any time zone.
pub const MODIFIED: u32 = 315_619_200;

const BUFFER_SIZE: usize = 64 << 10;

/// Makes the file at `place` from what `write` gives.
pub fn create(
    place: &Path,
    executable: bool,
    write: impl FnOnce(&mut BufWriter<Hashing>) -> Result<()>,
) -> Result<File> {
    let file = fs_err::File::create_new(place)?;
    let mut out = BufWriter::with_capacity(BUFFER_SIZE, Hashing(file, blake3::Hasher::new()));
    write(&mut out)?;
    let Hashing(file, hasher) = out.into_inner().map_err(io::IntoInnerError::into_error)?;
    seal(&file, executable)?;
    disk::close(file)?;
    Ok(describe(&hasher, executable))
}

/// Hashes what it writes.
pub struct Hashing(fs_err::File, blake3::Hasher);

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes)?;
        let stretch = self.1.count() / disk::WRITE_BEHIND;
        if self.1.update(&bytes[..written]).count() / disk::WRITE_BEHIND > stretch {
            disk::start_writing_out(self.0.file());
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Gives the sealed file at `source` another name: by a hard link, else a reflink, else a copy.
pub fn share(source: &Path, place: &Path, executable: bool) -> Result<()> {
    fs_err::hard_link(source, place).or_else(|_| {
        copy(source, place, executable).with_context(|| format!("cannot copy {}", source.display()))
    })
}

/// Gives a borrowed file another name without copying it. Linux usually forbids a hard link to the
/// file of another user, and then a symlink stands in.
pub(super) fn refer_to(source: &Path, place: &Path) -> Result<()> {
    if fs_err::hard_link(source, place).is_err() {
        // A symlink would hide that the file is gone.
        fs_err::metadata(source)?;
        fs_err::os::unix::fs::symlink(source, place)?;
    }
    Ok(())
}

/// Programs and Python modules look for the rest of their prefix from their real paths. A small
/// file takes no more space than a symlink.
pub(super) fn works_through_symlink(path: &RelPath, file: &File) -> bool {
    const DISK_BLOCK: u64 = 4096;
    let is_program = file.executable && !path.file_name().contains(".so");
    !is_program && !path.ends_with(".py") && file.size > DISK_BLOCK
}

pub fn describe(hasher: &blake3::Hasher, executable: bool) -> File {
    File { blake3: hasher.finalize().into(), size: hasher.count(), executable, placeholder: None }
}

pub fn mode(executable: bool) -> u32 {
    if executable { 0o555 } else { 0o444 }
}

fn copy(source: &Path, place: &Path, executable: bool) -> Result<()> {
    if reflink_copy::reflink(source, place).is_ok() {
        return seal(&fs_err::File::open(place)?, executable);
    }
    let mut out = fs_err::File::create_new(place)?;
    io::copy(fs_err::File::open(source)?.file_mut(), out.file_mut())?;
    seal(&out, executable)?;
    disk::close(out)
}

/// Gives a file or a folder its canonical mode and time.
pub fn seal(file: &fs_err::File, executable: bool) -> Result<()> {
    file.set_permissions(Permissions::from_mode(mode(executable)))?;
    // Some FUSE file systems ignore one time without the other.
    let times = FileTimes::new()
        .set_accessed(SystemTime::now())
        .set_modified(UNIX_EPOCH + Duration::from_secs(MODIFIED.into()));
    file.file()
        .set_times(times)
        .with_context(|| format!("cannot set the time of {}", file.path().display()))
}
