//! Reads a folder as the same stream of entries that an archive gives.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::archive::{Entry, Visit};
use crate::names::digest::Blake3;
use crate::names::relpath::RelPath;

/// What tools leave in a project, and what mlpkg itself writes there.
const LITTER: [&str; 7] =
    [".git", ".tox", ".venv", "__pycache__", "mlpkg.lock", "mlpkg.toml", ".mypy_cache"];

#[derive(Clone, Copy, PartialEq)]
pub enum Select {
    Everything,
    /// Leaves out what `.gitignore` names, and other litter.
    Sources,
}

/// Visits the entries in sorted order.
pub fn read(root: &Path, select: Select, visit: &mut Visit) -> Result<()> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    if select == Select::Sources {
        walk.git_ignore(true).require_git(false).filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(LITTER.contains(&&*name) || name.ends_with(".egg-info"))
        });
    }
    for found in walk.build() {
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
            visit(path, Entry::Folder)?;
        } else if metadata.is_symlink() {
            visit(path, Entry::Symlink { target: text(&fs_err::read_link(place)?)? })?;
        } else if metadata.is_file() {
            let executable = metadata.permissions().mode() & 0o100 != 0;
            visit(
                path,
                Entry::File { executable, modified: None, data: &mut fs_err::File::open(place)? },
            )?;
        } else {
            bail!("{} is a device, a socket or a pipe", place.display());
        }
    }
    Ok(())
}

/// Returns a hash that changes when a file among the sources in `root` does.
pub fn hash_sources(root: &Path) -> Result<Blake3> {
    let mut whole = blake3::Hasher::new();
    read(root, Select::Sources, &mut |path, entry| {
        let description = match entry {
            Entry::File { executable, data, .. } => {
                format!(
                    "file {executable} {}",
                    blake3::Hasher::new().update_reader(data)?.finalize()
                )
            }
            Entry::Symlink { target } => format!("symlink {target}"),
            Entry::Folder | Entry::HardLink { .. } => return Ok(()),
        };
        whole.update(format!("{path}\0{description}\0").as_bytes());
        Ok(())
    })?;
    Ok(whole.finalize().into())
}
