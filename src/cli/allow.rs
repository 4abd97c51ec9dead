use std::path::PathBuf;

use anyhow::{Context, Result};

use super::help::{Example, examples};
use crate::error::Hint;
use crate::report;
use crate::shell::ProjectFolder;
use crate::store::Store;

const EXAMPLES: &[Example] =
    &[("Trust this project", "mlpkg allow"), ("Stop trusting it", "mlpkg allow --revoke")];

/// Let the hook activate a project when you enter its folder
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// The folder that holds mlpkg.toml [default: this one, or the nearest above]
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
    /// Stop trusting it
    #[arg(long)]
    revoke: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let project = match self.folder {
            Some(folder) => ProjectFolder::in_folder(&store, folder)?,
            None => ProjectFolder::around_here(&store)?
                .context("there is no mlpkg.toml in or above this folder")
                .hint("name the project's folder, or make a project with `mlpkg init`")?,
        };
        let path = &project.manifest;
        if self.revoke {
            let state = if project.revoke(&store)? { "is no longer" } else { "was not" };
            report::say(format_args!("{path:?} {state} allowed"));
            return Ok(());
        }
        project.allow(&store)?;
        report::say(format_args!("Allowed {path:?}"));
        if store.current_generation(&project.name)?.is_none() {
            report::say("It will be activated once you have run `mlpkg install` there");
        }
        Ok(())
    }
}
