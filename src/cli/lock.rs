use anyhow::Result;

use super::arguments::WorkArgs;
use super::help::{Example, noted_examples};
use super::output;
use crate::lock::Difference;
use crate::profile::{Pick, Purpose};
use crate::report;
use crate::resolve::Loosening;
use crate::store::Store;

const NOTE: &str = "For a profile that has no manifest file, the lock is printed.";
const EXAMPLES: &[Example] = &[
    ("After an edit or a merge", "mlpkg lock"),
    ("Say why each version is chosen", "mlpkg lock -v"),
];

/// Bring the lock up to date, and install nothing
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let selection = self.pick.select(&store, Purpose::Change)?;
        let _lock = store.lock_profile(&selection.name)?;
        let mut blueprint = selection.blueprint(&store)?;
        let fetcher = self.work.network.fetcher(&store)?;
        let before = blueprint.lock.pins.clone();
        blueprint.resolve(self.work.installer(&store, &fetcher).builder(), &Loosening::Nothing)?;
        let written = blueprint.save_lock()?;
        Difference::of(&before, &blueprint.lock.pins).report();
        match written {
            Some(path) => report::say(format_args!("Wrote {}", path.display())),
            None if blueprint.path.is_some() => report::say("The lock is up to date"),
            None => output::line(blueprint.lock.to_toml()?.trim_end())?,
        }
        Ok(())
    }
}
