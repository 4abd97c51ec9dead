//! Reading, building and printing URLs.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::error::Hint;
use crate::secret::{conda_token, without_login};

const MASKED_TOKEN: &str = "/t/***";

/// The only way to print a URL: without its login, its conda token (`/t/TOKEN/`) or its query,
/// which may be a signature.
pub fn redacted(url: &Url) -> impl Display + use<> {
    if url.cannot_be_a_base() {
        return format!("{}:***", url.scheme());
    }
    let mut shown = without_login(url);
    shown.set_fragment(None);
    shown.set_query(url.query().map(|_| "***"));
    if let Some(token) = conda_token(url) {
        shown.set_path(&url.path().replacen(token, MASKED_TOKEN, 1));
    }
    shown.into()
}

/// Where a request for `asked` was redirected to, fit to be kept on disk.
pub(super) fn mask_secrets(last: &Url, asked: &Url) -> Url {
    let mut masked = last.clone();
    masked.set_query(None);
    // Or a server that has not seen the token could ask for it, by redirecting to the mask.
    masked.set_path(&last.path().replace('*', "%2A"));
    if let Some(token) = conda_token(last).filter(|token| conda_token(asked) == Some(token)) {
        let path = masked.path().replacen(token, MASKED_TOKEN, 1);
        masked.set_path(&path);
    }
    masked
}

/// Gives back the token that [`mask_secrets`] took.
pub(super) fn restore_token(mut last: Url, asked: &Url) -> Url {
    if let Some(token) = conda_token(asked) {
        last.set_path(&last.path().replacen(MASKED_TOKEN, token, 1));
    }
    last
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

/// Makes a typed path absolute, unless it was meant for scp, for a server or for a shell to expand.
pub fn local_folder(path: &Path) -> Result<PathBuf> {
    let text = path.to_string_lossy();
    let start = text.split('/').next().unwrap_or_default();
    if start.contains(':') {
        return Err(anyhow!("it looks like a folder on another host").hint(
            "use a folder here and carry it over with rsync; a name with `:` needs `./` in front",
        ));
    }
    ensure!(start != "~", "it starts with a `~` that the shell did not expand");
    Ok(std::path::absolute(path)?)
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
