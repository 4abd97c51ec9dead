use anyhow::{Result, bail};

use super::arguments::WorkArgs;
use super::help::{Example, examples};
use super::output;
use crate::profile::RecipeBuild;
use crate::report;
use crate::store::Store;

const EXAMPLES: &[Example] =
    &[("Build a shipped recipe twice, and compare", "mlpkg build source:flex@2.6.4 --check")];

/// Build a recipe from source, and print the result's path
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// Such as `source:flex@2.6.4`, or a recipe's file
    #[arg(value_name = "RECIPE")]
    recipe: String,
    /// Build it again, and name the files that come out differently
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    work: WorkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let fetcher = self.work.network.fetcher(&store)?;
        let build = RecipeBuild::new(&self.recipe, &store, &fetcher, self.work.options)?;
        let object = build.object()?;
        if self.check {
            let (again, differing) = build.again(&object)?;
            if !differing.is_empty() {
                let count = report::count(differing.len(), "file");
                let again = store.path(&again);
                bail!(
                    "a second build differs in {count}; it is at {} until `gc`\n{}",
                    again.display(),
                    differing.join("\n")
                );
            }
            report::say("A second build gave the same files");
        }
        output::line(store.path(&object).display())
    }
}
