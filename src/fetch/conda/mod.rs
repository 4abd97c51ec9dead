//! Conda channels: a folder per platform (a subdir), each with an index of its packages.

mod channels;
mod flat;
mod paths;
mod shards;
pub(super) mod subdir;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, PoisonError};

use anyhow::Result;
use rattler_conda_types::{PackageName, RepoDataRecord};
use url::Url;

use self::subdir::Subdir;
use super::Fetcher;
use super::urls::{file_in, file_name};
use crate::names::name::is_plain;
use crate::names::platform::Platform;
use crate::os::parallel::{self, SMALL_REQUESTS};

impl Fetcher {
    /// Where a package lies. This reads no index, so installing from a lock needs none.
    pub fn conda_url(&self, channel: &str, subdir: &str, file: &str) -> Result<Url> {
        file_in(&self.subdirs_of(channel, subdir)?[0].url, file)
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
        // The channels that one name stands for may hold the same file, which the solver refuses.
        let mut files = HashSet::new();
        let mut seen: BTreeSet<_> = names.iter().map(|n| n.as_normalized().to_owned()).collect();
        let mut wanted = names.to_vec();
        wanted.sort();
        wanted.dedup();
        while !wanted.is_empty() {
            for (channel, records) in self.look_up(&subdirs, &std::mem::take(&mut wanted))? {
                for mut record in records {
                    let package = &record.package_record;
                    if self.more.channels.is_multichannel(&channels[channel])
                        && !files.insert((channel, record.identifier.to_string()))
                    {
                        continue;
                    }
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

    /// Where an index puts a package that is not at its [`Fetcher::conda_url`]: under another base
    /// (CEP 15), or in another of the channels that one name stands for.
    pub(super) fn relocated_package(&self, url: &Url) -> Option<Url> {
        let subdir_at = |folder: &Url| {
            self.subdirs.lock().unwrap_or_else(PoisonError::into_inner).get(folder).cloned()
        };
        let subdir = subdir_at(&url.join(".").ok()?)?;
        let file = file_name(url);
        let name = file.rsplitn(3, '-').nth(2)?.parse().ok()?;
        let records = |subdir: &Subdir| subdir.records(&self.cache, &name).unwrap_or_default();
        let siblings = subdir.siblings.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut in_siblings =
            siblings.iter().filter_map(subdir_at).flat_map(|other| records(&other));
        if let Some(record) = in_siblings.find(|record| record.identifier.to_string() == file) {
            return Some(record.url);
        }
        // All the packages of a subdir share one base, so any record tells it.
        let base = records(&subdir).first()?.url.join(".").ok()?;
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
}
