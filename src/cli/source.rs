use std::path::PathBuf;

use anyhow::Result;

use super::output;
use crate::realise;
use crate::store::Store;

/// Give builds the files that mlpkg cannot download
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Take files into the store, where recipes find them by SHA-256, and print their hashes
    Add {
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
