//! Decides which of a project's variants a command is about.

use anyhow::{Result, bail};

use super::backup::VARIANT_MARK;
use super::installed::{ACTIVE_VARIABLE, Profile};
use super::picked::{Picked, variable, variant_of_environment, without_variant};
use super::select::{Choice, HEADING, Purpose};
use super::tasks::tasks_in;
use crate::manifest::Tasks;
use crate::names::name::{Name, ProfileName};
use crate::store::Store;

/// A [`Choice`], and the variant that goes with it.
#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Pick {
    #[command(flatten)]
    pub choice: Choice,
    /// A variant of the manifest [default: $MLPKG_VARIANT]
    #[arg(long, value_name = "NAME", help_heading = HEADING)]
    pub variant: Option<Name>,
}

impl Pick {
    /// With no variant given, a project stays in the one that is active.
    pub fn select(&self, store: &Store, purpose: Purpose) -> Result<Picked> {
        let picked = self.choice.pick(store, purpose)?;
        let variant = match &self.variant {
            Some(variant) => Some(variant.clone()),
            None => variant_of_environment()?
                .or_else(|| active_variant(&picked.name).filter(|_| self.choice.profile.is_none())),
        };
        let Some(variant) = variant else { return Ok(picked) };
        let project = match &picked.manifest {
            Some(_) => None,
            None => project_of(store, &picked.name, &variant)?,
        };
        match (project, &picked.manifest) {
            (Some(project), _) => project.in_variant(variant),
            (None, Some(_)) => picked.in_variant(variant),
            // The variable may stand in a user's .bashrc, and is about projects alone.
            (None, None) if self.variant.is_none() => Ok(picked),
            (None, None) => bail!(
                "`{}` is no installed project's profile, so it has no variant `{variant}`",
                picked.name
            ),
        }
    }

    pub fn installed(&self, store: &Store) -> Result<Profile> {
        self.select(store, Purpose::Read)?.installed(store, &self.choice.as_options())
    }

    /// Whether nothing is named, active or installed that a command could be about.
    pub fn has_nothing(&self, store: &Store) -> bool {
        let is_installed =
            |name: ProfileName| store.current_generation(&name).is_ok_and(|found| found.is_some());
        self.choice.profile.is_none()
            && self.choice.manifest().is_none()
            && variable(ACTIVE_VARIABLE).is_none()
            && !store.last_installed().is_some_and(is_installed)
    }

    /// A project need not be installed for these.
    pub fn tasks(&self, store: &Store) -> Result<Tasks> {
        if self.has_nothing(store) {
            return Ok(Tasks::default());
        }
        match self.select(store, Purpose::Read)? {
            Picked { manifest: Some(path), variant, .. } => tasks_in(&path, variant.as_ref()),
            Picked { name, .. } => Profile::current(store, &name)?.tasks(),
        }
    }
}

impl From<Choice> for Pick {
    fn from(choice: Choice) -> Self {
        Self { choice, variant: None }
    }
}

fn active_variant(project: &ProfileName) -> Option<Name> {
    variable(ACTIVE_VARIABLE)?.strip_prefix(&**project)?.strip_prefix(VARIANT_MARK)?.parse().ok()
}

/// The project that has the profile `name`, or has that name's profile for `variant`.
fn project_of(store: &Store, name: &ProfileName, variant: &Name) -> Result<Option<Picked>> {
    let of_variant = format!("{name}{VARIANT_MARK}{variant}").parse()?;
    let Some(profile) = Profile::find(store, name)?.or(Profile::find(store, &of_variant)?) else {
        return Ok(None);
    };
    let name =
        if profile.variant()?.is_some() { without_variant(name).parse()? } else { name.clone() };
    Ok(profile.record.manifest_path.map(|path| Picked {
        name,
        manifest: Some(path),
        variant: None,
    }))
}
