//! Link pages and folders, which list the files of any number of projects at once.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use url::Url;
use uv_normalize::PackageName;

use super::checksum::Checksum;
use super::memory::FilesByProject;
use crate::fetch::urls::{file_name, is_remote, parse_location};
use crate::fetch::{Fetcher, ProjectFile};
use crate::names::name::is_plain;
use crate::python::{is_distribution, projects_of_file};

impl Fetcher {
    /// The address of `written`, which is an address already or a path that starts from `folder`.
    pub(crate) fn links_url(written: &str, folder: &Path) -> Result<Url> {
        if written.contains("://") || written.starts_with("file:/") {
            return parse_location(written);
        }
        file_url(&std::path::absolute(folder.join(written.trim_start_matches("file:")))?)
    }

    /// The files of `project` at `links`, which is read once however many projects ask.
    pub(crate) fn linked_files(
        &self,
        links: &Url,
        project: &PackageName,
    ) -> Result<Vec<ProjectFile>> {
        let all = self.pypi.link_pages.get(links, || {
            let mut all = FilesByProject::new();
            for file in self.all_linked_files(links)? {
                for project in projects_of_file(&file.name) {
                    all.entry(project).or_default().push(file.clone());
                }
            }
            Ok(Arc::new(all))
        })?;
        Ok(all.get(project).cloned().unwrap_or_default())
    }

    /// As in pip, a folder offers its own files and those that the pages in it link to.
    fn all_linked_files(&self, links: &Url) -> Result<Vec<ProjectFile>> {
        let path = links.to_file_path().ok().filter(|_| !is_remote(links));
        let Some(folder) = path.filter(|path| path.is_dir()) else {
            return match self.lone_file(links) {
                Some(file) => Ok(vec![file]),
                None => Ok(self.page(links)?),
            };
        };
        let entries = fs_err::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.is_file());
        paths.sort();
        let mut files = Vec::new();
        for path in paths {
            let url = file_url(&path)?;
            if path.extension().is_some_and(|ending| ending == "html" || ending == "htm") {
                files.extend(self.page(&url)?);
            } else {
                files.extend(self.lone_file(&url));
            }
        }
        Ok(files)
    }

    /// The wheel or the sdist that `url` itself names.
    fn lone_file(&self, url: &Url) -> Option<ProjectFile> {
        let name = Some(file_name(url)).filter(|name| is_distribution(name) && is_plain(name))?;
        let mut bare = url.clone();
        bare.set_fragment(None);
        if let Some(checksum) = Checksum::in_fragment(url) {
            self.pypi.note_checksum(&bare, checksum);
        }
        Some(ProjectFile::at(name, bare, url.fragment().and_then(super::html::sha256)))
    }
}

fn file_url(path: &Path) -> Result<Url> {
    Url::from_file_path(path).ok().with_context(|| format!("{} is not a path", path.display()))
}
