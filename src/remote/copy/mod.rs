//! Installs a profile on other hosts through the user's `ssh`, sending only what each one lacks.
//!
//! Environments hold their store's path, so they are never sent. A host gets packages, builds and
//! bytecode, with the records that lead to them, and installs the profile from those, offline.

mod hosts;
mod link;
mod packs;
mod protocol;
mod receive;
mod session;
mod ssh;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use serde::Serialize;

pub use self::hosts::{Host, read_hosts};
use self::packs::Packs;
use self::protocol::Offer;
pub use self::receive::{COMMAND, receive};
use self::session::Session;
use crate::fetch::Fetcher;
use crate::os::parallel;
use crate::profile::{Definition, Profile};
use crate::store::Store;

#[derive(clap::Args)]
pub struct Options {
    /// The hosts' store [default: their MLPKG_HOME, or its default]
    #[arg(long, value_name = "DIR")]
    home: Option<String>,
    /// Verify each host's store, and send what is damaged again
    #[arg(long)]
    repair: bool,
    /// How many hosts to copy to at once
    #[arg(long, value_name = "N", default_value = "8")]
    parallel: NonZeroUsize,
    /// Give up on a host that stays silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    timeout: u32,
    /// The command that reaches a host, with any options
    #[arg(long, env = "MLPKG_SSH", value_name = "COMMAND", default_value = "ssh")]
    ssh: ssh::Ssh,
}

/// How it went with one host.
#[derive(Serialize)]
pub struct Outcome {
    pub host: String,
    pub status: Status,
    /// The host's own number for it.
    pub generation: Option<u32>,
    /// Those that were sent whole.
    pub objects: usize,
    pub bytes: u64,
    /// Whether mlpkg itself is among the bytes.
    pub brought_mlpkg: bool,
    pub error: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Installed,
    UpToDate,
    Failed,
}

/// The outcomes are in the order of `hosts`. One host's failure stops no other.
pub fn copy(
    store: &Store,
    fetcher: &Fetcher,
    profile: &Profile,
    hosts: &[Host],
    options: &Options,
) -> Result<Vec<Outcome>> {
    let offer = offer(store, fetcher, profile, options.repair)
        .with_context(|| format!("cannot list what `{}` is made of", profile.name))?;
    let packs = Packs::new(store, &offer.objects)?;
    let session = Session::new(&offer, profile.record.platform, &packs, options)?;
    parallel::map_on(options.parallel.get(), hosts, |host| Ok(session.run(host)))
}

fn offer(store: &Store, fetcher: &Fetcher, profile: &Profile, repair: bool) -> Result<Offer> {
    profile.enter(store)?;
    profile.warn_of_surprises()?;
    let mut definition = Definition::of_generation(profile)?;
    definition.options.no_sandbox = !profile.record.impure.is_empty();
    // Asked afresh, since the hosts will look for what this mlpkg makes, and an older one may have
    // made the generation.
    let outline = definition.outline(profile.record.platform)?;
    let realiser = definition.realiser(store, fetcher);
    let tree = realiser.tree(&definition.manifest, &outline, &definition.lock)?;

    let mut objects = BTreeSet::new();
    for environment in tree.environments.values() {
        objects.extend(store.header(environment)?.references);
    }
    let records = store.realisations()?.into_iter().map(|(_, record)| record);
    Ok(Offer {
        profile: profile.name.clone(),
        manifest_path: profile.record.manifest_path.clone(),
        lock: definition.lock.to_toml()?,
        manifest: definition.text,
        catalog: definition.catalog,
        impure: definition.options.no_sandbox,
        records: records.filter(|record| objects.contains(&record.object)).collect(),
        objects: objects.into_iter().collect(),
        repair,
    })
}
