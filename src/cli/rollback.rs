use anyhow::Result;

use crate::profile::{self, Pick, Purpose};
use crate::report;
use crate::store::Store;

/// Switch a profile to an earlier generation
#[derive(clap::Args)]
pub struct Args {
    /// Any generation, even a later one [default: the one before the current one]
    #[arg(value_name = "NUMBER")]
    to: Option<u32>,
    #[command(flatten)]
    pick: Pick,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let name = self.pick.select(&store, Purpose::Change)?.name;
        let profile = profile::rollback(&store, &name, self.to)?;
        report::say(format_args!("`{name}` is now at generation {}", profile.generation.number));
        if let Some(path) = profile.record.manifest_path {
            report::say(format_args!(
                "{} is unchanged, and the next install follows it",
                path.display()
            ));
        }
        Ok(())
    }
}
