use anyhow::Result;

use super::help::{Example, examples};
use super::hook::user_shell;
use crate::names::name::ProfileName;
use crate::profile::Pick;
use crate::shell;
use crate::store::Store;

const EXAMPLES: &[Example] = &[
    ("Enter this project; `exit` leaves it", "mlpkg shell"),
    ("Enter a named profile, without your own variables", "mlpkg shell analysis --pure"),
];

/// Start a new shell ($SHELL) in a profile
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// An installed profile
    #[arg(id = "entered", value_name = "NAME", conflicts_with_all = ["profile", "file"])]
    name: Option<ProfileName>,
    #[command(flatten)]
    pick: Pick,
    /// Leave out your startup files and all but a few of your variables
    #[arg(long)]
    pure: bool,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        self.pick.choice.profile = self.name.or(self.pick.choice.profile);
        let store = Store::open_default()?;
        let profile = self.pick.installed(&store)?;
        profile.enter(&store)?;
        match shell::launch(&user_shell(), &profile, self.pure)? {}
    }
}
