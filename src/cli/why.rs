use anyhow::{Result, anyhow};

use super::help::{Example, examples};
use super::output::{ClosureTree, FormatArgs};
use crate::error::{Hint, suggest};
use crate::lock::Graph;
use crate::lock::PinnedClosure;
use crate::profile::Pick;
use crate::store::Store;

const EXAMPLES: &[Example] = &[(
    "Find what brought in a conda package, or one from PyPI",
    "mlpkg why openssl\nmlpkg why pypi:numpy",
)];

/// Show what needs a package
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// A package; `pypi:NAME` means the one from PyPI
    name: String,
    #[command(flatten)]
    pick: Pick,
    #[command(flatten)]
    format: FormatArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let profile = self.pick.installed(&Store::open_default()?)?;
        let closures = profile.pinned_closures()?;
        let name = self.name.rsplit(':').next().unwrap_or_default();
        let typed = if self.name.starts_with("pypi:") { &self.name } else { name };
        let trees: Vec<_> = (closures.iter())
            .filter_map(|closure| {
                Some(ClosureTree {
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
