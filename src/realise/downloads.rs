//! Downloads the files that a plan pins.
//!
//! The conda mirror and the PyPI index do not cover what a manifest gives its own address for. Such
//! a file is first looked for in the source mirror, under its hash.

use std::io::Read;

use anyhow::Result;

use super::locate::project_url;
use crate::fetch::{Download, Fetcher};
use crate::lock::CondaPackage;
use crate::plan::{CondaFile, PypiFile};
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
    if let Some(download) = fetcher.take_held(*sha256) {
        return Ok(download);
    }
    if place.is_own_address()
        && let Some(download) = fetcher.mirrored(*sha256)
    {
        return Ok(download);
    }
    let url = project_url(fetcher, place, project, file, Some(*sha256))?;
    // Finding it may have taken its download.
    fetcher.take_held(*sha256).map_or_else(|| fetcher.download(&url, *sha256), Ok)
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
