use anyhow::Result;

use super::help::{Example, examples};
use super::output;
use crate::profile::Pick;
use crate::store::Store;

const EXAMPLES: &[Example] = &[("Find where an editor should look for bin/python", "mlpkg path")];

/// Print a profile's folder, which follows every install
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        output::line(self.pick.installed(&store)?.link(&store).display())
    }
}
