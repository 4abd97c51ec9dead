//! Decides which profile a command is about.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::installed::{ACTIVE_VARIABLE, Profile};
use super::naming::project_name;
use super::picked::{Picked, variable, without_variant};
use super::written::manifest_in;
use crate::error::Hint;
use crate::manifest;
use crate::names::name::ProfileName;
use crate::report;
use crate::store::Store;
use crate::text::shell::quote;

/// The heading of these options in a command's help.
pub(super) const HEADING: &str = "Which profile";

/// What the user said.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Choice {
    /// A profile, by its own name or by that in its project's manifest
    #[arg(short, long, value_name = "NAME", help_heading = HEADING)]
    pub profile: Option<ProfileName>,
    /// A manifest [default: the mlpkg.toml in or above this folder]
    #[arg(short, long, value_name = "FILE", help_heading = HEADING)]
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
        self.pick(store, Purpose::Read)?.installed(store, &self.as_options())
    }

    /// As it would be typed, with a space before each option.
    pub(crate) fn as_options(&self) -> String {
        let profile = self.profile.iter().map(|name| format!(" -p {name}"));
        let file = self.file.iter().map(|file| format!(" -f {}", quote(&file.to_string_lossy())));
        profile.chain(file).collect()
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
        if let Some(path) = &manifest {
            report::detail(format_args!("Using the manifest {}", path.display()));
        }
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
