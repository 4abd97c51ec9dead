use anyhow::{Result, anyhow};

use super::output::{Format, Tree};
use crate::error::{Hint, suggest};
use crate::lock::Graph;
use crate::lock::PinnedClosure;
use crate::profile::Pick;
use crate::store::Store;

/// Show what needs a package
#[derive(clap::Args)]
pub struct Args {
    /// A package or a project
    name: String,
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let profile = self.pick.installed(&Store::open_default()?)?;
        let closures = profile.pinned_closures()?;
        let name = self.name.rsplit(':').next().unwrap_or_default();
        let typed = if self.name.starts_with("pypi:") { &self.name } else { name };
        let trees: Vec<_> = (closures.iter())
            .filter_map(|closure| {
                Some(Tree {
                    closure: &closure.name,
                    packages: vec![Graph::new(closure.packages()).why(typed)?],
                })
            })
            .collect();
        if trees.is_empty() {
            let names = closures.iter().flat_map(PinnedClosure::names);
            let hint = suggest(name, names).unwrap_or("see `mlpkg list`".into());
            return Err(anyhow!("`{}` has no package `{name}`", profile.name).hint(hint));
        }
        self.format.trees(&trees)
    }
}
