use std::path::PathBuf;

use anyhow::{Context, Result};

use super::help::{Example, examples};

const EXAMPLES: &[Example] =
    &[("Make `man mlpkg-install` work", "mlpkg man ~/.local/share/man/man1")];

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// Such as ~/.local/share/man/man1
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

impl Args {
    pub fn run(self, command_line: clap::Command) -> Result<()> {
        fs_err::create_dir_all(&self.folder)?;
        clap_mangen::generate_to(command_line, &self.folder)
            .with_context(|| format!("cannot write man pages in {}", self.folder.display()))
    }
}
