//! The proxies and certificates that the user has already told conda and pip about.

use std::collections::BTreeMap;
use std::path::PathBuf;

use url::Url;

use super::condarc::Condarc;
use super::input::Setting;
use super::pip_conf::PipConf;
use crate::fetch::vars::Vars;
use crate::report;

/// The ways in which conda's config says no, or nothing.
const OFF: [&str; 7] = ["false", "no", "n", "off", "none", "0", ""];
/// The values of `ssl_verify` that ask for the usual roots.
const ON: [&str; 6] = ["true", "yes", "y", "on", "1", "truststore"];

/// It is read at the first connection, so a command that makes none does not pay for it.
#[derive(Default)]
pub struct Access {
    /// PEM files, or folders of them.
    pub certificates: Vec<PathBuf>,
    pub conda_proxies: BTreeMap<String, Setting>,
    pub pip_proxy: Option<Setting>,
    /// The origin of an `ssl_verify` that is off.
    unverified: Option<String>,
    trusted_hosts: Option<Setting>,
}

impl Access {
    /// A file that cannot be read only gets a warning here. Where it could name a place to fetch
    /// from, it has been an error before now.
    pub fn load(vars: Vars) -> Self {
        let ignore = |error: &anyhow::Error| {
            report::warn(format_args!("ignoring a config's proxies and certificates: {error:#}"));
        };
        let condarc = Condarc::load(vars).inspect_err(ignore).unwrap_or_default();
        let pip = PipConf::load(vars).inspect_err(ignore).unwrap_or_default();
        let mut access = Self {
            certificates: Vec::from_iter(pip.get("cert", vars).map(|cert| cert.path(vars))),
            conda_proxies: condarc.proxy_servers,
            pip_proxy: pip.get("proxy", vars),
            unverified: None,
            trusted_hosts: pip.get("trusted-host", vars),
        };
        match condarc.ssl_verify {
            Some(verify) if is_off(&verify) => access.unverified = Some(verify.origin),
            Some(verify) if !ON.contains(&&*verify.text.to_lowercase()) => {
                access.certificates.push(verify.path(vars));
            }
            _ => {}
        }
        access
    }

    /// The setting that asks for `url` to go unverified.
    pub fn asks_not_to_verify(&self, url: &Url) -> Option<&str> {
        let host = url.host_str()?;
        let with_port = format!("{host}:{}", url.port_or_known_default()?);
        let is_listed = |hosts: &&Setting| {
            let mut hosts = hosts.text.split_whitespace().map(str::to_lowercase);
            // Over plain HTTP, `trusted-host` only lets pip use the index at all.
            url.scheme() == "https" && hosts.any(|listed| listed == host || listed == with_port)
        };
        let by_pip = self.trusted_hosts.as_ref().filter(is_listed).map(|hosts| &*hosts.origin);
        by_pip.or(self.unverified.as_deref())
    }
}

pub fn is_off(setting: &Setting) -> bool {
    OFF.contains(&&*setting.text.to_lowercase())
}
