use anyhow::{Context, Result, anyhow};

use super::help::{Example, noted_examples};
use crate::cluster::{modulefile, reservation};
use crate::error::Hint;
use crate::report::{self, count};
use crate::store::Store;

const NOTE: &str =
    "Its folders are read-only. Projects keep their manifests and locks. Named profiles are lost.";
const EXAMPLES: &[Example] =
    &[("See what would go, and then do it", "mlpkg remove-store\nmlpkg remove-store --yes")];

/// Remove the whole store, which `rm -rf` cannot
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    /// Do it, rather than say what would be removed
    #[arg(long)]
    yes: bool,
    /// Do it even if programs, jobs or other stores use it
    #[arg(long, requires = "yes")]
    force: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_existing()?.context("there is no store to remove")?;
        let home = store.home().display().to_string();
        if !self.yes {
            let profiles = count(store.profiles()?.len(), "profile");
            return Err(anyhow!("this would remove the store at {home}, with {profiles}")
                .hint("run `mlpkg remove-store --yes` to do that"));
        }
        store.require_ownership()?;
        let reserved = reservation::end_finished(&store, &[])?;
        let mut users = Vec::from_iter(store.users()?);
        users.extend((reserved.jobs > 0).then(|| count(reserved.jobs, "job")));
        users.extend(reserved.unanswered.into_keys());
        if !users.is_empty() && !self.force {
            return Err(anyhow!("the store at {home} is in use by {}", users.join(", "))
                .hint("end them first, or add `--force`"));
        }
        let _spinner = report::spinner("Removing the store");
        modulefile::remove_all(&store.home().join(modulefile::DEFAULT_FOLDER))?;
        let rest = if store.destroy()? { "" } else { ", and left the other files in that folder" };
        report::say(format_args!("Removed the store at {home}{rest}"));
        Ok(())
    }
}
