use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, anyhow};

use crate::error::Hint;
use crate::profile::Choice;
use crate::profile::driver::Driver;
use crate::report;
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
        let driver = match Driver::find() {
            Some(driver) => {
                if self.driver_stub {
                    report::say("This machine has an NVIDIA driver, so the stub is not used");
                }
                driver.folder_to_search(&store)
            }
            None => self.driver_stub.then(|| profile.required_stub()).transpose()?,
        };
        let (program, args) = self.command.split_first().context("there is no command to run")?;
        let error = profile.command(program, driver.as_deref())?.args(args).exec();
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
