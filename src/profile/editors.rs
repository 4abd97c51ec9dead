//! Gives a project the `.venv` that editors look for, as a link to its profile.

use std::path::Path;

use anyhow::Result;

use crate::manifest::{FILE_NAME, PYPROJECT};
use crate::names::name::ProfileName;
use crate::report;
use crate::store::Store;

/// Whatever else is called `.venv` stays as it is. The link follows the variant that was installed last.
pub(crate) fn link_for_editors(store: &Store, name: &ProfileName, manifest: &Path) -> Result<()> {
    let profile = store.profile_path(name);
    let is_the_folders_own = manifest.ends_with(FILE_NAME) || manifest.ends_with(PYPROJECT);
    if !is_the_folders_own || !profile.join("bin/python").exists() {
        return Ok(());
    }
    let link = manifest.with_file_name(".venv");
    match fs_err::read_link(&link) {
        Ok(old) if old != profile && old.parent() == profile.parent() => {
            fs_err::remove_file(&link)?
        }
        _ if link.symlink_metadata().is_ok() => return Ok(()),
        _ => {}
    }
    // A project may be installed from a folder that is someone else's.
    if fs_err::os::unix::fs::symlink(&profile, &link).is_ok() {
        report::say("Linked .venv to the profile, for editors");
    }
    Ok(())
}
