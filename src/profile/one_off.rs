//! The profiles of scripts and of `run --with`. Each is named after all that it is made from, so a
//! second start finds it without solving.

use anyhow::Result;
use jiff::Timestamp;

use super::blueprint::Blueprint;
use super::change::Change;
use super::install::Installer;
use super::installed::Profile;
use super::script::PythonScript;
use crate::names::digest::short_hash;
use crate::names::name::ProfileName;
use crate::resolve::Loosening;
use crate::store::Store;

const PREFIX: &str = "one-off.";

/// What the extra packages are added to.
pub(crate) enum Base {
    Nothing,
    Script(PythonScript),
    Profile(Box<Profile>),
}

pub(crate) struct OneOff<'a> {
    pub base: Base,
    pub specs: &'a [String],
}

impl OneOff<'_> {
    pub fn find(&self, store: &Store) -> Result<Option<Profile>> {
        // A damaged one is simply made again.
        let found = Profile::find(store, &self.name()?).ok().flatten();
        Ok(found.filter(|profile| profile.record.home == store.home()))
    }

    pub fn install(&self, installer: Installer) -> Result<Profile> {
        crate::os::parallel::start_threads()?;
        let name = self.name()?;
        let _lock = installer.store.lock_profile(&name)?;
        // Many ranks of a job may have started at once.
        if let Some(profile) = self.find(installer.store)? {
            return Ok(profile);
        }
        let blueprint = match &self.base {
            Base::Nothing => Blueprint::blank(&name)?,
            Base::Script(script) => script.blueprint()?,
            Base::Profile(profile) => {
                Blueprint { whole: None, ..Blueprint::of_generation(profile)? }
            }
        };
        let mut change = Change::of(installer, &name, blueprint);
        self.specs.iter().try_for_each(|spec| change.add(spec))?;
        change.relock(&Loosening::Nothing)?;
        change.install()?;
        Profile::current(installer.store, &name)
    }

    fn name(&self) -> Result<ProfileName> {
        // A spec may be a relative path.
        let is_path = |spec: &String| spec.contains('/') || spec.contains(":.");
        let here = self.specs.iter().any(is_path).then(std::env::current_dir).transpose()?;
        let base = match &self.base {
            Base::Nothing => String::new(),
            Base::Script(script) => format!("{:?}", script.identity()),
            Base::Profile(profile) => profile.generation.object.to_string(),
        };
        format!("{PREFIX}{}", &short_hash(&(base, self.specs, format!("{here:?}")))[..16]).parse()
    }
}

/// Those that were made before `time`.
pub(crate) fn one_offs_before(store: &Store, time: Timestamp) -> Result<Vec<ProfileName>> {
    let mut old = Vec::new();
    for name in store.profiles()?.into_iter().filter(|name| name.starts_with(PREFIX)) {
        if store.current_generation(&name)?.is_some_and(|generation| generation.created <= time) {
            old.push(name);
        }
    }
    Ok(old)
}
