use anyhow::Result;

use super::help::{Example, noted_examples};
use super::output::{ClosureTree, FormatArgs};
use crate::lock::Graph;
use crate::profile::Pick;
use crate::store::Store;

const NOTE: &str = "`...` marks a branch that was shown before.";
const EXAMPLES: &[Example] = &[("Show this project's packages", "mlpkg tree")];

/// Show what each of a profile's packages needs
#[derive(clap::Args)]
#[command(after_help = noted_examples(NOTE, EXAMPLES))]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let closures = self.pick.installed(&Store::open_default()?)?.pinned_closures()?;
        let trees = closures.iter().map(|closure| ClosureTree {
            closure: &closure.name,
            packages: Graph::new(closure.packages()).tree(),
        });
        self.format.trees(&trees.collect::<Vec<_>>())
    }
}
