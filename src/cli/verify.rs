use anyhow::{Result, anyhow};

use super::arguments::WorkArgs;
use super::output::{self, Format};
use crate::error::Hint;
use crate::profile;
use crate::report;
use crate::store::Store;

/// Check every file in the store against its hash
#[derive(clap::Args)]
pub struct Args {
    /// Fetch or build damaged objects again
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let (objects, mut damage) = profile::verify(&store)?;
        if self.format.json {
            output::json(&damage)?;
        } else {
            damage.iter().try_for_each(output::line)?;
        }
        let found = report::count(damage.len(), "fault");
        if damage.is_empty() {
            report::say(format_args!("Verified {}", report::count(objects, "object")));
        } else if self.repair {
            let fetcher = self.work.network.fetcher(&store)?;
            self.work.installer(&store, &fetcher).repair(&damage)?;
            damage = profile::verify(&store)?.1;
            if !damage.is_empty() {
                let error = anyhow!("the repair left {}", report::count(damage.len(), "fault"));
                return Err(
                    error.hint("what a running job uses stays; repair again when it has ended")
                );
            }
            report::say(format_args!("Repaired {found}"));
        } else {
            return Err(anyhow!("the store has {found}").hint("run `mlpkg verify --repair`"));
        }
        Ok(())
    }
}
