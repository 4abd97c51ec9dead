//! The public registries, as rattler knows them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rattler_conda_types::ChannelConfig;
use rattler_lock::{DEFAULT_ENVIRONMENT_NAME, LockFile};
use url::Url;

pub fn conda_mirror() -> Url {
    ChannelConfig::default_with_root_dir(PathBuf::new()).channel_alias
}

/// rattler has no constant for this, but fills it in when a locked wheel names no index.
pub fn pypi_index() -> Result<Url> {
    const LOCK: &str = "\
version: 7
platforms: [{name: linux-64}]
environments:
  default:
    channels: []
    packages: {linux-64: [{pypi: 'https://example.invalid/a-1-py3-none-any.whl'}]}
packages: [{pypi: 'https://example.invalid/a-1-py3-none-any.whl', name: a, version: '1'}]
";
    let lock = LockFile::from_str_with_base_directory(LOCK, None)?;
    let index = lock.platform("linux-64").and_then(|platform| {
        let environment = lock.environment(DEFAULT_ENVIRONMENT_NAME)?;
        let package = environment.packages(platform)?.next()?;
        package.as_pypi()?.as_wheel()?.index_url.clone()
    });
    index.context("there is no default PyPI index; set MLPKG_PYPI_INDEX")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_defaults_are_secure_urls() {
        let index = pypi_index().unwrap();
        assert_eq!((index.scheme(), index.path()), ("https", "/simple"));
        assert_ne!(index.host_str(), Some("example.invalid"));
        assert_eq!(conda_mirror().scheme(), "https");
    }
}
