//! Files that appear whole or not at all, such as manifests and exports.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use tempfile::{NamedTempFile, TempPath};

use super::durable::sync_folder;
use super::files::{if_present, parsed_names};
use super::process;
use super::temporary::{self, Evidence};

/// Readers see the old contents or the new, even after a power cut. A symlink stays one.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    let write = || -> Result<()> {
        let real = if_present(fs_err::canonicalize(path))?;
        let path = real.map_or_else(|| std::path::absolute(path), Ok)?;
        let mut file = temporary_beside(&path)?;
        if let Some(old) = if_present(fs_err::metadata(&path))? {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(contents)?;
        persist(file, &path)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// A file that is removed unless it is renamed, with the modes that the umask allows. If this
/// process is killed, the next one that writes in the folder removes it.
pub fn temporary_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().context("it is not a file")?;
    // Another user's folder may take files and yet be closed to reading.
    let _ = temporary::sweep(folder, Evidence::USUAL);
    pending_in(folder)
}

/// Makes [`temporary_beside`]'s file with no sweep, for a caller that sweeps once for many files.
pub(crate) fn pending_in(folder: &Path) -> Result<NamedTempFile> {
    let path = temporary::path_in(folder)?;
    // Without O_CLOEXEC it stays open across the `exec` that handles a signal, from its first moment.
    // That is how `abandon_files` finds it.
    let flags = OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL;
    let opened = open(&path, flags, Mode::from_bits_truncate(0o666)).map_err(io::Error::from);
    let file = opened.with_context(|| format!("cannot write in {}", folder.display()))?;
    Ok(NamedTempFile::from_parts(file.into(), TempPath::try_from_path(path)?))
}

/// Makes `file` the one at `path`, durably.
pub fn persist(file: NamedTempFile, path: &Path) -> Result<()> {
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failure| failure.error)?;
    sync_folder(path.parent().context("it is not a file")?)
}

/// Removes the files that this process had under way before it replaced itself to handle a signal.
pub fn abandon_files() -> Result<()> {
    let own = process::own_id()?;
    for descriptor in parsed_names::<u32>("/proc/self/fd".as_ref())? {
        let path = fs_err::read_link(format!("/proc/self/fd/{descriptor}")).unwrap_or_default();
        if temporary::writer_of(&path) == Some(&own) {
            fs_err::remove_file(path)?;
        }
    }
    Ok(())
}
