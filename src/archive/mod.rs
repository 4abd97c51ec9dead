//! Every archive format becomes one stream of entries, so that safety is checked in one place.
//!
//! Names and sizes are checked here. What depends on earlier entries, such as a repeated name or a
//! path through a symlink, is left to the visitor.

mod budget;
mod bzip2;
mod compression;
mod conda;
mod deb;
mod entry;
pub(crate) mod folder;
mod gate;
mod ignoring;
mod lookahead;
mod makeself;
mod numbers;
mod rpm;
pub(crate) mod squashfs;
mod tar;
mod zip;
mod zip_stream;
pub(crate) mod zip_writer;

use std::collections::HashSet;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail};

pub use self::compression::decode as decompress;
pub use self::entry::{ArchiveEntry, Visit};
use self::gate::Gate;
pub(crate) use self::ignoring::{Ignoring, LOCK_HEADING};
use self::lookahead::Lookahead;
pub use self::zip_stream::may_stream as may_stream_zip;
use crate::names::relpath::RelPath;

/// Reads a `.conda` or `.tar.bz2` package, `info/` included, and then the rest of `input`.
pub fn read_conda_package(
    file_name: &str,
    input: &mut (dyn Read + Send),
    visit: &mut Visit,
) -> Result<()> {
    let mut gate = Gate::new(visit);
    if file_name.ends_with(".conda") {
        conda::read(gate.budget.stream(&mut *input), &mut gate)?;
    } else if file_name.ends_with(".tar.bz2") {
        tar::read(bzip2::Decoder::new(gate.budget.stream(&mut *input)), &mut gate)?;
    } else {
        bail!("`{file_name}` is neither a .conda nor a .tar.bz2 package");
    }
    std::io::copy(input, &mut std::io::sink())?;
    Ok(())
}

/// Reads a tar that is plain or compressed with gzip, xz, bzip2 or zstd.
pub fn read_tar(input: &mut (dyn Read + Send), visit: &mut Visit) -> Result<()> {
    let mut gate = Gate::new(visit);
    tar::read(compression::decode(gate.budget.stream(input))?, &mut gate)
}

/// Reads a wheel or any other zip.
pub fn read_zip(mut file: impl Read + Seek, visit: &mut Visit) -> Result<()> {
    let mut gate = Gate::new(visit);
    gate.budget.set_file_size(file.seek(SeekFrom::End(0))?);
    zip::read(BufReader::new(file), &mut gate)
}

/// Reads a zip of `size` bytes as it arrives. No file is executable when it is visited; those that
/// should be are returned. `None` means that the visits count for nothing, and it takes [`read_zip`].
pub fn stream_zip(
    input: impl Read,
    size: u64,
    visit: &mut Visit,
) -> Result<Option<HashSet<RelPath>>> {
    let mut gate = Gate::new(visit);
    gate.budget.set_file_size(size);
    zip_stream::read(Lookahead::new(input), size, &mut gate)
}

/// Reads a tar, zip, `.deb`, `.rpm` or makeself archive, recognised by its content. Runs nothing.
/// Returns `false`, having visited nothing, if the file is none of these.
pub fn read_source(path: &Path, visit: &mut Visit) -> Result<bool> {
    read_any(fs_err::File::open(path)?, &mut Gate::new(visit))
        .with_context(|| format!("cannot unpack {}", path.display()))
}

fn read_any(mut file: impl Read + Seek, gate: &mut Gate) -> Result<bool> {
    gate.budget.set_file_size(file.seek(SeekFrom::End(0))?);
    file.rewind()?;
    let mut input = Lookahead::new(file);
    let start = input.peek(tar::HEADER_SIZE)?;
    if start.starts_with(zip::MEMBER_MAGIC) {
        zip::read(BufReader::new(input.into_inner()), gate)?;
    } else if start.starts_with(deb::MAGIC) {
        deb::read(input, gate)?;
    } else if start.starts_with(rpm::MAGIC) {
        rpm::read(input, gate)?;
    } else if let Some(layout) = makeself::Layout::of(&mut input)? {
        layout.read(input, gate)?;
    } else {
        let mut content = Lookahead::new(compression::decode(input)?);
        if !tar::starts_with_header(content.peek(tar::HEADER_SIZE)?) {
            return Ok(false);
        }
        tar::read(content, gate)?;
    }
    Ok(true)
}

#[cfg(test)]
mod tests;
