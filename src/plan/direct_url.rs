//! Says where a project is from that no index served, as PEP 610 has it.

use std::path::Path;

use serde_json::{Value, json};
use url::Url;
use uv_normalize::PackageName;

use crate::lock::Pin;
use crate::manifest::ManifestFile;
use crate::manifest::project::Location;

/// `folder` is what the manifest's paths are relative to.
pub(super) fn of(
    project: &PackageName,
    pin: &Pin,
    manifest: &ManifestFile,
    folder: &Path,
) -> Option<Value> {
    let of_path = |path: &str| {
        // Parsing takes out each `.` and `..`.
        let url = Url::parse(Url::from_file_path(folder.join(path)).ok()?.as_str()).ok()?;
        Some(url.as_str().trim_end_matches('/').to_owned())
    };
    let location = manifest.location_of(project)?;
    let mut record = match location {
        Location::Path(path) => json!({ "url": of_path(path)? }),
        Location::Git { url, .. } if !url.contains(':') => json!({ "url": of_path(url)? }),
        other => json!({ "url": other.address()? }),
    };
    match pin {
        Pin::File { sha256, .. } => {
            record["archive_info"] = json!({ "hashes": { "sha256": sha256 } })
        }
        Pin::Folder { .. } => {
            record["dir_info"] = json!({ "editable": manifest.is_editable(project) })
        }
        Pin::Commit { commit } => record["vcs_info"] = json!({ "vcs": "git", "commit_id": commit }),
    }
    if let Location::Git { rev: Some(rev), .. } = location {
        record["vcs_info"]["requested_revision"] = json!(rev);
    }
    if let Some(subdirectory) = manifest.settings_of(project).subdirectory {
        record["subdirectory"] = json!(subdirectory);
    }
    Some(record)
}
