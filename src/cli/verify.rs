use anyhow::{Result, anyhow};
use indicatif::DecimalBytes;

use super::arguments::WorkArgs;
use super::help::{Example, examples};
use super::output::{self, FormatArgs};
use crate::error::Hint;
use crate::profile;
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] = &[("Find damage, and mend it", "mlpkg verify --repair")];

/// Check every file in the store against its hash
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// Mend modes and hard links, and fetch or build damaged objects again
    #[arg(long)]
    repair: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let (objects, damage) = profile::verify(&store)?;
        if self.format.json {
            output::json(&damage)?;
        } else {
            damage.iter().try_for_each(output::line)?;
        }
        let unlinked = store.unlinked_profiles()?;
        unlinked.iter().for_each(|name| report::warn(format_args!("`{name}` has lost its links")));
        let found = report::count(damage.len() + unlinked.len(), "fault");
        if damage.is_empty() && unlinked.is_empty() {
            report::say(format_args!("Verified {}", report::count(objects, "object")));
        } else if self.repair {
            let fetcher = self.work.network.fetcher(&store)?;
            self.work.installer(&store, &fetcher).repair(&damage)?;
            let (_, left) = profile::verify(&store)?;
            if !left.is_empty() {
                let error = anyhow!("the repair left {}", report::count(left.len(), "fault"));
                return Err(
                    error.hint("what a running job uses stays; repair again when it has ended")
                );
            }
            report::say(format_args!("Repaired {found}"));
        } else {
            return Err(anyhow!("the store has {found}").hint("run `mlpkg verify --repair`"));
        }
        if self.repair
            && let freed @ 1.. = store.relink()?
        {
            report::say(format_args!("Restored hard links, which frees {}", DecimalBytes(freed)));
        }
        Ok(())
    }
}
