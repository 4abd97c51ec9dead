//! Decides which profile a command is about.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::blueprint::Blueprint;
use super::installed::{ACTIVE_VARIABLE, Profile};
use crate::catalog;
use crate::error::Hint;
use crate::manifest;
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
use crate::os::disk::is_absent;
use crate::report;
use crate::store::Store;

/// What the user said.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Choice {
    /// A profile, by its own name or by that in its project's manifest
    #[arg(short, long, value_name = "NAME")]
    pub profile: Option<ProfileName>,
    /// A manifest [default: the mlpkg.toml in or above this folder]
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Read,
    Change,
}

pub struct Selection {
    pub name: ProfileName,
    /// Set if the profile was chosen by its manifest.
    pub manifest: Option<PathBuf>,
}

impl Choice {
    pub fn select(&self, store: &Store, purpose: Purpose) -> Result<Selection> {
        let manifest = match (&self.file, &self.profile) {
            (Some(file), _) if file.is_dir() => Some(file.join(manifest::FILE_NAME)),
            (Some(file), _) => Some(file.clone()),
            (None, Some(_)) => None,
            (None, None) => {
                std::env::current_dir().ok().and_then(|folder| nearest_manifest(&folder))
            }
        };
        let manifest = manifest.map(|path| real_location(&path)).transpose()?;
        let active = || std::env::var(ACTIVE_VARIABLE).ok().filter(|name| !name.is_empty());
        let name = match (&self.profile, &manifest, active()) {
            (Some(name), None, _) => profile_called(store, name)?,
            (Some(name), ..) => name.clone(),
            (None, Some(path), _) => project_name(path)?,
            (None, None, Some(name)) => {
                name.parse().with_context(|| format!("{ACTIVE_VARIABLE} is wrong"))?
            }
            (None, None, None) => {
                let last = store.last_installed().filter(|_| purpose == Purpose::Read);
                let name = last.map_or_else(|| "default".parse(), Ok)?;
                report::say(format_args!("Using the profile `{name}`"));
                name
            }
        };
        Ok(Selection { name, manifest })
    }

    /// The current generation, for a command that only reads.
    pub fn installed(&self, store: &Store) -> Result<Profile> {
        let Selection { name, manifest } = self.select(store, Purpose::Read)?;
        let Some(path) = manifest else { return Profile::current(store, &name) };
        let install = match &self.file {
            Some(file) => format!("run `mlpkg install -f {}`", file.display()),
            None => "run `mlpkg install`".into(),
        };
        let absent = || format!("{} is not installed", path.display());
        let profile = Profile::find(store, &name)?.with_context(absent).hint(&install)?;
        if let Some(file) = profile.changed_file(&path) {
            report::warn(format_args!(
                "{} differs from what is installed; {install}",
                file.display()
            ));
        }
        Ok(profile)
    }
}

impl Selection {
    /// A profile that is not there yet starts as the catalog's of that name, or else empty.
    pub(crate) fn blueprint_or_new(&self, store: &Store) -> Result<Blueprint> {
        if self.manifest.is_some() || store.current_generation(&self.name)?.is_some() {
            self.blueprint(store)
        } else if catalog::profile(&self.name).is_ok() {
            Blueprint::from_catalog(&self.name)
        } else {
            report::say(format_args!("Starting a new profile `{}`", self.name));
            Blueprint::blank(&self.name)
        }
    }

    /// For a command that needs only a lock, which the catalog's profiles have before any install.
    pub(crate) fn blueprint_or_shipped(&self, store: &Store) -> Result<Blueprint> {
        match catalog::profile(&self.name) {
            Ok(_) => self.blueprint_or_new(store),
            Err(_) => self.blueprint(store),
        }
    }

    /// From the manifest that was chosen, else from the profile's own, else from its generation.
    pub(crate) fn blueprint(&self, store: &Store) -> Result<Blueprint> {
        if let Some(path) = &self.manifest {
            return Blueprint::from_file(path);
        }
        let profile = Profile::current(store, &self.name)?;
        match &profile.record.manifest_path {
            Some(path) if !is_absent(path) => Blueprint::from_file(path),
            _ => Blueprint::of_generation(&profile),
        }
    }
}

/// `name` itself, unless it is no profile's and is an installed project's.
fn profile_called(store: &Store, name: &ProfileName) -> Result<ProfileName> {
    if store.current_generation(name)?.is_some() {
        return Ok(name.clone());
    }
    // Damage to another profile must not get in this one's way.
    let profiles =
        store.profiles()?.into_iter().filter_map(|other| Profile::find(store, &other).ok()?);
    let projects: Vec<_> = profiles
        .filter(|profile| {
            profile.manifest().is_ok_and(|manifest| manifest.name.as_deref() == Some(name))
        })
        .filter_map(|profile| Some((profile.name, profile.record.manifest_path?)))
        .collect();
    match &projects[..] {
        [] => Ok(name.clone()),
        [(only, _)] => Ok(only.clone()),
        several => {
            let list = several.iter().map(|(name, path)| format!("\n{name}: {}", path.display()));
            Err(anyhow!("several projects are called `{name}`{}", list.collect::<String>())
                .hint("give `-p` one of those names, or `-f` its manifest"))
        }
    }
}

pub fn nearest_manifest(folder: &Path) -> Option<PathBuf> {
    folder
        .ancestors()
        .map(|folder| folder.join(manifest::FILE_NAME))
        .find(|path| !is_absent(path) && !path.is_dir())
}

/// With its folder resolved. A manifest that is a symlink still has its lock beside the symlink.
fn real_location(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path).context("cannot find the manifest")?;
    let (folder, name) =
        path.parent().zip(path.file_name()).context("the manifest is not a file")?;
    Ok(fs_err::canonicalize(folder)?.join(name))
}

/// Keyed by the manifest's path, and readable by its folder's or its own name.
fn project_name(manifest: &Path) -> Result<ProfileName> {
    let named_after =
        if manifest.ends_with(manifest::FILE_NAME) { manifest.parent() } else { None };
    let label = named_after.unwrap_or(manifest).file_stem().unwrap_or_default().to_string_lossy();
    let label: String =
        label.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(40).collect();
    let label =
        Some(label.trim_start_matches('-')).filter(|label| !label.is_empty()).unwrap_or("project");
    format!("{label}-{}", &Blake3::of(manifest.as_os_str().as_bytes()).short()[..8]).parse()
}
