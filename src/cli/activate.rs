use anyhow::Result;

use super::help::{Example, noted_examples};
use super::hook::Caller;
use crate::names::name::ProfileName;
use crate::profile::Pick;

const NOTE: &str = "This needs the hook: see `mlpkg hook --help`.";
const EXAMPLES: &[Example] =
    &[("Use this project", "mlpkg activate"), ("Use a named profile", "mlpkg activate analysis")];

/// Use a profile in this shell, until `deactivate`
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    /// An installed profile
    #[arg(id = "activated", value_name = "NAME", conflicts_with_all = ["profile", "file"])]
    name: Option<ProfileName>,
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    caller: Caller,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        self.pick.choice.profile = self.name.or(self.pick.choice.profile);
        self.caller.answer(|store, session| session.activate(&self.pick.installed(store)?))
    }
}
