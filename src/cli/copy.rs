use anyhow::{Result, anyhow};
use indicatif::DecimalBytes;

use super::arguments::NetworkArgs;
use super::help::{Example, noted_examples};
use super::output;
use crate::error::Hint;
use crate::profile::Pick;
use crate::remote::copy::{Options, Outcome, Status, copy, read_hosts};
use crate::report;
use crate::store::Store;

const NOTE: &str = "Each host is sent only what it lacks.";
const EXAMPLES: &[Example] =
    &[("Install this project on five hosts", "mlpkg copy --to 'gpu[08-12]'")];

/// Install a profile on other hosts over ssh
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    /// Such as `gpu10,gpu11` or `gpu[08-12]`, or a file with a host on each line; may be repeated
    #[arg(long, required = true, value_name = "HOSTS")]
    to: Vec<String>,
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    format: output::FormatArgs,
    #[command(flatten)]
    network: NetworkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let hosts = read_hosts(&self.to)?;
        let store = Store::open_default()?;
        let profile = self.pick.installed(&store)?;
        let fetcher = self.network.fetcher(&store)?;
        let outcomes = copy(&store, &fetcher, &profile, &hosts, &self.options)?;
        self.format.table(&outcomes, ["HOST", "STATUS", "GENERATION", "OBJECTS", "SENT"], row)?;
        let failed = outcomes.iter().filter(|outcome| outcome.status == Status::Failed).count();
        if failed == 0 {
            return Ok(());
        }
        Err(anyhow!("{failed} of {} failed", report::count(hosts.len(), "host"))
            .hint("run the same command again, and it sends only what is still missing"))
    }
}

fn row(outcome: &Outcome) -> [String; 5] {
    let status = match outcome.status {
        Status::Installed => "installed",
        Status::UpToDate => "up to date",
        Status::Failed => "failed",
    };
    let note = if outcome.brought_mlpkg { ", with mlpkg" } else { "" };
    [
        outcome.host.clone(),
        status.into(),
        outcome.generation.map_or("-".into(), |number| number.to_string()),
        outcome.objects.to_string(),
        format!("{}{note}", DecimalBytes(outcome.bytes)),
    ]
}
