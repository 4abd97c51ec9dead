use anyhow::Result;
use indicatif::DecimalBytes;

use crate::report;
use crate::store::Store;

/// Remove the objects that no generation and no running command uses
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<()> {
        let garbage = Store::open_default()?.collect_garbage()?;
        let bytes = DecimalBytes(garbage.values().sum());
        report::say(format_args!("Removed {}, {bytes}", report::count(garbage.len(), "object")));
        Ok(())
    }
}
