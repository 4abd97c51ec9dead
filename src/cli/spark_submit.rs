use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use super::arguments::NetworkArgs;
use crate::export::{Exporter, spark};
use crate::profile::Pick;
use crate::store::Store;

/// Run spark-submit with a profile's Python on the driver and the executors
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    network: NetworkArgs,
    /// The arguments for spark-submit
    #[arg(value_name = "ARGS", required = true, last = true)]
    arguments: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let profile = self.pick.installed(&store)?;
        let exporter = Exporter { store: &store, fetcher: &self.network.fetcher(&store)? };
        let error = spark::submit(exporter, &profile, self.arguments)?.exec();
        Err(error).context("cannot run spark-submit")
    }
}
