use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, anyhow};

use crate::error::Hint;
use crate::profile::Choice;
use crate::store::Store;

/// Run a command in a profile
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    /// On a machine with no NVIDIA driver, let GPU frameworks load and compute on the CPU
    #[arg(long)]
    driver_stub: bool,
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let profile = self.choice.installed(&store)?;
        profile.enter(&store)?;
        let stub = if self.driver_stub { profile.stub_unless_driver()? } else { None };
        let (program, args) = self.command.split_first().context("there is no command to run")?;
        let error = profile.command(program, stub.as_deref())?.args(args).exec();
        let (program, name) = (program.display(), &profile.name);
        Err(match error.kind() {
            ErrorKind::NotFound => {
                anyhow!("there is no command `{program}` in `{name}` or on PATH").hint(format!(
                    "the profile's commands are in {}/bin",
                    store.profile_path(name).display()
                ))
            }
            _ => anyhow!(error).context(format!("cannot run `{program}`")),
        })
    }
}
