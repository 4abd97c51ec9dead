//! Makes a generation that nothing changes any more, for a job that starts later.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::blueprint::Blueprint;
use super::install::Installer;
use super::installed::Profile;
use crate::build::BuildOptions;
use crate::realise::merge::SITE_PACKAGES;
use crate::store::Generation;

pub(crate) struct Frozen {
    /// This process holds its object, which no profile's symlink need lead to.
    pub profile: Profile,
    /// The top-level modules of the editable projects that it has snapshots of.
    pub modules: BTreeSet<String>,
}

impl Installer<'_> {
    /// `profile` with a snapshot in place of each editable project.
    pub(crate) fn freeze(&self, profile: Profile) -> Result<Frozen> {
        let store = self.store;
        profile.enter(store)?;
        profile.check_local_projects()?;
        let installed = Blueprint::of_generation(&profile)?;
        let Some(snapshot) = installed.snapshot()? else {
            if let Some(lender) = profile.lender(store) {
                let is_there = store.borrow_from(lender, &profile.generation.object)?;
                ensure!(
                    is_there,
                    "{} has lost parts of `{}`",
                    lender.home().display(),
                    profile.name
                );
            }
            return Ok(Frozen { profile, modules: BTreeSet::new() });
        };
        let snapshot = Blueprint { path: profile.record.manifest_path.clone(), ..snapshot };
        let no_sandbox = self.options.no_sandbox || !profile.record.impure.is_empty();
        let installer = Installer { options: BuildOptions { no_sandbox, ..self.options }, ..*self };
        let plan = snapshot.plan_here()?;
        let object =
            installer.make_object(&snapshot, &plan, installer.inputs(&snapshot, &plan)?)?;

        let editable = &installed.manifest.choices.pypi.editable;
        let mut modules = BTreeSet::new();
        for member in installer.builder().members_of(plan.main())? {
            if editable.iter().any(|name| name.as_str() == member.name) {
                let listing = store.listing(&member.object)?;
                modules.extend(
                    listing
                        .entries
                        .keys()
                        .filter_map(|path| top_module(path.below(SITE_PACKAGES)?)),
                );
            }
        }
        let generation = Generation { object, ..profile.generation };
        Ok(Frozen { profile: Profile::at(store, &profile.name, generation)?, modules })
    }
}

/// The module that a path in `site-packages` belongs to. Metadata has a `-` in its folder's name.
fn top_module(path: &str) -> Option<String> {
    path.split(['/', '.'])
        .next()
        .filter(|name| !name.is_empty() && !name.contains('-'))
        .map(String::from)
}
