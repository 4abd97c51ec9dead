//! Files that appear whole or not at all, such as manifests and exports.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use tempfile::NamedTempFile;

use super::{if_present, parsed_names, process, sync_folder};

const PREFIX: &str = ".mlpkg-";
const SUFFIX: &str = ".part";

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
    remove_orphans(folder);
    let file = tempfile::Builder::new()
        .prefix(&format!("{PREFIX}{}-", process::own_id()?))
        .suffix(SUFFIX)
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    // It stays open across the `exec` that handles a signal, which is how `abandon_files` finds it.
    fcntl(file.as_file(), FcntlArg::F_SETFD(FdFlag::empty()))?;
    Ok(file)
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
        if writer_of(&path) == Some(&own) {
            fs_err::remove_file(path)?;
        }
    }
    Ok(())
}

/// Others' folders may be closed to reading, and others' files to removal, so nothing here must work.
fn remove_orphans(folder: &Path) {
    for name in parsed_names::<PathBuf>(folder).unwrap_or_default() {
        let path = folder.join(name);
        if writer_of(&path).is_some_and(|writer| process::has_ended(writer, &path)) {
            let _ = fs_err::remove_file(path);
        }
    }
}

fn writer_of(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_prefix(PREFIX)?.strip_suffix(SUFFIX)?;
    Some(name.split_once('-')?.0).filter(|id| id.split('.').count() == 3)
}
