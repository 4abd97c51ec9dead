//! The HTTP clients, one for each proxy, each made when it is first needed.

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use anyhow::{Context, Result};
use reqwest::blocking::Client;
use reqwest::{NoProxy, Proxy, redirect};
use rustls::pki_types::CertificateDer;
use url::Url;

use super::failure::{Failure, TRUST_IT};
use super::proxies::{self, NamedServers};
use super::settings::access::Access;
use super::settings::input::Setting;
use super::{Network, tls};
use crate::report;

pub(super) struct Clients {
    network: Network,
    servers: NamedServers,
    access: LazyLock<Access>,
    certificates: OnceLock<Vec<CertificateDer<'static>>>,
    /// By the proxy's address, and by whether the client trusts any certificate.
    made: Mutex<HashMap<(Option<String>, bool), Client>>,
    /// The settings that the user has been told are not obeyed.
    refused: Mutex<HashSet<String>>,
    /// A `Fetcher` has a client's auto traits, so that the library promises no more than it did.
    _traits: PhantomData<Client>,
}

impl Clients {
    pub fn new(network: Network, servers: NamedServers, read_access: fn() -> Access) -> Self {
        Self {
            network,
            servers,
            access: LazyLock::new(read_access),
            certificates: OnceLock::new(),
            made: Mutex::default(),
            refused: Mutex::default(),
            _traits: PhantomData,
        }
    }

    pub fn for_url(&self, url: &Url) -> Result<Client> {
        if let Some(origin) = self.access.asks_not_to_verify(url)
            && self.refused.lock().unwrap_or_else(PoisonError::into_inner).insert(origin.into())
        {
            report::warn(format_args!(
                "ignoring {origin}: verification of certificates cannot be turned off; {TRUST_IT}"
            ));
        }
        let proxy = self.proxy(url);
        // Loading the roots takes longer than a whole request on a local network.
        let with_tls = url.scheme() == "https" || proxy.is_some();
        let key = (proxy.as_ref().map(|proxy| proxy.text.clone()), with_tls);
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = made.get(&key) {
            return Ok(client.clone());
        }
        let client = self.make(proxy, with_tls)?;
        made.insert(key, client.clone());
        Ok(client)
    }

    /// Explains a request that got no answer, with the setting of conda's or pip's that bears on it.
    pub fn unreachable(&self, url: &Url, error: reqwest::Error) -> Failure {
        let failure = Failure::unreachable(url, error);
        let advice = if failure.is_transient() {
            let usual = proxies::from_variables(&self.network, url);
            self.proxy(url).filter(|proxy| Some(proxy) != usual.as_ref()).map(|proxy| {
                format!("{} sets a proxy; to go around it, list the host in NO_PROXY", proxy.origin)
            })
        } else {
            let origin = self.access.asks_not_to_verify(url);
            origin.map(|origin| format!("{origin} does not turn off verification in mlpkg"))
        };
        advice.into_iter().fold(failure, Failure::with_hint)
    }

    fn proxy(&self, url: &Url) -> Option<Setting> {
        if self.network.no_proxy.split(',').any(|entry| entry.trim() == "*") {
            return None;
        }
        let usual = proxies::from_variables(&self.network, url);
        proxies::choose(url, usual, &self.access, &self.servers)
    }

    /// A client that neither follows redirects nor decodes bodies. It speaks HTTP/1.1, so that each
    /// parallel download has a connection of its own. It trusts no certificate unless `with_tls`.
    fn make(&self, proxy: Option<Setting>, with_tls: bool) -> Result<Client> {
        let paths = self.network.certificates.iter().chain(&self.access.certificates);
        let trusted =
            with_tls.then(|| self.certificates.get_or_init(|| tls::load_certificates(paths)));
        let mut builder = Client::builder()
            .user_agent(concat!("mlpkg/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls::trusting(trusted.cloned().unwrap_or_default())?)
            .redirect(redirect::Policy::none())
            .timeout(self.network.stall_timeout)
            .http1_only()
            .no_gzip()
            .no_proxy();
        if let Some(Setting { text, origin }) = proxy {
            // The library's message would quote the URL.
            let proxy = Proxy::all(text).ok().with_context(|| format!("{origin} is not a URL"))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&self.network.no_proxy)));
        }
        builder.build().context("cannot start the HTTP client")
    }
}
