use anyhow::Result;

use super::output;
use crate::profile::Choice;
use crate::store::Store;

/// Print a profile's folder, which follows installs and rollbacks
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        output::line(store.profile_path(&self.choice.installed(&store)?.name).display())
    }
}
