use anyhow::{Result, ensure};

use super::help::{Example, examples};
use super::output::{self, FormatArgs};
use crate::doctor::{self, Described, Status};
use crate::profile::Pick;
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    ("Examine this machine", "mlpkg doctor"),
    (
        "From a login node, examine the GPU nodes",
        "mlpkg doctor --driver 535.104 --gpu sm_80 --glibc 2.28",
    ),
];

/// Say why a job would fail, here or on another machine
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    described: Described,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let is_chosen = self.pick.choice.profile.is_some() || self.pick.choice.file.is_some();
        let profile = if is_chosen || !store.profiles()?.is_empty() {
            Some(self.pick.installed(&store)?)
        } else {
            report::say("No profile is installed, so only the machine is examined");
            None
        };
        let spinner = report::spinner("Examining");
        let report = doctor::examine(&store, profile.as_ref(), self.described)?;
        drop(spinner);
        if self.format.json {
            output::json(&report)?;
        } else {
            report.findings.iter().try_for_each(output::marked)?;
        }
        let failed =
            report.findings.iter().filter(|finding| finding.status == Status::Failed).count();
        ensure!(failed == 0, "{} would make a job fail", report::count(failed, "problem"));
        Ok(())
    }
}
