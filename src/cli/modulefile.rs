use std::path::PathBuf;

use anyhow::Result;

use super::help::{Example, examples};
use super::output;
use crate::cluster::modulefile;
use crate::profile::Pick;
use crate::report;
use crate::store::Store;
use crate::text::shell::quote;

const EXAMPLES: &[Example] =
    &[("Offer a profile as a module", "mlpkg modulefile -p analysis /shared/modules")];

/// Write modulefiles for Lmod and Environment Modules
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// A folder of MODULEPATH [default: `modules` in the store]
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: Option<PathBuf>,
    #[command(flatten)]
    pick: Pick,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let folder = std::path::absolute(
            self.folder.unwrap_or_else(|| store.home().join(modulefile::DEFAULT_FOLDER)),
        )?;
        let module = modulefile::write(&store, &self.pick.installed(&store)?, &folder)?;
        report::say(format_args!(
            "Wrote the module {module}; `gc` keeps its packages while its file exists"
        ));
        output::line(format_args!(
            "module use {}\nmodule load {module}",
            quote(&folder.to_string_lossy())
        ))
    }
}
