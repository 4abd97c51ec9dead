//! Conda channels: a folder per platform (a subdir), each with an index of its packages.

mod paths;
mod shards;
mod subdir;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, anyhow};
use rattler_conda_types::{PackageName, RepoDataRecord};
use rayon::prelude::*;
use url::Url;

use self::subdir::Subdir;
use super::urls::{file_in, file_name, folder_in};
use super::{Fetcher, redacted};
use crate::error::Hint;
use crate::formats::name::is_plain;
use crate::formats::platform::Platform;

/// Shards are small and many, so the time goes in waiting rather than computing.
const PARALLEL_REQUESTS: usize = 16;

/// Every subdir that was named so far, by its URL.
pub(super) type Subdirs = Mutex<HashMap<Url, Arc<Subdir>>>;

impl Fetcher {
    /// Where a package lies. This reads no index, so installing from a lock needs none.
    pub fn conda_url(&self, channel: &str, subdir: &str, file: &str) -> Result<Url> {
        file_in(&self.subdir(channel, subdir)?.url, file)
    }

    /// The records of `names` and of all that they may depend on: one list per channel, in order.
    pub fn conda_records(
        &self,
        channels: &[String],
        platform: Platform,
        names: &[PackageName],
    ) -> Result<Vec<Vec<RepoDataRecord>>> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(PARALLEL_REQUESTS).build()?;
        let subdirs = pool.install(|| self.open_channels(channels, platform))?;
        let mut found = vec![Vec::new(); channels.len()];
        let mut seen: BTreeSet<_> = names.iter().map(|n| n.as_normalized().to_owned()).collect();
        let mut wanted = names.to_vec();
        wanted.sort();
        wanted.dedup();
        while !wanted.is_empty() {
            let lookups = subdirs.par_iter().flat_map(|(channel, subdir)| {
                wanted.par_iter().map(move |name| Ok((*channel, subdir.records(self, name)?)))
            });
            let batches: Vec<_> = pool.install(|| lookups.collect::<Result<_>>())?;
            wanted.clear();
            for (channel, records) in batches {
                for mut record in records {
                    let package = &record.package_record;
                    for spec in
                        package.depends.iter().chain(package.extra_depends.values().flatten())
                    {
                        let name = PackageName::normalized_name_from_matchspec_str(spec);
                        if !seen.contains(name.as_ref()) {
                            wanted.extend(name.parse::<PackageName>());
                            seen.insert(name.into_owned());
                        }
                    }
                    record.channel = Some(channels[channel].clone());
                    found[channel].push(record);
                }
            }
        }
        Ok(found)
    }

    /// The records of `names` alone, from all of `channels`.
    pub fn conda_builds(
        &self,
        channels: &[String],
        platform: Platform,
        names: &[PackageName],
    ) -> Result<Vec<RepoDataRecord>> {
        let subdirs = self.open_channels(channels, platform)?;
        let lookups = (subdirs.par_iter())
            .flat_map(|(_, subdir)| names.par_iter().map(|name| subdir.records(self, name)));
        Ok(lookups.collect::<Result<Vec<_>>>()?.concat())
    }

    /// The name of every package in `channels`, sorted.
    pub fn conda_names(&self, channels: &[String], platform: Platform) -> Result<Vec<String>> {
        let mut names = BTreeSet::new();
        for (_, subdir) in self.open_channels(channels, platform)? {
            names.extend(subdir.names(self)?);
        }
        Ok(names.into_iter().filter(|name| is_plain(name)).collect())
    }

    /// Where the index puts a package that is not at its [`Fetcher::conda_url`] (CEP 15).
    pub(super) fn relocated_package(&self, url: &Url) -> Option<Url> {
        let subdirs = self.subdirs.lock().unwrap_or_else(PoisonError::into_inner);
        let subdir = Arc::clone(subdirs.get(&url.join(".").ok()?)?);
        drop(subdirs);
        let file = file_name(url);
        let name = file.rsplitn(3, '-').nth(2)?.parse().ok()?;
        // All the packages of a subdir share one base, so any record tells it.
        let base = subdir.records(self, &name).ok()?.first()?.url.join(".").ok()?;
        file_in(&base, &file).ok().filter(|elsewhere| elsewhere != url)
    }

    /// The subdirs that exist, each with the position of its channel.
    fn open_channels(
        &self,
        channels: &[String],
        platform: Platform,
    ) -> Result<Vec<(usize, Arc<Subdir>)>> {
        let open = |(position, channel): (usize, &String)| {
            let subdirs =
                [self.subdir(channel, platform.as_str())?, self.subdir(channel, "noarch")?];
            let exist: Vec<_> =
                subdirs.par_iter().map(|s| s.exists(self)).collect::<Result<_>>()?;
            if !exist.contains(&true) {
                let url = redacted(&self.settings.channel_url(channel)?);
                return Err(anyhow!("there is no conda channel at {url}").hint(
                    "check the channel's name, and that MLPKG_CONDA_MIRROR is the folder above it",
                ));
            }
            let existing = subdirs.into_iter().zip(exist).filter(|(_, exists)| *exists);
            Ok(existing.map(|(subdir, _)| (position, subdir)).collect())
        };
        let opened: Vec<Vec<_>> =
            channels.par_iter().enumerate().map(open).collect::<Result<_>>()?;
        Ok(opened.concat())
    }

    fn subdir(&self, channel: &str, name: &str) -> Result<Arc<Subdir>> {
        let channel = self.transport.logins.take_from(&self.settings.channel_url(channel)?);
        let url = folder_in(&channel, name)?;
        let mut subdirs = self.subdirs.lock().unwrap_or_else(PoisonError::into_inner);
        let subdir = subdirs.entry(url.clone()).or_insert_with(|| Arc::new(Subdir::new(url, name)));
        Ok(Arc::clone(subdir))
    }
}
