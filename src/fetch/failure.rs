//! Why a request failed, sorted by what can be done about it.

use std::error::Error;
use std::io;
use std::time::{Duration, SystemTime};

use anyhow::anyhow;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use rustls::CertificateError::{
    self, Expired, ExpiredContext, NotValidForName, NotValidForNameContext, NotValidYet,
    NotValidYetContext,
};
use url::Url;

use super::redacted;
use crate::error::Hint;

pub(super) struct Failure {
    pub kind: FailureKind,
    error: anyhow::Error,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FailureKind {
    Missing,
    /// Some servers, such as buckets, also say this of a file that is missing.
    Forbidden,
    /// Worth another try, after the pause that the server asked for, if any.
    Transient(Option<Duration>),
    Permanent,
}

impl Failure {
    fn new(kind: FailureKind, url: &Url, cause: anyhow::Error) -> Self {
        Self { kind, error: cause.context(format!("cannot fetch {}", redacted(url))) }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, FailureKind::Transient(_))
    }

    /// Whether the server may have meant that it has no such file.
    pub fn is_absence(&self) -> bool {
        matches!(self.kind, FailureKind::Missing | FailureKind::Forbidden)
    }

    pub fn with_hint(self, advice: String) -> Self {
        Self { error: self.error.hint(advice), ..self }
    }

    pub fn permanent(url: &Url, cause: anyhow::Error) -> Self {
        Self::new(FailureKind::Permanent, url, cause)
    }

    pub fn missing(url: &Url) -> Self {
        let cause = anyhow!("there is no such file");
        Self::new(
            FailureKind::Missing,
            url,
            cause.hint("check that the mirror or index holds this file"),
        )
    }

    pub fn offline(url: &Url) -> Self {
        let cause = anyhow!("mlpkg is offline and has no copy of it");
        Self::permanent(
            url,
            cause.hint("run again without `--offline`, or use a mirror in a folder"),
        )
    }

    pub fn status(url: &Url, status: StatusCode, headers: &HeaderMap) -> Self {
        let cause = anyhow!("the server answered {status}");
        match status.as_u16() {
            404 | 410 => Self::missing(url),
            401 | 403 => Self::new(
                if status == StatusCode::FORBIDDEN {
                    FailureKind::Forbidden
                } else {
                    FailureKind::Permanent
                },
                url,
                cause.hint("give a login that may read it, in ~/.netrc or in the mirror's URL"),
            ),
            407 => Self::permanent(url, cause.hint("put the proxy's login in the proxy's URL")),
            408 | 429 | 500 | 502.. => Self::new(
                FailureKind::Transient(retry_after(headers)),
                url,
                cause.hint("try again later"),
            ),
            _ => Self::permanent(url, cause),
        }
    }

    /// The server did not take a PUT.
    pub fn upload(url: &Url, status: StatusCode, headers: &HeaderMap) -> Self {
        let advice = match status.as_u16() {
            401 | 403 => "give a login that may write there, in ~/.netrc or in the URL",
            413 => "raise the server's limit on uploads, such as nginx's `client_max_body_size`",
            _ => "check that the folder exists on the server, and that the server takes PUT",
        };
        let kind = match Self::status(url, status, headers).kind {
            FailureKind::Missing => FailureKind::Permanent,
            kind => kind,
        };
        Self { kind, error: anyhow!("the server answered {status}").hint(advice) }
    }

    /// No answer came.
    pub fn unreachable(url: &Url, error: reqwest::Error) -> Self {
        let error = error.without_url();
        if let Some(flaw) = certificate_error(&error) {
            let advice = match flaw {
                NotValidForName | NotValidForNameContext { .. } => {
                    "use a host name that the certificate lists under `subjectAltName`, or get one that lists this name"
                }
                Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                    "check this machine's clock, or have the server's certificate renewed"
                }
                _ => TRUST_IT,
            };
            return Self::permanent(url, anyhow!(error).hint(advice));
        }
        Self::interrupted(url, error)
    }

    /// The connection broke or stalled.
    pub fn interrupted(url: &Url, error: impl Into<anyhow::Error>) -> Self {
        // The outer causes only name the layers of the HTTP library, and may quote the URL.
        let cause = anyhow!("the connection failed: {}", error.into().root_cause());
        let advice = "check the network, the mirror's address and HTTPS_PROXY, then try again";
        Self::new(FailureKind::Transient(None), url, cause.hint(advice))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Self { kind: FailureKind::Permanent, error }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        anyhow!(error).into()
    }
}

impl From<Failure> for anyhow::Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

/// Turns "no such file" into `None`.
pub(super) fn if_present<T>(outcome: Result<T, Failure>) -> anyhow::Result<Option<T>> {
    match outcome {
        Ok(found) => Ok(Some(found)),
        Err(Failure { kind: FailureKind::Missing, .. }) => Ok(None),
        Err(failure) => Err(failure.error),
    }
}

/// What to add to an error when `start` is the start of a web page where a file was expected.
pub(super) fn web_page_note(start: &[u8]) -> Option<&'static str> {
    let text = String::from_utf8_lossy(start).to_ascii_lowercase();
    let is_markup = text.trim_start_matches('\u{feff}').trim_start().starts_with('<');
    (is_markup && (text.contains("<html") || text.contains("<!doctype html")))
        .then_some("the server sent an HTML page instead, perhaps a login page")
}

pub(super) const LOG_IN: &str =
    "log in to your network or proxy, or give the mirror's login in ~/.netrc, then try again";

pub(super) const TRUST_IT: &str =
    "to trust a server, set SSL_CERT_FILE to its own certificate or to its authority's";

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?;
    match text.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

fn certificate_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a CertificateError> {
    // `io::Error::source` skips the error that it wraps.
    let inner = match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
        None => error.source(),
    };
    match error.downcast_ref() {
        Some(rustls::Error::InvalidCertificate(flaw)) => Some(flaw),
        _ => certificate_error(inner?),
    }
}
