//! Decides which profile a command is about.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::installed::{ACTIVE_VARIABLE, Profile};
use super::picked::{Picked, variable, without_variant};
use super::written::manifest_in;
use crate::error::Hint;
use crate::manifest::{self, PYPROJECT};
use crate::names::digest::Blake3;
use crate::names::name::ProfileName;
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
        let Picked { name, manifest, .. } = self.pick(store, purpose)?;
        Ok(Selection { name, manifest })
    }

    /// The current generation, for a command that only reads.
    pub fn installed(&self, store: &Store) -> Result<Profile> {
        self.pick(store, Purpose::Read)?.installed(store, self.file.as_deref())
    }

    /// The profile that has no variant, unless it is named outright.
    pub(crate) fn pick(&self, store: &Store, purpose: Purpose) -> Result<Picked> {
        let manifest = self.manifest().map(|path| real_location(&path)).transpose()?;
        let name = match (&self.profile, &manifest, variable(ACTIVE_VARIABLE)) {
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
        Ok(Picked { name, manifest, variant: None })
    }

    pub(super) fn manifest(&self) -> Option<PathBuf> {
        match (&self.file, &self.profile) {
            (Some(folder), _) if folder.is_dir() => {
                Some(manifest_in(folder).unwrap_or(folder.join(manifest::FILE_NAME)))
            }
            (Some(file), _) => Some(file.clone()),
            (None, Some(_)) => None,
            (None, None) => nearest_manifest(&std::env::current_dir().ok()?),
        }
    }
}

impl From<&Selection> for Picked {
    fn from(Selection { name, manifest }: &Selection) -> Self {
        Self { name: name.clone(), manifest: manifest.clone(), variant: None }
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
    let own_name = |profile: &Profile| match profile.variant() {
        Ok(Some(_)) => without_variant(&profile.name).parse().ok(),
        _ => Some(profile.name.clone()),
    };
    let projects: BTreeMap<ProfileName, _> = profiles
        .filter(|profile| {
            profile.manifest().is_ok_and(|manifest| manifest.name.as_deref() == Some(name))
        })
        .filter_map(|profile| Some((own_name(&profile)?, profile.record.manifest_path?)))
        .collect();
    if projects.len() > 1 {
        let list = projects.iter().map(|(name, path)| format!("\n{name}: {}", path.display()));
        return Err(anyhow!("several projects are called `{name}`{}", list.collect::<String>())
            .hint("give `-p` one of those names, or `-f` its manifest"));
    }
    if let Some(own) = projects.into_keys().next() {
        return Ok(own);
    }
    let mut of_lenders = store.lenders().iter().filter_map(|lender| {
        let called = profile_called(lender, name).ok()?;
        lender.current_generation(&called).ok()?.map(|_| called)
    });
    Ok(of_lenders.next().unwrap_or(name.clone()))
}

pub fn nearest_manifest(folder: &Path) -> Option<PathBuf> {
    folder.ancestors().find_map(manifest_in)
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
    let named_after = if manifest.ends_with(manifest::FILE_NAME) || manifest.ends_with(PYPROJECT) {
        manifest.parent()
    } else {
        None
    };
    let label = named_after.unwrap_or(manifest).file_stem().unwrap_or_default().to_string_lossy();
    let label: String =
        label.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).take(40).collect();
    let label =
        Some(label.trim_start_matches('-')).filter(|label| !label.is_empty()).unwrap_or("project");
    format!("{label}-{}", &Blake3::of(manifest.as_os_str().as_bytes()).short()[..8]).parse()
}
