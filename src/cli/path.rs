use anyhow::Result;

use super::output;
use crate::profile::Pick;
use crate::store::Store;

/// Print a profile's folder, which follows installs and rollbacks
#[derive(clap::Args)]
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
