use std::ffi::OsString;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result};

use super::arguments::NetworkArgs;
use super::help::{Example, examples};
use crate::export::{Exporter, spark};
use crate::profile::Pick;
use crate::store::Store;

const EXAMPLES: &[Example] = &[(
    "Ship this project to YARN, and run a job in it",
    "mlpkg spark-submit -- --master yarn train.py",
)];

/// Run spark-submit with a profile's Python on every node
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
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
