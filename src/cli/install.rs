use anyhow::{Context, Result};

use super::NetworkArgs;
use crate::profile::{Choice, Definition, Installed, Installer, Purpose};
use crate::report;
use crate::resolve::Update;
use crate::store::Store;

/// Make a new generation of a profile
#[derive(clap::Args)]
pub struct Args {
    /// A profile of the catalog, such as `profile:python37`
    #[arg(value_name = "SPEC", conflicts_with = "file")]
    spec: Option<String>,
    #[command(flatten)]
    choice: Choice,
    /// Fail if the lock does not match the manifest
    #[arg(long)]
    locked: bool,
    #[command(flatten)]
    network: NetworkArgs,
}

impl Args {
    pub fn run(mut self) -> Result<()> {
        let store = Store::open_default()?;
        let fetcher = self.network.fetcher(&store)?;
        let shipped = self
            .spec
            .as_deref()
            .map(|spec| spec.strip_prefix("profile:").context("expected `profile:NAME`"));
        let shipped = shipped.transpose()?;
        if let (Some(name), None) = (shipped, &self.choice.profile) {
            self.choice.profile = Some(name.parse()?);
        }
        let selection = self.choice.select(&store, Purpose::Change)?;
        let name = &selection.name;
        let _lock = store.lock_profile(name)?;
        let mut definition =
            shipped.map_or_else(|| selection.definition(&store), Definition::from_catalog)?;
        if self.locked {
            definition.require_fresh_lock()?;
        }
        definition.resolve(&store, &fetcher, &Update::Nothing)?;
        match (Installer { store: &store, fetcher: &fetcher }).install(name, &definition)? {
            Installed::New(number) => {
                report::say(format_args!("Installed `{name}`, generation {number}"))
            }
            Installed::Unchanged => report::say(format_args!("`{name}` is up to date")),
        }
        store.set_last_installed(name)
    }
}
