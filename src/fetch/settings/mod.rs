//! Where packages come from: mlpkg's variables, then its config, then conda's and pip's.

mod condarc;
mod defaults;
mod input;
mod pip_conf;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use url::Url;

use self::condarc::Condarc;
use self::input::{location, read_config};
use super::Network;
use super::urls::parse_location;
use super::vars::Vars;
use crate::lock::is_address;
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

impl Settings {
    pub fn load() -> Result<Self> {
        Self::from_vars(|name| std::env::var(name).ok())
    }

    /// Like [`Settings::load`], with `lookup` in place of the environment.
    pub fn from_vars(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let vars = Vars(&lookup);
        let config = Config::load(vars)?;
        let own = |variable: &str, key: &str, configured: Option<String>| match vars.get(variable) {
            Some(text) => location(&text, variable).map(Some),
            None => configured
                .map(|text| location(&text, &format!("`{key}` in mlpkg's config.toml")))
                .transpose(),
        };

        let condarc = match own("MLPKG_CONDA_MIRROR", "conda-mirror", config.conda_mirror)? {
            Some(mirror) => Condarc { channel_alias: Some(mirror), ..Condarc::default() },
            None => Condarc::load(vars)?,
        };
        let pypi_index = match own("MLPKG_PYPI_INDEX", "pypi-index", config.pypi_index)? {
            Some(index) => index,
            None => pip_conf::index_url(vars)?.map_or_else(defaults::pypi_index, Ok)?,
        };
        Ok(Self {
            conda_mirror: condarc.channel_alias.unwrap_or_else(defaults::conda_mirror),
            custom_channels: condarc.custom_channels,
            pypi_index,
            source_mirror: own("MLPKG_SOURCE_MIRROR", "source-mirror", config.source_mirror)?,
            network: Network::from_vars(vars)?,
        })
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

    /// The folder that holds a channel's subdirs. A channel is a name, a URL or an absolute path.
    pub(super) fn channel_url(&self, channel: &str) -> Result<Url> {
        let public = format!("{}/", defaults::conda_mirror().as_str().trim_end_matches('/'));
        // The public registry's URL for a channel means its name, so that a mirror covers it too.
        let channel = channel.strip_prefix(&public).unwrap_or(channel);
        if is_address(channel) {
            return location(channel, "a channel");
        }
        let name = channel.trim_end_matches('/');
        let custom = self.custom_channels.iter().rfind(|(key, _)| Path::new(name).starts_with(key));
        super::urls::file_in(custom.map_or(&self.conda_mirror, |(_, base)| base), name)
    }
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
