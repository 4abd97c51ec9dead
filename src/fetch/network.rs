//! How to reach servers: proxies, trusted certificates and patience.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::vars::Vars;

/// Not `Debug`, since a proxy's URL may hold a password.
#[derive(Clone)]
pub struct Network {
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    /// Hosts, domains and address ranges, with commas between them.
    pub no_proxy: String,
    /// PEM files, or folders of them, trusted beside the system's roots.
    pub certificates: Vec<PathBuf>,
    pub netrc: Option<PathBuf>,
    /// How many times in a row a failed request is repeated.
    pub retries: u32,
    /// The pause before the first retry. It doubles each time.
    pub backoff: Duration,
    /// How long a server may stay silent.
    pub stall_timeout: Duration,
}

impl Default for Network {
    fn default() -> Self {
        Self {
            http_proxy: None,
            https_proxy: None,
            no_proxy: String::new(),
            certificates: Vec::new(),
            netrc: None,
            retries: 5,
            backoff: Duration::from_millis(250),
            stall_timeout: Duration::from_secs(30),
        }
    }
}

impl Network {
    pub(super) fn from_vars(vars: Vars) -> Result<Self> {
        let either_case = |name: &str| vars.get(name).or_else(|| vars.get(&name.to_uppercase()));
        let number = |name: &str| {
            let parsed = vars.get(name).map(|text| text.parse::<u32>());
            parsed.transpose().with_context(|| format!("{name} must be a whole number"))
        };
        let defaults = Self::default();
        let files = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
        let files = files.into_iter().filter_map(|name| vars.path(name));
        Ok(Self {
            http_proxy: either_case("http_proxy").or_else(|| either_case("all_proxy")),
            https_proxy: either_case("https_proxy").or_else(|| either_case("all_proxy")),
            no_proxy: either_case("no_proxy").unwrap_or_default(),
            certificates: files.chain(vars.paths("SSL_CERT_DIR")).collect(),
            netrc: vars.path("NETRC").or_else(|| vars.in_home(".netrc")),
            retries: number("MLPKG_RETRIES")?.unwrap_or(defaults.retries),
            backoff: defaults.backoff,
            stall_timeout: number("MLPKG_STALL_TIMEOUT")?
                .map_or(defaults.stall_timeout, |seconds| {
                    Duration::from_secs(seconds.max(1).into())
                }),
        })
    }
}
