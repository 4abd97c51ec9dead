//! Offers one profile to many hosts.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::hosts::Host;
use super::options::Options;
use super::outcome::Outcome;
use super::packs::Packs;
use super::protocol::Offer;
use super::session::CopySession;
use crate::build::BuildOptions;
use crate::fetch::Fetcher;
use crate::os::parallel;
use crate::profile::{Blueprint, Installer, Profile};
use crate::store::Store;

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
    let session = CopySession::new(&offer, profile.record.platform, &packs, options)?;
    parallel::map_on(options.parallel.get(), hosts, |host| Ok(session.run(host)))
}

fn offer(store: &Store, fetcher: &Fetcher, profile: &Profile, repair: bool) -> Result<Offer> {
    profile.enter(store)?;
    profile.warn_of_surprises()?;
    let blueprint = Blueprint::of_generation(profile)?;
    let blueprint = blueprint.snapshot()?.unwrap_or(blueprint);
    let impure = !profile.record.impure.is_empty();
    let options = BuildOptions { no_sandbox: impure, ..BuildOptions::default() };
    // The hosts will look for what this mlpkg makes, and an older one may have made the generation.
    let plan = blueprint.plan(profile.record.platform)?;
    let tree = Installer { store, fetcher, options }.builder().profile(&plan)?;

    let mut objects = BTreeSet::new();
    for environment in tree.environments.values() {
        objects.extend(store.header(environment)?.packages());
    }
    let records = store.realisations()?.into_iter().map(|(_, record)| record);
    Ok(Offer {
        profile: profile.name.clone(),
        manifest_path: profile.record.manifest_path.clone(),
        lock: blueprint.lock.to_toml()?,
        manifest: blueprint.text,
        catalog: blueprint.catalog,
        impure,
        records: records.filter(|record| objects.contains(&record.object)).collect(),
        objects: objects.into_iter().collect(),
        repair,
    })
}
