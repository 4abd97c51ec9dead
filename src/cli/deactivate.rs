use anyhow::Result;

use super::hook::Caller;

/// Leave the active profile, and go back to what was there before
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    caller: Caller,
}

impl Args {
    pub fn run(self) -> Result<()> {
        self.caller.answer(|_, session| {
            session.deactivate();
            Ok(())
        })
    }
}
