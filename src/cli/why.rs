use anyhow::{Result, anyhow};

use super::output::{Format, Tree};
use crate::error::{Hint, suggest};
use crate::lock::Closure;
use crate::profile::{Choice, Graph};
use crate::store::Store;

/// Show what needs a package
#[derive(clap::Args)]
pub struct Args {
    /// A package or a project
    name: String,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    format: Format,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let profile = self.choice.installed(&Store::open_default()?)?;
        let closures = profile.closures()?;
        let name = self.name.rsplit(':').next().unwrap_or_default();
        let trees: Vec<_> = (closures.iter())
            .filter_map(|it| {
                Some(Tree { closure: &it.name, packages: vec![Graph::of(it).why(name)?] })
            })
            .collect();
        if trees.is_empty() {
            let names = closures.iter().flat_map(Closure::packages).map(|package| package.name);
            let hint = suggest(name, names).unwrap_or("see `mlpkg list`".into());
            return Err(anyhow!("`{}` has no package `{name}`", profile.name).hint(hint));
        }
        self.format.trees(&trees)
    }
}
