//! Makes the small program that takes another's place, and starts it with a private glibc where
//! the host's is too old. `launcher/main.rs` is its source.

use anyhow::{Context, Result, ensure};

use crate::names::platform::MajorMinor;
use crate::names::relpath::RelPath;

const TEMPLATE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/launcher"));
const SETTINGS_MARK: &[u8] = b"mlpkg-settings";
const SETTINGS_SIZE: usize = 1024;

/// Where a prefix keeps its private glibc.
pub(crate) const GLIBC_FOLDER: &str = ".mlpkg/glibc";
/// A prefix that has this file has launchers.
pub(crate) const LOADER: &str = ".mlpkg/glibc/ld-linux-x86-64.so.2";
/// It is the newest that runs on every processor since 2009, and its loader takes `--argv0`.
pub(crate) const PRIVATE_GLIBC: MajorMinor = MajorMinor(2, 34);

/// Where the program at `path` goes. It stays in its folder, from which it finds its libraries.
pub(crate) fn real_place(path: &RelPath) -> Result<RelPath> {
    RelPath::new(format!("./{}/.{}-real", path.folder(), path.file_name()))
}

/// The launcher that stands at `path`.
pub(crate) fn launcher_at(path: &RelPath) -> Result<Vec<u8>> {
    let start = memchr::memmem::find(TEMPLATE, SETTINGS_MARK);
    let start = start.context("only an mlpkg that was built for x86-64 can add a private glibc")?;
    let program = real_place(path)?;
    let settings =
        format!("{}\0{}\0{}\0", program.file_name(), path.route_to(GLIBC_FOLDER), PRIVATE_GLIBC.1);
    ensure!(settings.len() <= SETTINGS_SIZE, "the path {path} is too long for a launcher");
    let mut launcher = TEMPLATE.to_vec();
    launcher[start..][..settings.len()].copy_from_slice(settings.as_bytes());
    Ok(launcher)
}
