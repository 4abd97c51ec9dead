//! Conda channels: a folder per platform (a subdir), each with an index of its packages.

mod paths;
mod shards;
pub(super) mod subdir;

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError};

use anyhow::{Result, anyhow};
use rattler_conda_types::{PackageName, RepoDataRecord};
use url::Url;

use self::subdir::Subdir;
use super::urls::{file_in, file_name, folder_in};
use super::{Fetcher, redacted};
use crate::error::Hint;
use crate::names::name::is_plain;
use crate::names::platform::Platform;
use crate::os::parallel::{self, SMALL_REQUESTS};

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
        let subdirs = self.open_channels(channels, platform)?;
        let mut found = vec![Vec::new(); channels.len()];
        let mut seen: BTreeSet<_> = names.iter().map(|n| n.as_normalized().to_owned()).collect();
        let mut wanted = names.to_vec();
        wanted.sort();
        wanted.dedup();
        while !wanted.is_empty() {
            for (channel, records) in self.look_up(&subdirs, &std::mem::take(&mut wanted))? {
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
        let found = self.look_up(&self.open_channels(channels, platform)?, names)?;
        Ok(found.into_iter().flat_map(|(_, records)| records).collect())
    }

    /// The name of every package in `channels`, sorted.
    pub fn conda_names(&self, channels: &[String], platform: Platform) -> Result<Vec<String>> {
        let mut names = BTreeSet::new();
        for (_, subdir) in self.open_channels(channels, platform)? {
            names.extend(subdir.names(&self.cache)?);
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
        let base = subdir.records(&self.cache, &name).ok()?.first()?.url.join(".").ok()?;
        file_in(&base, &file).ok().filter(|elsewhere| elsewhere != url)
    }

    /// The records of each name in each subdir, with the position of its channel.
    fn look_up(
        &self,
        subdirs: &[(usize, Arc<Subdir>)],
        names: &[PackageName],
    ) -> Result<Vec<(usize, Vec<RepoDataRecord>)>> {
        // A flat index is on disk by now, and only has to be parsed.
        let is_sharded = subdirs.iter().any(|(_, subdir)| subdir.shards(&self.cache).is_some());
        let threads = if is_sharded { SMALL_REQUESTS } else { rayon::current_num_threads() };
        let lookups =
            subdirs.iter().flat_map(|subdir| names.iter().map(move |name| (subdir, name)));
        parallel::map_on(threads, &Vec::from_iter(lookups), |((channel, subdir), name)| {
            Ok((*channel, subdir.records(&self.cache, name)?))
        })
    }

    /// The subdirs that exist, each with the position of its channel.
    fn open_channels(
        &self,
        channels: &[String],
        platform: Platform,
    ) -> Result<Vec<(usize, Arc<Subdir>)>> {
        let both = |position| [(position, platform.as_str()), (position, "noarch")];
        let wanted: Vec<_> = (0..channels.len()).flat_map(both).collect();
        let opened = parallel::map_on(SMALL_REQUESTS, &wanted, |&(position, name)| {
            let subdir = self.subdir(&channels[position], name)?;
            Ok(subdir.exists(&self.cache)?.then_some((position, subdir)))
        })?;
        for (channel, subdirs) in channels.iter().zip(opened.chunks(2)) {
            if subdirs.iter().all(Option::is_none) {
                let url = redacted(&self.settings.channel_url(channel)?);
                return Err(anyhow!("there is no conda channel at {url}").hint(
                    "check the channel's name, and that MLPKG_CONDA_MIRROR is the folder above it",
                ));
            }
        }
        Ok(opened.into_iter().flatten().collect())
    }

    fn subdir(&self, channel: &str, name: &str) -> Result<Arc<Subdir>> {
        let channel = self.transport.logins.take_from(&self.settings.channel_url(channel)?);
        let url = folder_in(&channel, name)?;
        let mut subdirs = self.subdirs.lock().unwrap_or_else(PoisonError::into_inner);
        let subdir = subdirs.entry(url.clone()).or_insert_with(|| Arc::new(Subdir::new(url, name)));
        Ok(Arc::clone(subdir))
    }
}
