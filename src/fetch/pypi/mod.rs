//! PyPI indexes: a page per project, which lists its files.

mod api_version;
mod html;
mod json;

use anyhow::Result;
use url::Url;
use uv_normalize::PackageName;

use super::download::copy_unpinned;
use super::failure::{FailureKind, if_present};
use super::index_form::Form;
use super::metadata::MAX_METADATA_BYTES;
use super::resume::Resumable;
use super::urls::{folder_in, is_remote, with_suffix};
use super::{Download, Fetcher, ProjectFile};
use crate::names::name::is_plain;
use crate::secret::without_login;

/// JSON is preferred, since only it gives sizes and upload times (PEP 691, PEP 700).
const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, \
    application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.01";
/// A page is read into memory.
const PAGE: Form = Form { accept: ACCEPT, max_mib: 256 };

impl Fetcher {
    /// The index that the settings name, without its login.
    pub fn pypi_index(&self) -> Result<Url> {
        Ok(without_login(&self.settings.pypi_index))
    }

    /// `None` if the index has no such project.
    pub fn project_files(
        &self,
        index: &Url,
        project: &PackageName,
    ) -> Result<Option<Vec<ProjectFile>>> {
        let url = folder_in(&self.transport.logins.take_from(index), project.as_str())?;
        let Some(page) = if_present(self.cache.index(&url, PAGE, self.transport.retries()))? else {
            return Ok(None);
        };
        let mut files = page.parse(|path| {
            let bytes = fs_err::read(path)?;
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}').trim_start();
            // Static mirrors and folders label every page alike, so the content decides.
            if text.starts_with('{') {
                json::parse(text, &page.url)
            } else {
                html::parse(text, &page.url)
            }
        })?;
        // A server has no business pointing at this machine's files.
        files.retain(|file| {
            is_remote(&file.url) || (file.url.scheme() == "file" && !is_remote(&url))
        });
        files.retain(|file| !file.name.is_empty() && is_plain(&file.name));
        for file in &mut files {
            file.url = self.transport.logins.take_from(&file.url);
            file.url.set_fragment(None);
        }
        Ok(Some(files))
    }

    /// A wheel's `METADATA`, by the cheapest way that the index allows, unless it is `at_hand`.
    pub fn wheel_metadata(
        &self,
        file: &ProjectFile,
        at_hand: impl FnOnce() -> Option<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let fetch = || match at_hand()
            .map_or_else(|| self.metadata_file(file), |bytes| Ok(Some(bytes)))?
        {
            Some(metadata) => Ok(metadata),
            None => self.zip_member(&file.url, file.sha256, |name| rank_metadata(name, &file.name)),
        };
        match file.sha256 {
            Some(sha256) => self.cache.kept(&format!("wheel metadata {sha256}"), fetch),
            None if is_remote(&file.url) => {
                self.cache.kept(&format!("wheel metadata {}", file.url), fetch)
            }
            // A wheel in a folder may be rebuilt under the same name.
            None => fetch(),
        }
    }

    /// PEP 658. Mirrors often copy the page that promises this file, but not the file.
    fn metadata_file(&self, file: &ProjectFile) -> Result<Option<Vec<u8>>> {
        if !file.has_metadata_file {
            return Ok(None);
        }
        let mut body = match Resumable::open(&self.transport, &with_suffix(&file.url, ".metadata"))
        {
            Ok(body) => body,
            Err(failure)
                if matches!(failure.kind, FailureKind::Missing | FailureKind::Permanent) =>
            {
                return Ok(None);
            }
            Err(failure) => return Err(failure.into()),
        };
        let Some(expected) = file.metadata_sha256 else {
            body.max_size = MAX_METADATA_BYTES;
            let mut bytes = Vec::new();
            return copy_unpinned(body, &mut bytes).map(|_| Some(bytes));
        };
        Download::new(body, expected).into_bytes().map(Some)
    }
}

/// Some wheels carry a second `.dist-info`, so the one named after the wheel ranks higher.
fn rank_metadata(member: &str, wheel: &str) -> Option<u8> {
    let folder = member.strip_suffix(".dist-info/METADATA").filter(|name| !name.contains('/'))?;
    let project = |name: &str| name.split('-').next()?.parse::<PackageName>().ok();
    Some(u8::from(project(folder) == project(wheel)))
}
