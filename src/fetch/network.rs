//! How to reach servers: proxies, trusted certificates and patience.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::blocking::Client;
use reqwest::{NoProxy, Proxy, redirect};
use rustls::{ClientConfig, RootCertStore};
use rustls_native_certs::load_certs_from_paths;
use url::Url;

use super::vars::Vars;
use crate::report;

/// Where the families of Debian, SUSE and Alpine, and of Red Hat, keep their roots.
const SYSTEM_CERTIFICATES: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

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
        let folders = vars.paths("SSL_CERT_DIR");
        Ok(Self {
            http_proxy: either_case("http_proxy").or_else(|| either_case("all_proxy")),
            https_proxy: either_case("https_proxy").or_else(|| either_case("all_proxy")),
            no_proxy: either_case("no_proxy").unwrap_or_default(),
            certificates: vars.path("SSL_CERT_FILE").into_iter().chain(folders).collect(),
            netrc: vars.path("NETRC").or_else(|| vars.in_home(".netrc")),
            retries: number("MLPKG_RETRIES")?.unwrap_or(defaults.retries),
            backoff: defaults.backoff,
            stall_timeout: number("MLPKG_STALL_TIMEOUT")?
                .map_or(defaults.stall_timeout, |seconds| {
                    Duration::from_secs(seconds.max(1).into())
                }),
        })
    }

    /// A client that neither follows redirects nor decodes bodies. It speaks HTTP/1.1, so that each
    /// parallel download has a connection of its own. It trusts no certificate unless `with_tls`.
    pub(super) fn client(&self, with_tls: bool) -> Result<Client> {
        let roots = if with_tls { self.roots() } else { RootCertStore::empty() };
        let mut builder = Client::builder()
            .user_agent(concat!("mlpkg/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls(roots)?)
            .redirect(redirect::Policy::none())
            .timeout(self.stall_timeout)
            .http1_only()
            .no_gzip()
            .no_proxy();
        if !self.no_proxy.split(',').any(|entry| entry.trim() == "*") {
            let proxies = [
                ("HTTP_PROXY", self.http_proxy.as_ref().map(Proxy::http)),
                ("HTTPS_PROXY", self.https_proxy.as_ref().map(Proxy::https)),
            ];
            for (name, proxy) in proxies {
                let Some(proxy) = proxy else { continue };
                // The library's message would quote the URL.
                let proxy =
                    proxy.ok().with_context(|| format!("{name} or ALL_PROXY is not a URL"))?;
                builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.no_proxy)));
            }
        }
        builder.build().context("cannot start the HTTP client")
    }

    /// Loading the roots takes longer than a whole request on a local network. A proxy may need them.
    pub(super) fn may_need_tls(&self, url: &Url) -> bool {
        url.scheme() == "https" || self.http_proxy.is_some()
    }

    fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        for folder in SYSTEM_CERTIFICATES {
            roots.add_parsable_certificates(
                load_certs_from_paths(None, Some(folder.as_ref())).certs,
            );
        }
        for path in &self.certificates {
            let found = if path.is_dir() {
                load_certs_from_paths(None, Some(path))
            } else {
                load_certs_from_paths(Some(path), None)
            };
            if found.certs.is_empty() {
                report::warn(format_args!("found no certificate in {}", path.display()));
            }
            roots.add_parsable_certificates(found.certs);
        }
        roots
    }
}

fn tls(roots: RootCertStore) -> Result<ClientConfig> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is simple to build")]
    let provider = rustls::crypto::ring::default_provider();
    Ok(ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}
