//! What a project's profile is called: in the store, and for people.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::Result;

use super::backup::VARIANT_MARK;
use super::installed::Profile;
use crate::manifest::{FILE_NAME, PYPROJECT};
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;

/// Keyed by the manifest's path, and readable by its folder's or its own name.
pub(super) fn project_name(manifest: &Path) -> Result<ProfileName> {
    let hash = Blake3::of(manifest.as_os_str().as_bytes()).short();
    format!("{}-{}", label(manifest), &hash[..8]).parse()
}

fn label(manifest: &Path) -> String {
    let has_usual_name = manifest.ends_with(FILE_NAME) || manifest.ends_with(PYPROJECT);
    let named_after = manifest.parent().filter(|_| has_usual_name).unwrap_or(manifest);
    let stem = named_after.file_stem().unwrap_or_default().to_string_lossy();
    let safe = stem.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c));
    match safe.take(40).collect::<String>().trim_start_matches('-') {
        "" => "project".into(),
        label => label.into(),
    }
}

/// `name` with no hash in it. For a project, that is the `written` name in its `manifest` or else
/// its folder's, and then the variant. It holds nothing that a shell would expand in a prompt.
pub(super) fn short_name(
    name: &ProfileName,
    manifest: Option<&Path>,
    written: Option<&str>,
) -> String {
    let of_project = manifest.and_then(|path| {
        let rest = name.strip_prefix(&*project_name(path).ok()?)?;
        let variant =
            Some(rest).filter(|rest| rest.is_empty() || rest.starts_with(VARIANT_MARK))?;
        let safe = written.and_then(|written| written.parse::<ProfileName>().ok());
        Some(safe.map_or_else(|| label(path), |safe| safe.to_string()) + variant)
    });
    of_project.unwrap_or_else(|| name.to_string())
}

impl Profile {
    pub(crate) fn short_name(&self) -> String {
        let written = self.manifest().ok().and_then(|manifest| manifest.name);
        short_name(&self.name, self.record.manifest_path.as_deref(), written.as_deref())
    }
}
