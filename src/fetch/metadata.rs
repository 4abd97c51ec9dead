//! The limit on what is read into memory from a package or an index.

use std::io::Read;

use anyhow::{Result, ensure};

/// This is far above any real package's metadata.
pub(super) const MAX_METADATA_BYTES: u64 = 256 << 20;

/// Reads into memory, within a limit that stops a decompression bomb.
pub(super) fn read_metadata(reader: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = reader.take(MAX_METADATA_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        size as u64 <= MAX_METADATA_BYTES,
        "it is larger than {} MiB",
        MAX_METADATA_BYTES >> 20
    );
    Ok(bytes)
}
