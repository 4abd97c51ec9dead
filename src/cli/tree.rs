use anyhow::Result;

use super::output::{Format, Tree};
use crate::lock::Graph;
use crate::profile::Pick;
use crate::store::Store;

/// Show what each of a profile's packages needs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let closures = self.pick.installed(&Store::open_default()?)?.pinned_closures()?;
        let trees = closures.iter().map(|closure| Tree {
            closure: &closure.name,
            packages: Graph::new(closure.packages()).tree(),
        });
        self.format.trees(&trees.collect::<Vec<_>>())
    }
}
