//! Reads a folder as the same stream of entries that an archive gives.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::ignoring::Ignoring;
use crate::archive::{ArchiveEntry, Visit};
use crate::names::digest::Blake3;
use crate::names::relpath::RelPath;

#[derive(Clone, Copy, PartialEq)]
pub enum Select {
    Everything,
    /// Leaves out what `.gitignore` names, and other litter.
    Sources,
}

/// Visits the entries in sorted order.
pub fn read(root: &Path, select: Select, visit: &mut Visit) -> Result<()> {
    let ignoring = if select == Select::Sources { Ignoring::OwnFiles } else { Ignoring::Nothing };
    read_ignoring(root, ignoring, visit)
}

pub(crate) fn read_ignoring(root: &Path, ignoring: Ignoring, visit: &mut Visit) -> Result<()> {
    for found in ignoring.walk(root) {
        let found = found.with_context(|| format!("cannot read {}", root.display()))?;
        if found.depth() == 0 {
            continue;
        }
        let text = |path: &Path| {
            path.to_str()
                .map(String::from)
                .with_context(|| format!("{} is not UTF-8", path.display()))
        };
        let place = found.path();
        let metadata = fs_err::symlink_metadata(found.path())?;
        let path = RelPath::new(text(place.strip_prefix(root)?)?)?;
        if metadata.is_dir() {
            visit(path, ArchiveEntry::Folder)?;
        } else if metadata.is_symlink() {
            visit(path, ArchiveEntry::Symlink { target: text(&fs_err::read_link(place)?)? })?;
        } else if metadata.is_file() {
            let executable = metadata.permissions().mode() & 0o100 != 0;
            visit(
                path,
                ArchiveEntry::File {
                    executable,
                    modified: None,
                    data: &mut fs_err::File::open(place)?,
                },
            )?;
        } else {
            bail!("{} is a device, a socket or a pipe", place.display());
        }
    }
    Ok(())
}

/// Returns a hash that changes when a file among the sources in `root` does.
pub fn hash_sources(root: &Path) -> Result<Blake3> {
    hash_ignoring(root, Ignoring::OwnFiles)
}

/// The rule under which `root` has this hash, if it has it under any that a lock may mean.
pub(crate) fn rule_giving(root: &Path, hash: Blake3) -> Result<Option<Ignoring>> {
    for ignoring in Ignoring::OF_LOCKS {
        if hash_ignoring(root, ignoring)? == hash {
            return Ok(Some(ignoring));
        }
    }
    Ok(None)
}

pub(crate) fn hash_ignoring(root: &Path, ignoring: Ignoring) -> Result<Blake3> {
    let mut whole = blake3::Hasher::new();
    read_ignoring(root, ignoring, &mut |path, entry| {
        let description = match entry {
            ArchiveEntry::File { executable, data, .. } => {
                format!(
                    "file {executable} {}",
                    blake3::Hasher::new().update_reader(data)?.finalize()
                )
            }
            ArchiveEntry::Symlink { target } => format!("symlink {target}"),
            ArchiveEntry::Folder | ArchiveEntry::HardLink { .. } => return Ok(()),
        };
        whole.update(format!("{path}\0{description}\0").as_bytes());
        Ok(())
    })?;
    Ok(whole.finalize().into())
}
