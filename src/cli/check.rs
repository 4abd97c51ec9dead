use anyhow::{Result, ensure};

use super::help::{Example, examples};
use crate::profile::{self, Pick};
use crate::report::colour::Palette;
use crate::store::Store;

const EXAMPLES: &[Example] = &[("Check this project", "mlpkg check")];

/// Look for missing libraries, and run the manifest's checks
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let profile = self.pick.installed(&store)?;
        let failed =
            profile::check_in(Palette::of_stdout(), &store, &profile, &mut std::io::stdout())?;
        ensure!(failed.is_empty(), "`{}` failed these checks: {}", profile.name, failed.join(", "));
        Ok(())
    }
}
