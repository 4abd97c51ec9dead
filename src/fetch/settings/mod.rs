//! Where packages come from: mlpkg's variables, then its config, then conda's and pip's.

pub(super) mod access;
mod channels;
mod condarc;
pub(super) mod defaults;
pub(super) mod input;
mod pip_conf;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use url::Url;

use self::channels::ChannelPlaces;
use self::condarc::Condarc;
use self::input::{location, read_config};
use self::pip_conf::PipConf;
use super::Network;
use super::urls::{file_in, parse_location};
use super::vars::Vars;
use crate::lock::is_address;
use crate::report;
use crate::secret::without_login;
use crate::text::mistake::line_of_error;

/// The settings are not `Debug`, since the URLs may hold passwords.
#[derive(Clone)]
pub struct Settings {
    /// The folder above `conda-forge/`.
    pub conda_mirror: Url,
    /// Channels that live under another folder than `conda_mirror`, by name.
    pub custom_channels: BTreeMap<String, Url>,
    pub pypi_index: Url,
    /// Serves each source at `<base>/<sha256>`.
    pub source_mirror: Option<Url>,
    pub network: Network,
}

/// The places that packages come from, as far as the released [`Settings`] have no field for them.
#[derive(Default)]
pub(super) struct MorePlaces {
    pub channels: ChannelPlaces,
    pub extra_indexes: Vec<Url>,
}

impl Settings {
    pub fn load() -> Result<Self> {
        Self::from_vars(|name| std::env::var(name).ok())
    }

    /// The same on every machine.
    pub(crate) fn unconfigured() -> Result<Self> {
        Ok(Self {
            conda_mirror: defaults::conda_mirror(),
            custom_channels: BTreeMap::new(),
            pypi_index: defaults::pypi_index()?,
            source_mirror: None,
            network: Network::default(),
        })
    }

    /// Like [`Settings::load`], with `lookup` in place of the environment.
    pub fn from_vars(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        Ok(Self::with_more_places(Vars(&lookup))?.0)
    }

    /// A channel's name if it lies in the mirror or the public registry, else what was given.
    pub fn shortest_channel(&self, channel: &str) -> String {
        let channel = channel.trim_end_matches('/');
        let under = |base: &Url| channel.strip_prefix(&(folder_text(base) + "/"));
        under(&self.conda_mirror).or(under(&defaults::conda_mirror())).unwrap_or(channel).into()
    }

    /// Whether `address` is the configured index, or the public one that it stands for.
    pub fn is_usual_index(&self, address: &str) -> bool {
        let usual = [Some(self.pypi_index.clone()), defaults::pypi_index().ok()];
        parse_location(address).is_ok_and(|url| {
            usual.iter().flatten().any(|index| folder_text(index) == folder_text(&url))
        })
    }

    /// Where mlpkg has a mirror of its own, the other tool's config is not looked at.
    pub(super) fn with_more_places(vars: Vars) -> Result<(Self, MorePlaces)> {
        let config = Config::load(vars)?;
        let own = |variable: &str, key: &str, configured: Option<String>| match vars.get(variable) {
            Some(text) => location(&text, variable).map(Some),
            None => configured
                .map(|text| location(&text, &format!("`{key}` in mlpkg's config.toml")))
                .transpose(),
        };

        let own_mirror = own("MLPKG_CONDA_MIRROR", "conda-mirror", config.conda_mirror)?;
        let condarc = if own_mirror.is_some() { Condarc::default() } else { Condarc::load(vars)? };
        let alias = condarc.channel_alias.as_ref().map(|alias| alias.location()).transpose()?;
        let custom_channels = (condarc.custom_channels.iter())
            .map(|(name, base)| Ok((name.clone(), base.location()?)))
            .collect::<Result<_>>()?;
        let (pypi_index, extra_indexes) =
            match own("MLPKG_PYPI_INDEX", "pypi-index", config.pypi_index)? {
                Some(index) => (index, Vec::new()),
                None => indexes_of_pip(vars)?,
            };
        let settings = Self {
            conda_mirror: own_mirror.or(alias).unwrap_or_else(defaults::conda_mirror),
            custom_channels,
            pypi_index,
            source_mirror: own("MLPKG_SOURCE_MIRROR", "source-mirror", config.source_mirror)?,
            network: Network::from_vars(vars)?,
        };
        Ok((settings, MorePlaces { channels: ChannelPlaces::of(condarc), extra_indexes }))
    }

    /// The mirrors of a channel, each a folder that holds its subdirs. There is at least one. A
    /// channel is a name, a URL or an absolute path.
    pub(super) fn channel_urls(&self, more: &MorePlaces, channel: &str) -> Result<Vec<Url>> {
        let public = format!("{}/", defaults::conda_mirror().as_str().trim_end_matches('/'));
        // The public registry's URL for a channel means its name, so that a mirror covers it too.
        let channel = channel.strip_prefix(&public).unwrap_or(channel);
        if is_address(channel) {
            return Ok(vec![location(channel, "a channel")?]);
        }
        let name = channel.trim_end_matches('/');
        let Self { conda_mirror, custom_channels, .. } = self;
        if let Some((_, base)) =
            custom_channels.iter().rfind(|(key, _)| Path::new(name).starts_with(key))
        {
            return Ok(vec![file_in(base, name)?]);
        }
        let mirrors = more.channels.mirrors(name)?;
        if mirrors.is_empty() { Ok(vec![file_in(conda_mirror, name)?]) } else { Ok(mirrors) }
    }

    pub(super) fn conda_urls(&self, more: &MorePlaces) -> Vec<Url> {
        let bases = [&self.conda_mirror].into_iter().chain(self.custom_channels.values());
        bases.cloned().chain(more.channels.urls()).collect()
    }

    pub(super) fn pypi_urls(&self, more: &MorePlaces) -> Vec<Url> {
        more.extra_indexes.iter().chain([&self.pypi_index]).cloned().collect()
    }
}

/// pip's index, and its extra ones.
fn indexes_of_pip(vars: Vars) -> Result<(Url, Vec<Url>)> {
    let pip = PipConf::load(vars)?;
    let index = match pip.get("index-url", vars) {
        Some(index) => index.location()?,
        None => defaults::pypi_index()?,
    };
    let mut extras = Vec::<Url>::new();
    if let Some(list) = pip.get("extra-index-url", vars) {
        for text in list.text.split_whitespace() {
            let known = || extras.iter().chain([&index]).map(folder_text);
            match location(text, &list.origin) {
                Ok(url) if known().any(|other| other == folder_text(&url)) => {}
                Ok(url) => extras.push(url),
                // pip goes on without it too.
                Err(error) => report::warn(format_args!("ignoring an index: {error:#}")),
            }
        }
    }
    Ok((index, extras))
}

/// Other keys are for other parts of mlpkg.
#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Config {
    conda_mirror: Option<String>,
    pypi_index: Option<String>,
    source_mirror: Option<String>,
}

impl Config {
    fn load(vars: Vars) -> Result<Self> {
        let Some(path) = vars.in_config_home("mlpkg/config.toml") else {
            return Ok(Self::default());
        };
        let text = read_config(&path)?;
        // The full message would quote the line, which may hold a password.
        toml::from_str(&text).map_err(|error| {
            let line = line_of_error(&error, &text);
            anyhow!("cannot read {}, line {line}: {}", path.display(), error.message())
        })
    }
}

fn folder_text(url: &Url) -> String {
    without_login(url).as_str().trim_end_matches('/').into()
}
