//! A mirrored project's page (PEP 503). It has no closing tags, so that a link is added at its end.

use std::path::Path;

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::fetch::Fetcher;
use crate::names::digest::Sha256;
use crate::os::disk::{if_present, write_atomically};
use crate::plan::{Listers, PypiFile};
use crate::realise::offers::project_page;

const FILE_NAME: &str = "index.html";
const START: &str = "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>Files</title>\n";
const UNSAFE_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn has(folder: &Path, sha256: Sha256) -> Result<bool> {
    Ok(read(folder)?.contains(&format!("#sha256={sha256}")))
}

/// Adds a link to the page in `folder`, with what its origin says that bears on resolving.
pub(super) fn add(folder: &Path, pypi: &PypiFile, fetcher: &Fetcher) -> Result<()> {
    let PypiFile { project, file, sha256, .. } = pypi;
    let href = format!("{}#sha256={sha256}", utf8_percent_encode(file, UNSAFE_IN_URLS));
    let mut page = read(folder)?;
    if page.contains(&href) {
        return Ok(());
    }
    page += &format!("<a href=\"{href}\"");
    let mut published = project_page(fetcher, &Listers::configured(), project)?
        .into_iter()
        .flat_map(|(_, files)| files);
    if let Some(published) = published.find(|listed| listed.name == *file) {
        for (attribute, value) in [
            ("requires-python", published.requires_python),
            ("upload-time", published.uploaded.map(|time| time.to_string())),
            ("yanked", published.yanked),
        ] {
            page.extend(value.map(|value| format!(" data-{attribute}=\"{}\"", escape(&value))));
        }
    }
    page += &format!(">{}</a><br>\n", escape(file));
    write_atomically(&folder.join(FILE_NAME), page.as_bytes())
}

fn read(folder: &Path) -> Result<String> {
    Ok(if_present(fs_err::read_to_string(folder.join(FILE_NAME)))?.unwrap_or_else(|| START.into()))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
