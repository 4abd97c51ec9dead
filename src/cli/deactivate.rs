use anyhow::Result;

use super::help::{Example, examples};
use super::hook::Caller;

const EXAMPLES: &[Example] = &[("Undo the last `activate`", "mlpkg deactivate")];

/// Leave the active profile, and go back to what was before
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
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
