//! Leaves out of a manifest what has no place there, and tells the user.

use std::fmt::Display;

use url::Url;

use crate::manifest::TOKEN_ADVICE;
use crate::{report, secret};

/// Drops the login, since a manifest is meant to be shared.
pub(super) fn drop_login(url: &mut Url, origin: &dyn Display) {
    if secret::has_login(url) {
        left_out(origin, "the login in a URL", "put it in ~/.netrc");
        *url = secret::without_login(url);
    }
}

pub(super) fn without_login(address: &str, origin: &dyn Display) -> String {
    let Some(mut url) = Url::parse(address).ok().filter(secret::has_login) else {
        return address.into();
    };
    drop_login(&mut url, origin);
    url.into()
}

pub(super) fn without_token(channel: &str, origin: &dyn Display) -> String {
    let url = Url::parse(channel).ok();
    let Some(token) = url.as_ref().and_then(secret::conda_token) else { return channel.into() };
    left_out(origin, "the token in a URL", TOKEN_ADVICE);
    channel.replacen(token, "", 1)
}

pub(super) fn left_out(origin: &dyn Display, what: impl Display, why: &str) {
    report::warn(format_args!("{origin}: left out {what}: {why}"));
}
