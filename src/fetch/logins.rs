//! Which login, if any, goes with a request.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use netrc::Netrc;
use url::Url;

use super::urls::decode;
use crate::mutex;
use crate::report;
use crate::secret::without_login;

#[derive(Clone)]
pub(super) struct Login {
    pub user: String,
    pub password: String,
}

pub(super) struct Logins {
    /// By the URL that held them.
    given: Mutex<BTreeMap<Url, Login>>,
    netrc_path: Option<PathBuf>,
    netrc: OnceLock<Option<Netrc>>,
}

impl Logins {
    pub fn new(netrc_path: Option<PathBuf>) -> Self {
        Self { given: Mutex::default(), netrc_path, netrc: OnceLock::new() }
    }

    /// Removes the login from `url`, and keeps it for later requests to the same origin.
    pub fn take_from(&self, url: &Url) -> Url {
        let bare = without_login(url);
        if bare != *url {
            let password = decode(url.password().unwrap_or_default());
            let login = Login { user: decode(url.username()), password };
            mutex::lock(&self.given).insert(bare.clone(), login);
        }
        bare
    }

    /// The login for `url`, to which a request for `asked` has led.
    pub fn find(&self, url: &Url, asked: &Url) -> Option<Login> {
        self.given_for(url).or_else(|| self.in_netrc(url, asked))
    }

    /// One server may hold a channel and an index with a login each: the nearest path wins.
    fn given_for(&self, url: &Url) -> Option<Login> {
        let shared_parts = |other: &Url| {
            other.path().split('/').zip(url.path().split('/')).take_while(|(a, b)| a == b).count()
        };
        let given = mutex::lock(&self.given);
        let candidates = given.iter().filter(|(holder, _)| holder.origin() == url.origin());
        candidates.max_by_key(|(holder, _)| shared_parts(holder)).map(|(_, login)| login.clone())
    }

    fn in_netrc(&self, url: &Url, asked: &Url) -> Option<Login> {
        if asked.scheme() == "https" && url.scheme() != "https" {
            return None;
        }
        let netrc = self.netrc.get_or_init(|| read_netrc(self.netrc_path.as_ref()?)).as_ref()?;
        let default = netrc.hosts.get("default").filter(|_| url.origin() == asked.origin());
        let entry = netrc.hosts.get(url.host_str()?).or(default)?;
        Some(Login { user: entry.login.clone(), password: entry.password.clone() })
    }
}

fn read_netrc(path: &Path) -> Option<Netrc> {
    if !path.exists() {
        return None;
    }
    // The parser's own message quotes the file, passwords included.
    let netrc = fs_err::read_to_string(path).ok().and_then(|text| text.parse().ok());
    if netrc.is_none() {
        report::warn(format_args!("ignoring {}: it is unreadable or malformed", path.display()));
    }
    netrc
}
