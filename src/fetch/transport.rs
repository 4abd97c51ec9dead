//! One request, of a server or a local file: redirects, logins, and when to try again.

use std::io::{ErrorKind, Read, Seek};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use reqwest::StatusCode;
use reqwest::header::{self, HeaderMap, HeaderName};
use url::Url;

use super::Network;
use super::clients::Clients;
use super::failover::Failover;
use super::failure::{Failure, FailureKind};
use super::logins::Logins;
use super::urls::is_remote;

const MAX_REDIRECTS: usize = 10;
/// In bytes a second.
const SLOWEST_UPLOAD: u64 = 20_000;
const MAX_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Transport {
    pub logins: Logins,
    pub failover: Failover,
    pub offline: bool,
    network: Network,
    clients: Clients,
}

/// A success, or "not modified".
pub(super) struct HttpReply {
    /// Where the redirects ended.
    pub url: Url,
    pub status: StatusCode,
    pub size: Option<u64>,
    pub body: Box<dyn Read + Send>,
    headers: HeaderMap,
}

impl HttpReply {
    pub fn header(&self, name: HeaderName) -> Option<String> {
        Some(self.headers.get(name)?.to_str().ok()?.to_owned())
    }

    /// What `If-Range` may name: a strong tag, else the date.
    pub fn validator(&self) -> Option<String> {
        let tag = self.header(header::ETAG).filter(|tag| !tag.starts_with("W/"));
        tag.or_else(|| self.header(header::LAST_MODIFIED))
    }

    /// Where a partial body starts, and the size of the whole file if the server knows it.
    pub fn range(&self) -> Option<(u64, Option<u64>)> {
        let text = self.header(header::CONTENT_RANGE)?;
        let (range, total) = text.strip_prefix("bytes ")?.split_once('/')?;
        let start = range.split_once('-')?.0.parse().ok()?;
        (self.status == StatusCode::PARTIAL_CONTENT).then_some((start, total.parse().ok()))
    }
}

impl Transport {
    pub fn new(network: Network, clients: Clients, offline: bool) -> Self {
        let logins = Logins::new(network.netrc.clone());
        Self { logins, failover: Failover::default(), offline, network, clients }
    }

    pub fn retries(&self) -> Retries {
        Retries { left: self.network.retries, pause: self.network.backoff }
    }

    /// Tries once. Headers without a value are left out.
    pub fn get(
        &self,
        url: &Url,
        headers: &[(HeaderName, Option<&str>)],
    ) -> Result<HttpReply, Failure> {
        self.failover.run(url, |there| {
            let reply = self.get_exactly(there, headers)?;
            // Which mirror answered is no redirect, and must not be remembered as one.
            Ok(if reply.url == *there { HttpReply { url: url.clone(), ..reply } } else { reply })
        })
    }

    fn get_exactly(
        &self,
        url: &Url,
        headers: &[(HeaderName, Option<&str>)],
    ) -> Result<HttpReply, Failure> {
        if !is_remote(url) {
            return open_local(url);
        }
        if self.offline {
            return Err(Failure::offline(url));
        }
        let asked = self.logins.take_from(url);
        let mut url = asked.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.clients.for_url(&url)?.get(url.clone());
            for (name, value) in headers {
                if let Some(value) = *value {
                    request = request.header(name, value);
                }
            }
            if let Some(login) = self.logins.find(&url, &asked) {
                request = request.basic_auth(login.user, Some(login.password));
            }
            let response = request.send().map_err(|error| self.clients.unreachable(&url, error))?;
            let is_answer = answers(response.status(), headers);
            let status = response.status();
            let headers = response.headers().clone();
            if is_answer {
                let size = response.content_length();
                return Ok(HttpReply { url, status, size, headers, body: Box::new(response) });
            }
            if !status.is_redirection() || status == StatusCode::NOT_MODIFIED {
                return Err(Failure::status(&url, status, &headers));
            }
            let target = headers
                .get(header::LOCATION)
                .and_then(|location| url.join(&String::from_utf8_lossy(location.as_bytes())).ok())
                .filter(is_remote)
                .ok_or_else(|| Failure::permanent(&url, anyhow!("it redirects to no HTTP URL")))?;
            url = self.logins.take_from(&target);
        }
        Err(Failure::permanent(&asked, anyhow!("it redirects more than {MAX_REDIRECTS} times")))
    }

    /// Sends all of `file`, once. A redirect is a failure, since the body is not for just anyone.
    pub fn put(&self, url: &Url, mut file: &std::fs::File) -> Result<(), Failure> {
        file.rewind()?;
        let size = file.metadata()?.len();
        // The library's limit covers the whole upload. TCP itself notices a dead peer.
        let limit = self.network.stall_timeout + Duration::from_secs(size / SLOWEST_UPLOAD);
        let mut request =
            self.clients.for_url(url)?.put(url.clone()).timeout(limit).body(file.try_clone()?);
        if let Some(login) = self.logins.find(url, url) {
            request = request.basic_auth(login.user, Some(login.password));
        }
        let response = request.send().map_err(|error| self.clients.unreachable(url, error))?;
        let status = response.status();
        if status.is_success() {
            Ok(())
        } else {
            Err(Failure::upload(url, status, response.headers()))
        }
    }
}

/// A part of a file, or no file at all, must not pass for the whole of one that has no hash.
fn answers(status: StatusCode, request: &[(HeaderName, Option<&str>)]) -> bool {
    let sent = |wanted| request.iter().any(|(name, value)| *name == wanted && value.is_some());
    match status {
        StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION => true,
        StatusCode::PARTIAL_CONTENT => sent(header::RANGE),
        StatusCode::NOT_MODIFIED => sent(header::IF_NONE_MATCH) || sent(header::IF_MODIFIED_SINCE),
        _ => false,
    }
}

/// The patience left for one request.
#[derive(Clone, Copy)]
pub(super) struct Retries {
    left: u32,
    pause: Duration,
}

impl Retries {
    pub fn at_most(self, count: u32) -> Self {
        Self { left: self.left.min(count), ..self }
    }

    /// Waits until it is time to try again, or gives the failure back.
    pub fn pause_after(&mut self, failure: Failure) -> Result<(), Failure> {
        let (FailureKind::Transient(asked), 1..) = (failure.kind, self.left) else {
            return Err(failure);
        };
        std::thread::sleep(self.pause.max(asked.unwrap_or_default()).min(MAX_PAUSE));
        self.left -= 1;
        self.pause = self.pause.saturating_mul(2);
        Ok(())
    }

    pub fn run<T>(
        &mut self,
        mut attempt: impl FnMut() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        loop {
            match attempt() {
                Ok(done) => return Ok(done),
                Err(failure) => self.pause_after(failure)?,
            }
        }
    }
}

/// The file that a `file:` URL means: for a folder, its `index.html`.
pub(super) fn local_path(url: &Url) -> Result<PathBuf, Failure> {
    let path = url.to_file_path().ok().filter(|_| url.scheme() == "file").ok_or_else(|| {
        Failure::permanent(
            url,
            anyhow!("mlpkg reads only `https:`, `http:` and local `file:` URLs"),
        )
    })?;
    let path = if path.is_dir() { path.join("index.html") } else { path };
    match fs_err::metadata(&path) {
        Ok(_) => Ok(path),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Failure::missing(url)),
        Err(error) => Err(error.into()),
    }
}

fn open_local(url: &Url) -> Result<HttpReply, Failure> {
    let file = fs_err::File::open(local_path(url)?)?;
    Ok(HttpReply {
        url: url.clone(),
        status: StatusCode::OK,
        size: Some(file.metadata()?.len()),
        headers: HeaderMap::new(),
        body: Box::new(file),
    })
}
