use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::DecimalBytes;

use super::arguments::NetworkArgs;
use super::help::{Example, examples};
use super::output;
use crate::fetch::local_folder;
use crate::profile::{Pick, Purpose};
use crate::realise::Supplier;
use crate::remote::mirror::{Mirror, Summary};
use crate::report;
use crate::store::Store;
use crate::text::shell::quote;

const EXAMPLES: &[Example] = &[(
    "Fill a folder, and print the variables that point mlpkg at it",
    "mlpkg mirror /mnt/usb/mirror",
)];

/// Save all that a lock needs, for machines with no network
#[derive(clap::Args)]
#[command(after_help = examples(EXAMPLES))]
pub struct Args {
    /// The mirror's folder; what it already holds stays
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    pick: Pick,
    /// Save the sandbox's seed even if nothing is built, as `export --oci` needs it
    #[arg(long)]
    with_seed: bool,
    #[command(flatten)]
    network: NetworkArgs,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let store = Store::open_default()?;
        let fetcher = self.network.fetcher(&store)?;
        let blueprint = self.pick.select(&store, Purpose::Read)?.blueprint_or_shipped(&store)?;
        blueprint.require_fresh_lock()?;
        let blueprint = blueprint.chosen()?;
        let folder = self.folder.display();
        let mirror = local_folder(&self.folder)
            .and_then(|folder| Mirror::at(&folder, Supplier { store: &store, fetcher: &fetcher }))
            .with_context(|| format!("cannot use {folder} as a mirror"))?;
        let Summary { files, added, from_git } = mirror.fill(&blueprint, self.with_seed)?;
        report::say(format_args!(
            "Added {} of {} to {folder} ({})",
            added.len(),
            report::count(files, "file"),
            DecimalBytes(added.iter().sum())
        ));
        for package in from_git {
            report::warn(format_args!(
                "{package} comes from git, which a mirror cannot serve; carry a clone along, \
                 and point git at it with `url.CLONE.insteadOf`"
            ));
        }
        let variables = mirror.variables()?;
        variables.iter().try_for_each(|(name, url)| {
            output::line(format_args!("export {name}={}", quote(url.as_str())))
        })
    }
}
