use anyhow::Result;

use super::help::{Example, noted_examples};
use crate::profile::{self, Pick, Purpose};
use crate::report;
use crate::store::Store;

const NOTE: &str = "A project's manifest and lock stay as they are.";
const EXAMPLES: &[Example] =
    &[("Undo the last change", "mlpkg rollback"), ("Switch to generation 3", "mlpkg rollback 3")];

/// Switch a profile to an earlier generation
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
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
        let number = profile.generation.number;
        report::say(format_args!("`{}` is now at generation {number}", profile.short_name()));
        if let Some(path) = profile.record.manifest_path {
            report::say(format_args!(
                "{} is unchanged, and the next install follows it",
                path.display()
            ));
        }
        Ok(())
    }
}
