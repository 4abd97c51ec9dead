use anyhow::{Result, ensure};

use crate::profile::{self, Pick};
use crate::store::Store;

/// Check that a profile has every library that it needs, and run its manifest's checks
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let profile = self.pick.installed(&store)?;
        let failed = profile::check(&store, &profile, &mut std::io::stdout())?;
        ensure!(failed.is_empty(), "`{}` failed these checks: {}", profile.name, failed.join(", "));
        Ok(())
    }
}
