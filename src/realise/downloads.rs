//! Where a locked package's file comes from.
//!
//! The conda mirror and the PyPI index do not cover what a manifest gives its own address for. Such
//! a file is first looked for in the source mirror, under its hash.

use anyhow::Result;
use uv_normalize::PackageName;

use super::Realiser;
use crate::catalog::ClosureOutline;
use crate::fetch::Download;
use crate::lock::CondaPackage;
use crate::names::digest::Sha256;

impl Realiser<'_> {
    pub fn download_conda(
        &self,
        closure: &ClosureOutline,
        package: &CondaPackage,
    ) -> Result<Download> {
        let CondaPackage { subdir, file, sha256, .. } = package;
        if closure.has_address_for_channel(package)
            && let Some(download) = self.fetcher.mirrored(*sha256)
        {
            return Ok(download);
        }
        let url = self.fetcher.conda_url(closure.channel_of(package)?, subdir, file)?;
        Ok(self.fetcher.download(&url, *sha256)?.of_size(package.size))
    }

    pub fn download_project(
        &self,
        closure: &ClosureOutline,
        project: &PackageName,
        file: &str,
        sha256: Sha256,
    ) -> Result<Download> {
        if closure.has_address_for_project(project)
            && let Some(download) = self.fetcher.mirrored(sha256)
        {
            return Ok(download);
        }
        self.fetcher.download(&self.project_url(closure, project, file)?, sha256)
    }
}
