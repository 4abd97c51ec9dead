//! Puts into a build's folder what asks a Python project's backend, and an editable project's files.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::pyproject::BuildSystem;
use crate::archive::Ignoring;
use crate::os::disk::write_file;

const SCRIPTS: [(&str, &str); 4] = [
    ("backend.py", include_str!("backend.py")),
    ("built_modules.py", include_str!("built_modules.py")),
    ("git_version.py", include_str!("git_version.py")),
    ("wheels.py", include_str!("wheels.py")),
];

/// A larger file is data or a checkpoint, which no editable build reads.
const MAX_EDITABLE_FILE_BYTES: u64 = 16 << 20;

/// `editable` is the folder that the wheel is to lead to, in place of holding the files.
pub(super) fn write_scripts(
    work: &Path,
    system: &BuildSystem,
    editable: Option<&Path>,
) -> Result<()> {
    let mut settings = serde_json::to_value(system)?;
    if let Some(folder) = editable {
        let folder = fs_err::canonicalize(folder)?;
        let text = folder.to_str().with_context(|| format!("{} is not UTF-8", folder.display()))?;
        ensure!(!text.contains(char::is_control), "Python's path cannot hold the folder {text:?}");
        settings["editable"] = text.into();
    }
    write_file(work.join("backend.json"), serde_json::to_vec(&settings)?)?;
    SCRIPTS.iter().try_for_each(|(name, text)| write_file(work.join(name), text))
}

/// An editable project's files go straight to the build, and never into the store.
pub(super) fn copy_editable(folder: &Path, to: &Path) -> Result<()> {
    for entry in Ignoring::AsGit.walk(folder).skip(1) {
        let entry = entry.with_context(|| format!("cannot read {}", folder.display()))?;
        let from = entry.path();
        let metadata = entry.metadata()?;
        let copy = to.join(from.strip_prefix(folder)?);
        if metadata.is_dir() {
            fs_err::create_dir(copy)?;
        } else if metadata.is_symlink() {
            fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, copy)?;
        } else if metadata.is_file() && metadata.len() <= MAX_EDITABLE_FILE_BYTES {
            fs_err::copy(from, &copy)?;
            fs_err::set_permissions(
                copy,
                PermissionsExt::from_mode(metadata.permissions().mode() | 0o600),
            )?;
        }
    }
    Ok(())
}
