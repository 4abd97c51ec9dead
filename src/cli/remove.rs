use anyhow::Result;

use super::arguments::{WorkArgs, usage};
use super::help::{Example, examples};
use super::install::follow_up;
use crate::profile::{self, Blueprint, Change, Choice, Pick, Purpose};
use crate::report;
use crate::resolve::Loosening;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    ("Remove a conda package and one from PyPI", "mlpkg remove scipy pypi:requests"),
    ("Remove a named profile", "mlpkg remove profile:analysis"),
];

/// Take packages out, or remove a whole profile
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// A name, `pypi:NAME`, `tool:NAME`, or `profile:NAME` for a profile with all its generations
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let profiles: Vec<_> =
            self.names.iter().filter_map(|name| name.strip_prefix("profile:")).collect();
        if !profiles.is_empty() {
            usage(
                profiles.len() == self.names.len(),
                "remove either profiles or packages, not both",
            )?;
            return profiles.into_iter().try_for_each(|name| remove_profile(&store, name));
        }
        let selection = self.pick.select(&store, Purpose::Change)?;
        let _lock = store.lock_profile(&selection.name)?;
        let fetcher = self.work.network.fetcher(&store)?;
        let installer = self.work.installer(&store, &fetcher);
        let mut change = Change::of(
            installer,
            &selection.name,
            selection.blueprint_by(&store, Blueprint::unread)?,
        );
        self.names.iter().try_for_each(|name| change.remove(name))?;
        change.relock(&Loosening::Nothing)?;
        change.apply()?;
        follow_up(&store, &selection);
        Ok(())
    }
}

fn remove_profile(store: &Store, name: &str) -> Result<()> {
    let choice = Choice { profile: Some(name.parse()?), file: None };
    let name = choice.select(store, Purpose::Change)?.name;
    let generations = report::count(profile::remove(store, &name)?, "generation");
    report::say(format_args!("Removed `{name}` and its {generations}; `mlpkg gc` frees the space"));
    Ok(())
}
