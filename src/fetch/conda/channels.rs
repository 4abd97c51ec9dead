//! From a channel's name to the subdirs that hold its packages.

use std::sync::{Arc, PoisonError};

use anyhow::{Error, Result, anyhow};

use super::subdir::Subdir;
use crate::error::Hint;
use crate::fetch::urls::folder_in;
use crate::fetch::{Fetcher, redacted};
use crate::lock::channel_name;
use crate::names::platform::Platform;
use crate::os::parallel::{self, SMALL_REQUESTS};

const GIVE_A_LOGIN: &str = "if it needs a login, give one in ~/.netrc or in the mirror's URL";

impl Fetcher {
    /// Adds each 403 that was taken to mean "not there" to an error about what `channels` lack.
    pub(crate) fn with_refusals(
        &self,
        error: Error,
        channels: &[String],
        platform: Platform,
    ) -> Error {
        let subdirs = self.subdirs_for(channels, platform).unwrap_or_default();
        let refused = subdirs.iter().filter(|(_, subdir)| subdir.is_forbidden());
        refused.fold(error, |error, (_, subdir)| {
            let url = redacted(&subdir.url);
            error.hint(format!("{url} answered 403 Forbidden, and counts as empty; {GIVE_A_LOGIN}"))
        })
    }

    /// The subdirs that exist, each with the position of its channel.
    pub(super) fn open_channels(
        &self,
        channels: &[String],
        platform: Platform,
    ) -> Result<Vec<(usize, Arc<Subdir>)>> {
        let wanted = self.subdirs_for(channels, platform)?;
        let opened = parallel::map_on(SMALL_REQUESTS, &wanted, |(position, subdir)| {
            let exists = subdir.exists(&self.cache);
            let exists = exists.map_err(|error| self.with_others(error, &channels[*position]))?;
            Ok(exists.then(|| (*position, Arc::clone(subdir))))
        })?;
        let opened: Vec<_> = opened.into_iter().flatten().collect();
        let is_absent = |position: &usize| opened.iter().all(|(other, _)| other != position);
        let Some((absent, first)) = wanted.iter().find(|(position, _)| is_absent(position)) else {
            return Ok(opened);
        };
        let url = redacted(&first.url.join("..")?).to_string();
        let message = format!("there is no conda channel at {}", url.trim_end_matches('/'));
        let is_forbidden =
            wanted.iter().any(|(position, subdir)| position == absent && subdir.is_forbidden());
        let error = match is_forbidden {
            true => anyhow!("{message}\nthe server answered 403 Forbidden").hint(GIVE_A_LOGIN),
            false => anyhow!(message),
        };
        let advice = "check the channel's name, and that MLPKG_CONDA_MIRROR is the folder above it";
        Err(self.with_others(error.hint(advice), &channels[*absent]))
    }

    /// The subdir `name` of each channel that `channel` stands for. There is at least one.
    pub(super) fn subdirs_of(&self, channel: &str, name: &str) -> Result<Vec<Arc<Subdir>>> {
        let members = self.more.channels.members(channel).into_iter();
        let subdirs =
            members.map(|member| self.subdir(member, name)).collect::<Result<Vec<_>>>()?;
        if let [first, others @ ..] = &subdirs[..] {
            let mut siblings = first.siblings.lock().unwrap_or_else(PoisonError::into_inner);
            siblings.extend(others.iter().map(|other| other.url.clone()));
        }
        Ok(subdirs)
    }

    /// The subdirs to look in, each with the position of its channel.
    fn subdirs_for(
        &self,
        channels: &[String],
        platform: Platform,
    ) -> Result<Vec<(usize, Arc<Subdir>)>> {
        let mut subdirs = Vec::new();
        for (position, channel) in channels.iter().enumerate() {
            for name in [platform.as_str(), "noarch"] {
                let found = self.subdirs_of(channel, name)?;
                subdirs.extend(found.into_iter().map(|subdir| (position, subdir)));
            }
        }
        Ok(subdirs)
    }

    fn subdir(&self, channel: &str, name: &str) -> Result<Arc<Subdir>> {
        let mirrors = self.settings.channel_urls(&self.more, channel)?;
        let mirrors: Vec<_> =
            mirrors.iter().map(|url| self.transport.logins.take_from(url)).collect();
        self.transport.failover.add(&mirrors);
        let url = folder_in(&mirrors[0], name)?;
        let mut subdirs = self.subdirs.lock().unwrap_or_else(PoisonError::into_inner);
        let subdir = subdirs.entry(url.clone()).or_insert_with(|| Arc::new(Subdir::new(url, name)));
        Ok(Arc::clone(subdir))
    }

    /// Where `channel` cannot be read, the site may have a mirror of it under another name.
    fn with_others(&self, error: Error, channel: &str) -> Error {
        let names = self.more.channels.names();
        if names.is_empty() || names.contains(&channel_name(channel)) {
            return error;
        }
        let names = Vec::from_iter(names);
        error.hint(format!(
            "to use the channels of your .condarc, put `channels = {names:?}` in the manifest"
        ))
    }
}
