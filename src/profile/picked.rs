//! The profile that a command is about, and the files or the generation that define it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::backup::VARIANT_MARK;
use super::blueprint::Blueprint;
use super::installed::Profile;
use super::written::Written;
use crate::error::Hint;
use crate::manifest::require_variant;
use crate::names::name::{Name, ProfileName};
use crate::os::disk::is_absent;
use crate::store::Store;
use crate::{catalog, report};

pub(crate) const VARIANT_VARIABLE: &str = "MLPKG_VARIANT";

pub(crate) struct Picked {
    pub name: ProfileName,
    /// Set if the profile was chosen by its manifest.
    pub manifest: Option<PathBuf>,
    pub variant: Option<Name>,
}

impl Picked {
    /// The same project's profile for the variant that MLPKG_VARIANT names, if it names one.
    pub fn in_variant_of_environment(self) -> Result<Self> {
        match variant_of_environment()? {
            Some(variant) => self.in_variant(variant),
            None => Ok(self),
        }
    }

    /// A profile that is not there yet starts as a shared store's or the catalog's of that name,
    /// or else empty.
    pub fn blueprint_or_new(&self, store: &Store) -> Result<Blueprint> {
        if self.manifest.is_some() || self.is_known(store)? {
            self.blueprint(store)
        } else if catalog::profile(&self.name).is_ok() {
            Blueprint::from_catalog(&self.name)
        } else {
            report::say(format_args!("Starting a new profile `{}`", self.name));
            Blueprint::blank(&self.name)
        }
    }

    /// For a command that needs only a lock, which the catalog's profiles have before any install.
    pub fn blueprint_or_shipped(&self, store: &Store) -> Result<Blueprint> {
        match catalog::profile(&self.name) {
            Ok(_) => self.blueprint_or_new(store),
            Err(_) => self.blueprint(store),
        }
    }

    /// From the manifest that was chosen, else from the profile's own, else from its generation.
    pub fn blueprint(&self, store: &Store) -> Result<Blueprint> {
        self.blueprint_by(store, Blueprint::from_file)
    }

    /// Like [`Self::blueprint`], with `read` for a project's files.
    pub fn blueprint_by(
        &self,
        store: &Store,
        read: fn(&Path) -> Result<Blueprint>,
    ) -> Result<Blueprint> {
        if let Some(path) = &self.manifest {
            return read(path)?.for_variant(self.variant.clone());
        }
        let is_own = store.current_generation(&self.name)?.is_some();
        if !is_own && store.backup(&self.name, None).is_none() {
            // The files of a shared store's project are not this user's to change.
            return Blueprint::of_generation(&Profile::current(store, &self.name)?);
        }
        let Ok(Some(profile)) = Profile::find(store, &self.name) else {
            return Blueprint::recovered(store, &self.name);
        };
        match &profile.record.manifest_path {
            Some(path) if !is_absent(path) => read(path)?.for_variant(profile.variant()?),
            _ => Blueprint::of_generation(&profile)
                .or_else(|_| Blueprint::recovered(store, &self.name)),
        }
    }

    fn is_known(&self, store: &Store) -> Result<bool> {
        Ok(store.current_generation(&self.name)?.is_some()
            || store.backup(&self.name, None).is_some()
            || Profile::shared(store, &self.name)?.is_some())
    }

    pub(super) fn in_variant(self, variant: Name) -> Result<Self> {
        Ok(Self {
            name: format!("{}{VARIANT_MARK}{variant}", self.name).parse()?,
            variant: Some(variant),
            ..self
        })
    }

    /// `options` are the `-p` and `-f` that led here, each after a space.
    pub(super) fn installed(&self, store: &Store, options: &str) -> Result<Profile> {
        if let Some(profile) = Profile::of_job(store, &self.name)? {
            return Ok(profile);
        }
        let Some(path) = &self.manifest else { return Profile::current(store, &self.name) };
        let variant = self.variant.as_ref().map(|variant| format!(" --variant {variant}"));
        let install = format!("run `mlpkg install{options}{}`", variant.unwrap_or_default());
        let Some(profile) = Profile::find(store, &self.name)? else {
            let Some(variant) = &self.variant else {
                return Err(anyhow!("{} is not installed", path.display()).hint(install));
            };
            require_variant(variant, Written::read(path)?.manifest.variants.keys())?;
            return Err(anyhow!("the variant `{variant}` of {} is not installed", path.display())
                .hint(install));
        };
        if let Some(file) = profile.changed_file(path) {
            report::warn(format_args!(
                "{} differs from what is installed; {install}",
                file.display()
            ));
        }
        Ok(profile)
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) fn variant_of_environment() -> Result<Option<Name>> {
    let variant = variable(VARIANT_VARIABLE).map(|text| text.parse());
    variant.transpose().with_context(|| format!("{VARIANT_VARIABLE} is wrong"))
}

/// The name of a project's own profile, given that of any of its variants.
pub(crate) fn without_variant(name: &str) -> &str {
    name.split(VARIANT_MARK).next().unwrap_or(name)
}
