//! Which proxy, if any, a request goes through.

use std::collections::HashSet;
use std::sync::LazyLock;

use url::{Origin, Url};

use super::Network;
use super::settings::access::{Access, is_off};
use super::settings::input::Setting;
use super::settings::{MorePlaces, Settings, defaults};

static PUBLIC_PYPI: LazyLock<Option<Origin>> =
    LazyLock::new(|| Some(defaults::pypi_index().ok()?.origin()));

/// The servers that the settings name, by what they serve.
pub(super) struct NamedServers {
    conda: HashSet<Origin>,
    pypi: HashSet<Origin>,
    sources: Option<Origin>,
}

impl NamedServers {
    pub fn of(settings: &Settings, more: &MorePlaces) -> Self {
        Self {
            conda: settings.conda_urls(more).iter().map(Url::origin).collect(),
            pypi: settings.pypi_urls(more).iter().map(Url::origin).collect(),
            sources: settings.source_mirror.as_ref().map(Url::origin),
        }
    }
}

/// The proxy that the variables give for `url`.
pub(super) fn from_variables(network: &Network, url: &Url) -> Option<Setting> {
    let (name, proxy) = match url.scheme() {
        "https" => ("HTTPS_PROXY", &network.https_proxy),
        _ => ("HTTP_PROXY", &network.http_proxy),
    };
    Some(Setting { text: proxy.clone()?, origin: format!("{name} or ALL_PROXY") })
}

/// Picks between the `usual` proxy, from the variables, and those of conda and pip.
pub(super) fn choose(
    url: &Url,
    usual: Option<Setting>,
    access: &Access,
    servers: &NamedServers,
) -> Option<Setting> {
    let in_condarc = |suffix: &str| {
        let mut keys = [url.scheme(), "all"].into_iter().map(|scheme| format!("{scheme}{suffix}"));
        keys.find_map(|key| access.conda_proxies.get(&key))
    };
    if let Some(for_host) = in_condarc(&format!("://{}", url.host_str()?)) {
        return Some(for_host.clone()).filter(|proxy| !is_off(proxy));
    }
    let conda = in_condarc("").filter(|proxy| !is_off(proxy));
    let pip = access.pip_proxy.as_ref();
    if usual.is_some() || conda.or(pip).is_none() {
        return usual;
    }
    let origin = url.origin();
    // A site's own mirror is often out of the reach of the proxy that the other tool uses to get
    // out. Any other server may be out of reach without that proxy.
    let configured = match (servers.conda.contains(&origin), servers.pypi.contains(&origin)) {
        _ if origin == defaults::conda_mirror().origin() => conda.or(pip),
        _ if PUBLIC_PYPI.as_ref() == Some(&origin) => pip.or(conda),
        (true, false) => conda,
        (false, true) => pip,
        (false, false) if servers.sources.as_ref() == Some(&origin) => None,
        _ => pip.or(conda),
    };
    configured.cloned()
}
