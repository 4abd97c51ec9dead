use anyhow::Result;

use super::{WorkArgs, output};
use crate::profile::{Choice, Difference, Purpose};
use crate::report;
use crate::resolve::Update;
use crate::store::Store;

/// Bring a manifest's lock up to date, and install nothing
///
/// For a profile that has no manifest file, the lock is printed.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let selection = self.choice.select(&store, Purpose::Change)?;
        let _lock = store.lock_profile(&selection.name)?;
        let mut definition = selection.definition(&store)?;
        definition.options = self.work.options;
        let before = definition.lock.clone();
        definition.resolve(&store, &self.work.network.fetcher(&store)?, &Update::Nothing)?;
        let written = definition.save_lock()?;
        Difference::between(&before, &definition.lock).report();
        match written {
            Some(path) => report::say(format_args!("Wrote {}", path.display())),
            None if definition.path.is_some() => report::say("The lock is up to date"),
            None => output::line(definition.lock.to_toml()?.trim_end())?,
        }
        Ok(())
    }
}
