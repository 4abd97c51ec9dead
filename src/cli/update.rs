use anyhow::Result;

use super::arguments::WorkArgs;
use super::help::{Example, examples};
use super::install::follow_up;
use super::output;
use crate::profile::{Change, Pick, Purpose};
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    ("See what would move", "mlpkg update --dry-run"),
    ("Move one package, and only what it forces", "mlpkg update numpy"),
];

/// Move to the newest versions that the manifest allows
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// A package or a tool [default: all of them]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    pick: Pick,
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let selection = self.pick.select(&store, Purpose::Change)?;
        let _lock = store.lock_profile(&selection.name)?;
        let fetcher = self.work.network.fetcher(&store)?;
        let installer = self.work.installer(&store, &fetcher);
        let mut change = Change::of(installer, &selection.name, selection.blueprint(&store)?);
        change.relock(&change.loosening_of(&self.names)?)?;
        if self.dry_run {
            report::say("This is a dry run, so nothing changes");
            return change.moved_pins().lines().iter().try_for_each(output::marked);
        }
        change.apply()?;
        follow_up(&store, &selection);
        Ok(())
    }
}
