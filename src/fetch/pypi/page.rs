//! Fetches and reads a page that lists files.

use anyhow::Result;
use url::Url;
use uv_normalize::PackageName;

use super::{html, json};
use crate::fetch::failure::{Failure, FailureKind, if_present};
use crate::fetch::index_form::Form;
use crate::fetch::urls::{folder_in, is_remote};
use crate::fetch::{Fetcher, ProjectFile};
use crate::names::name::is_plain;

/// JSON is preferred, since only it gives sizes and upload times (PEP 691, PEP 700).
const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, \
    application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.01";
/// A page is read into memory.
const PAGE: Form = Form { accept: ACCEPT, max_mib: 256 };

/// What an index says of a project.
pub(crate) enum IndexAnswer {
    /// There are none if it has no such project.
    Files(Vec<ProjectFile>),
    /// A bucket's word for "no such project", and any other server's for "log in".
    Forbidden,
}

impl Fetcher {
    /// `None` if the index has no such project.
    pub fn project_files(
        &self,
        index: &Url,
        project: &PackageName,
    ) -> Result<Option<Vec<ProjectFile>>> {
        if_present(self.page(&self.project_page_url(index, project)?))
    }

    pub(crate) fn ask_index(&self, index: &Url, project: &PackageName) -> Result<IndexAnswer> {
        match self.page(&self.project_page_url(index, project)?) {
            Err(failure) if failure.kind == FailureKind::Forbidden => Ok(IndexAnswer::Forbidden),
            outcome => Ok(IndexAnswer::Files(if_present(outcome)?.unwrap_or_default())),
        }
    }

    fn project_page_url(&self, index: &Url, project: &PackageName) -> Result<Url> {
        folder_in(&self.transport.logins.take_from(index), project.as_str())
    }

    pub(super) fn page(&self, url: &Url) -> Result<Vec<ProjectFile>, Failure> {
        let page = self.cache.index(url, PAGE, self.transport.retries())?;
        let rows = page.parse(|path| {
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
        let mut files = Vec::new();
        for (mut file, checksum) in rows {
            // A server has no business pointing at this machine's files.
            let is_fair = is_remote(&file.url) || (file.url.scheme() == "file" && !is_remote(url));
            if !is_fair || file.name.is_empty() || !is_plain(&file.name) {
                continue;
            }
            file.url = self.transport.logins.take_from(&file.url);
            file.url.set_fragment(None);
            if let Some(checksum) = checksum.filter(|_| file.sha256.is_none()) {
                self.pypi.note_checksum(&file.url, checksum);
            }
            files.push(file);
        }
        Ok(files)
    }
}
