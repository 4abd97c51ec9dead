//! Downloads the files that a plan pins.
//!
//! The conda mirror and the PyPI index do not cover what a manifest gives its own address for. Such
//! a file is first looked for in the source mirror, under its hash.

use std::io::Read;

use anyhow::{Context, Result};
use url::Url;
use uv_normalize::PackageName;

use crate::error::Hint;
use crate::fetch::{Download, Fetcher, ProjectFile, redacted};
use crate::lock::CondaPackage;
use crate::plan::{CondaFile, Place, PypiFile};
use crate::report;
use crate::store::Store;

pub(crate) fn conda(fetcher: &Fetcher, conda: &CondaFile) -> Result<Download> {
    let CondaPackage { subdir, file, sha256, size, .. } = &conda.package;
    if conda.has_own_address()
        && let Some(download) = fetcher.mirrored(*sha256)
    {
        return Ok(download);
    }
    let url = fetcher.conda_url(&conda.channel, subdir, file)?;
    Ok(fetcher.download(&url, *sha256)?.of_size(*size))
}

pub(crate) fn pypi(fetcher: &Fetcher, pypi: &PypiFile) -> Result<Download> {
    let PypiFile { project, file, sha256, place } = pypi;
    if place.is_own_address()
        && let Some(download) = fetcher.mirrored(*sha256)
    {
        return Ok(download);
    }
    fetcher.download(&project_url(fetcher, place, project, file)?, *sha256)
}

/// A project's page on the first of `indexes` that has one, or else on the configured index.
pub(crate) fn project_page(
    fetcher: &Fetcher,
    indexes: &[Url],
    project: &PackageName,
) -> Result<Option<(Url, Vec<ProjectFile>)>> {
    for index in indexes.iter().cloned().chain([fetcher.pypi_index()?]) {
        let files = fetcher.project_files(&index, project)?;
        if let Some(files) = files.filter(|files| !files.is_empty()) {
            return Ok(Some((index, files)));
        }
    }
    Ok(None)
}

/// Where a project's locked `file` is, which the lock itself does not say.
pub(crate) fn project_url(
    fetcher: &Fetcher,
    place: &Place,
    project: &PackageName,
    file: &str,
) -> Result<Url> {
    let indexes = match place {
        Place::Indexes(indexes) => indexes,
        Place::Url(url) => return Ok(url.clone()),
        Place::Path(path) => {
            let url = Url::from_file_path(std::path::absolute(path)?).ok();
            return url.with_context(|| format!("{} is not a path", path.display()));
        }
    };
    let (index, files) = match project_page(fetcher, indexes, project)? {
        Some(page) => page,
        None => (fetcher.pypi_index()?, Vec::new()),
    };
    let found = files.into_iter().find(|listed| listed.name == file).map(|listed| listed.url);
    found
        .with_context(|| format!("{} does not list {file}", redacted(&index)))
        .hint("add the file to that index, or set MLPKG_PYPI_INDEX to one that has it")
}

/// Lets `read` have the download, with a progress bar, and then checks its hash.
pub(super) fn consume<T>(
    mut download: Download,
    label: &str,
    read: impl FnOnce(&mut (dyn Read + Send)) -> Result<T>,
) -> Result<T> {
    let bar = report::bytes_bar(label, download.size().unwrap_or_default());
    let outcome = read(&mut bar.wrap_read(&mut download));
    // A bad download explains a bad archive, so its error comes first.
    download.finish().and(outcome)
}

/// The whole download, checked, as a temporary file.
pub(super) fn spool(
    download: Download,
    label: &str,
    store: &Store,
) -> Result<tempfile::NamedTempFile> {
    let mut file = store.scratch_file()?;
    consume(download, label, |input| Ok(std::io::copy(input, &mut file)?))?;
    Ok(file)
}
