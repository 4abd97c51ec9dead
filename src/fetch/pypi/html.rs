//! A project's page in HTML (PEP 503), read as a browser would read it.

use anyhow::{Result, anyhow};
use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

use super::api_version::check_api_version;
use super::checksum::Checksum;
use crate::error::Hint;
use crate::fetch::ProjectFile;
use crate::fetch::failure::LOG_IN;
use crate::fetch::urls::file_name;
use crate::names::digest::Sha256;
use crate::python::is_distribution;

pub fn parse(html: &str, page: &Url) -> Result<Vec<(ProjectFile, Option<Checksum>)>> {
    let mut emitter = DefaultEmitter::default();
    // Markup inside a script or a title is only text.
    emitter.naively_switch_states(true);
    let mut base = None;
    let mut anchors = Vec::new();
    let mut has_form = false;
    let mut moves_on = false;
    for Ok(token) in Tokenizer::new_with_emitter(html, emitter) {
        let Token::StartTag(tag) = token else { continue };
        match tag.name.as_slice() {
            b"a" => anchors.push(tag),
            b"base" if base.is_none() => base = link(&tag, page),
            b"form" => has_form = true,
            b"script" => moves_on = true,
            b"meta" if is_refresh(&tag) => moves_on = true,
            b"meta" if attribute(&tag, "name").as_deref() == Some("pypi:repository-version") => {
                check_api_version(&attribute(&tag, "content").unwrap_or_default())?;
            }
            _ => {}
        }
    }
    let base = base.as_ref().unwrap_or(page);
    let files: Vec<_> = anchors.iter().filter_map(|anchor| file(anchor, base)).collect();
    if has_form && !files.iter().any(|file| is_distribution(&file.name)) {
        return Err(anyhow!("it has a form and no packages, like a login page").hint(LOG_IN));
    }
    // Taken for an empty project, it would let the next index supply another project of this name.
    if moves_on && files.is_empty() {
        return Err(
            anyhow!("it leads a browser on and has no links, like a login page").hint(LOG_IN)
        );
    }
    let with_checksum = |file: ProjectFile| {
        let checksum = Checksum::in_fragment(&file.url);
        (file, checksum)
    };
    Ok(files.into_iter().map(with_checksum).collect())
}

fn is_refresh(meta: &StartTag<()>) -> bool {
    attribute(meta, "http-equiv").is_some_and(|name| name.eq_ignore_ascii_case("refresh"))
}

fn file(anchor: &StartTag<()>, base: &Url) -> Option<ProjectFile> {
    let url = link(anchor, base)?;
    // PEP 714 renamed the attribute of PEP 658.
    let metadata = attribute(anchor, "data-core-metadata")
        .or_else(|| attribute(anchor, "data-dist-info-metadata"))
        .filter(|value| value != "false");
    Some(ProjectFile {
        // Folder listings shorten the link's text, so the name comes from its URL.
        name: file_name(&url),
        sha256: url.fragment().and_then(sha256),
        size: None,
        requires_python: attribute(anchor, "data-requires-python").filter(|text| !text.is_empty()),
        yanked: attribute(anchor, "data-yanked"),
        uploaded: attribute(anchor, "data-upload-time").and_then(|time| time.parse().ok()),
        has_metadata_file: metadata.is_some(),
        metadata_sha256: metadata.as_deref().and_then(sha256),
        url,
    })
}

pub(super) fn sha256(pairs: &str) -> Option<Sha256> {
    pairs.split('&').find_map(|pair| pair.strip_prefix("sha256=")?.parse().ok())
}

fn link(tag: &StartTag<()>, base: &Url) -> Option<Url> {
    base.join(&attribute(tag, "href")?).ok()
}

fn attribute(tag: &StartTag<()>, name: &str) -> Option<String> {
    Some(String::from_utf8_lossy(tag.attributes.get(name.as_bytes())?).into_owned())
}
