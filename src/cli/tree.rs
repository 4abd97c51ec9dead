use anyhow::Result;

use super::output::{Format, Tree};
use crate::profile::{Choice, Graph};
use crate::store::Store;

/// Show what each of a profile's packages needs
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let closures = self.choice.installed(&Store::open_default()?)?.closures()?;
        let trees =
            closures.iter().map(|it| Tree { closure: &it.name, packages: Graph::of(it).tree() });
        self.format.trees(&trees.collect::<Vec<_>>())
    }
}
