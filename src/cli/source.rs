use std::path::PathBuf;

use anyhow::Result;

use super::help::{Example, examples};
use super::output;
use crate::realise;
use crate::store::Store;

const EXAMPLES: &[Example] =
    &[("Hand over a file that you fetched yourself", "mlpkg source add sdk-1.2.tar.gz")];

/// Give builds the files that mlpkg cannot download
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take files into the store, where recipes find them by SHA-256, and print their hashes
    Add {
        /// An archive or an installer that a recipe names
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
}

impl Args {
    pub fn run(self) -> Result<()> {
        let Action::Add { files } = self.action;
        let store = Store::open_default()?;
        for file in files {
            output::line(format_args!(
                "{}  {}",
                realise::add_source(&store, &file)?,
                file.display()
            ))?;
        }
        Ok(())
    }
}
