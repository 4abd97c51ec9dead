//! Reading, building and printing URLs.

use std::fmt::Display;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

/// The only way to print a URL: without its login, its conda token (`/t/TOKEN/`) or its query,
/// which may be a signature.
pub fn redacted(url: &Url) -> impl Display + use<> {
    if url.cannot_be_a_base() {
        return format!("{}:***", url.scheme());
    }
    let mut shown = without_login(url);
    shown.set_fragment(None);
    shown.set_query(url.query().map(|_| "***"));
    let mut segments: Vec<_> = url.path().split('/').collect();
    if url.scheme() != "file"
        && let Some(marker) = segments.iter().position(|segment| *segment == "t")
        && let Some(token) = segments.get_mut(marker + 1)
    {
        *token = "***";
        shown.set_path(&segments.join("/"));
    }
    shown.into()
}

pub(super) fn without_login(url: &Url) -> Url {
    let mut bare = url.clone();
    // These fail only for URLs that cannot hold a login.
    let _ = bare.set_password(None);
    let _ = bare.set_username("");
    bare
}

/// Reads a URL or an absolute path. The errors never quote `text`, which may hold a password.
pub(super) fn parse_location(text: &str) -> Result<Url> {
    let text = text.trim();
    if let Ok(url) = Url::from_file_path(text) {
        return Ok(url);
    }
    let url = Url::parse(text).context("it is neither a URL nor an absolute path")?;
    if !is_remote(&url) && url.scheme() != "file" {
        bail!("it does not start with `https:`, `http:`, `file:` or `/`");
    }
    Ok(url)
}

pub(super) fn is_remote(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// The file at `path`, which is plain text with `/` between its parts, under `base`.
pub(super) fn file_in(base: &Url, path: &str) -> Result<Url> {
    ensure!(
        path.split('/').all(|part| !matches!(part, "" | "." | "..")),
        "`{path}` is not a name under {}",
        redacted(base)
    );
    let mut url = base.clone();
    url.path_segments_mut()
        .map_err(|()| anyhow!("{} is not a folder", redacted(base)))?
        .pop_if_empty()
        .extend(path.split('/'));
    Ok(url)
}

/// Like [`file_in`], with the final slash that makes relative links resolve inside it.
pub(super) fn folder_in(base: &Url, path: &str) -> Result<Url> {
    Ok(with_suffix(&file_in(base, path)?, "/"))
}

pub(super) fn with_suffix(url: &Url, suffix: &str) -> Url {
    let mut longer = url.clone();
    longer.set_path(&format!("{}{suffix}", url.path()));
    longer
}

pub(super) fn file_name(url: &Url) -> String {
    decode(url.path().rsplit('/').next().unwrap_or_default())
}

pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
