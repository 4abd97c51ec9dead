use anyhow::{Result, ensure};

use super::output::{self, Format};
use crate::report;
use crate::store::Store;

/// Check every file in the store against its hash
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (objects, damage) = Store::open_default()?.verify()?;
        if self.format.json {
            output::json(&damage)?;
        } else {
            damage.iter().try_for_each(output::line)?;
        }
        ensure!(damage.is_empty(), "the store has {}", report::count(damage.len(), "fault"));
        report::say(format_args!("Verified {}", report::count(objects, "object")));
        Ok(())
    }
}
