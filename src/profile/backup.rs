//! What defines a generation, for when its own files are gone.

use std::path::PathBuf;

use anyhow::{Error, Result, anyhow};

use super::blueprint::Blueprint;
use super::installed::Profile;
use super::record::Origins;
use crate::catalog;
use crate::error::Hint;
use crate::names::name::ProfileName;
use crate::names::object_name::ObjectName;
use crate::os::disk::is_absent;
use crate::store::Store;

/// Stands between a project's name and a variant's, in the name of that variant's profile.
pub(super) const VARIANT_MARK: char = '+';

impl Blueprint {
    /// From the backup of the generation `object`, or with none, of the one that was used last.
    pub(super) fn of_backup(
        store: &Store,
        name: &ProfileName,
        object: Option<&ObjectName>,
    ) -> Option<Self> {
        let origins: Origins = serde_json::from_slice(&store.backup(name, object)?).ok()?;
        let path = origins.manifest_path.clone();
        Some(Self { path, ..Self::of_origins(origins).ok()? })
    }

    /// From the files of the project whose profile `name` is, if it is one's.
    pub(super) fn of_project_behind(store: &Store, name: &ProfileName) -> Option<Result<Self>> {
        let path: PathBuf = store.project_of(name).filter(|path| !is_absent(path))?;
        let variant = name.split_once(VARIANT_MARK).and_then(|(_, variant)| variant.parse().ok());
        Some(Self::from_file(&path).and_then(|blueprint| blueprint.for_variant(variant)))
    }

    /// For a profile whose current generation cannot be read, or has lost its symlink.
    pub(super) fn recovered(store: &Store, name: &ProfileName) -> Result<Self> {
        let object = store.current_generation(name)?.map(|generation| generation.object);
        let of_backup =
            || Some(Ok(Self { path: None, ..Self::of_backup(store, name, object.as_ref())? }));
        Self::of_project_behind(store, name)
            .or_else(of_backup)
            .unwrap_or_else(|| Err(lost(store, name)))
    }
}

/// The error for a current generation that has lost both its own files and their backup.
pub(super) fn lost(store: &Store, name: &ProfileName) -> Error {
    let generations = store.generations(name).unwrap_or_default().into_iter().rev();
    let mut readable =
        generations.filter_map(|generation| Profile::at(store, name, generation).ok());
    let hint = match readable.find(|profile| Blueprint::of_generation(profile).is_ok()) {
        Some(Profile { generation, .. }) => {
            format!(
                "`mlpkg rollback -p {name} {}` goes to a generation that has its own",
                generation.number
            )
        }
        None if catalog::profile(name).is_ok() => {
            format!("`mlpkg install profile:{name}` installs it afresh, without what you had added")
        }
        None => format!("run `mlpkg remove profile:{name}`, and install its packages again"),
    };
    anyhow!("the manifest and the lock of `{name}` are lost, so nothing says which packages it had")
        .hint(hint)
}
