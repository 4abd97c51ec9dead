//! Where a file has PyPI projects looked for.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use toml_edit::Value;
use url::Url;

use super::omissions::{drop_login, left_out};
use crate::manifest::written_path;

#[derive(Clone, PartialEq)]
pub(super) enum DeclaredIndex {
    /// The public index, or the configured one that stands for it. A manifest does not name it.
    Usual,
    At(Url),
}

#[derive(PartialEq)]
enum Links {
    Page(Url),
    Path(PathBuf),
}

#[derive(Default)]
pub(super) struct Indexes {
    extra: Vec<DeclaredIndex>,
    /// What takes the usual index's place.
    default: Option<DeclaredIndex>,
    links: Vec<Links>,
    /// As with pip's `--no-index`.
    pub are_off: bool,
    /// Whether the best version of any index wins, as with pip, or the first index, as with uv.
    pub takes_best: bool,
    pub has_pre_releases: bool,
}

impl DeclaredIndex {
    pub fn into_url(self) -> Option<Url> {
        match self {
            Self::Usual => None,
            Self::At(url) => Some(url),
        }
    }
}

impl Indexes {
    pub fn add(&mut self, index: DeclaredIndex) {
        self.extra.push(index);
    }

    pub fn replace_default(&mut self, index: DeclaredIndex) {
        self.default = Some(index);
    }

    /// `location` is a URL, or a path that starts from `folder` or from the current one.
    pub fn add_links(&mut self, location: &str, folder: &Path, origin: &dyn Display) {
        let paths = [folder.join(location), location.into()];
        let links = match (Url::parse(location), paths.into_iter().find(|path| path.exists())) {
            (Ok(mut url), _) => {
                drop_login(&mut url, origin);
                Links::Page(url)
            }
            (_, Some(path)) => Links::Path(path),
            _ => return left_out(origin, "`--find-links`", &format!("there is no {location}")),
        };
        if !self.links.contains(&links) {
            self.links.push(links);
        }
    }

    /// In the file's order, each once.
    pub fn searched(&self) -> Vec<&DeclaredIndex> {
        let mut searched = Vec::new();
        for index in
            self.extra.iter().chain([self.default.as_ref().unwrap_or(&DeclaredIndex::Usual)])
        {
            if !self.are_off && !searched.contains(&index) {
                searched.push(index);
            }
        }
        searched
    }

    /// Of the indexes and the pages of links.
    pub fn addresses(&self) -> Vec<Url> {
        let pages = self.links.iter().filter_map(|links| match links {
            Links::Page(url) => Some(url.clone()),
            Links::Path(_) => None,
        });
        self.searched()
            .into_iter()
            .cloned()
            .filter_map(DeclaredIndex::into_url)
            .chain(pages)
            .collect()
    }

    /// The manifest's keys that differ from their defaults.
    pub fn keys(
        &self,
        project: Option<&Path>,
        file: &dyn Display,
    ) -> Result<Vec<(&'static str, Value)>> {
        let searched = self.searched();
        let urls = searched.iter().filter_map(|&index| index.clone().into_url());
        let urls: Vec<_> = urls.map(String::from).collect();
        let links = self.links.iter().map(|links| match links {
            Links::Page(url) => Ok(url.to_string()),
            Links::Path(path) => written_path(path, project),
        });
        let links = links.collect::<Result<Vec<_>>>()?;
        let usual = searched.iter().position(|index| **index == DeclaredIndex::Usual);
        let is_early = usual.is_some_and(|at| at + 1 < searched.len());
        if is_early && !self.takes_best {
            let why = "the usual index cannot come first, so the best version of any will be taken";
            left_out(file, "the order of the indexes", why);
        }
        let takes_best = (self.takes_best || is_early) && searched.len() + links.len() > 1;
        let keys = [
            (!urls.is_empty()).then(|| ("indexes", Value::from_iter(urls))),
            usual.is_none().then(|| ("default-index", false.into())),
            takes_best.then(|| ("index-strategy", "best".into())),
            (!links.is_empty()).then(|| ("find-links", Value::from_iter(links))),
            self.has_pre_releases.then(|| ("pre-releases", true.into())),
        ];
        Ok(keys.into_iter().flatten().collect())
    }
}
