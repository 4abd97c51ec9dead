use anyhow::{Result, ensure};

use super::output::{self, Format};
use crate::doctor::{self, Described, Status};
use crate::profile::Pick;
use crate::report;
use crate::store::Store;

/// Say why a job would fail, on this machine or on another, and what to change
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    described: Described,
    #[command(flatten)]
    format: Format,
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
        let report = doctor::examine(&store, profile.as_ref(), self.described)?;
        if self.format.json {
            output::json(&report)?;
        } else {
            report.findings.iter().try_for_each(output::line)?;
        }
        let failed = report.findings.iter().filter(|it| it.status == Status::Failed).count();
        ensure!(failed == 0, "{} would make a job fail", report::count(failed, "problem"));
        Ok(())
    }
}
