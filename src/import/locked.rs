//! Other tools' locks give a PyPI file by its URL. A manifest names no registry, so that it works
//! through any mirror.

use percent_encoding::percent_decode_str;
use url::Url;

use super::Import;
use super::projects::Line;
use crate::manifest::Origin;
use crate::names::platform::{MajorMinor, Platform};
use crate::python::{WheelName, sdist_version};

impl Import<'_> {
    /// Requires a file of the usual index by its version, and any other by its URL.
    pub(super) fn require_locked(&mut self, mut line: Line) {
        let url = match &line.requirement.origin {
            Origin::Url { url, .. } => Some(url.clone()),
            Origin::Path(path) => Url::from_file_path(path).ok(),
            _ => None,
        };
        if let Some(url) = &url {
            let file = file_name(url);
            let wheel = WheelName::parse(&file).ok();
            let platform = self.platform().ok();
            let glibc = wheel
                .as_ref()
                .zip(platform)
                .and_then(|(wheel, platform)| glibc_of(wheel, platform));
            self.machines.least_glibc = self.machines.least_glibc.max(glibc);
            let version = wheel
                .map(|wheel| wheel.version)
                .or_else(|| sdist_version(&line.requirement.name, &file));
            if let Some(version) = version.filter(|_| self.is_of_usual_index(url)) {
                line.requirement.origin = Origin::Index(vec![format!("=={version}")]);
            }
        }
        self.projects.require(line);
    }

    /// The public index, and its mirrors, keep each file in three folders named after its hash.
    pub(super) fn is_of_usual_index(&self, url: &Url) -> bool {
        let folders: Vec<_> = url.path().split('/').collect();
        let is_hashed =
            matches!(folders[..], [.., "packages", a, b, _, _] if a.len() == 2 && b.len() == 2);
        is_hashed || url.join("..").is_ok_and(|index| self.settings.is_usual_index(index.as_str()))
    }
}

pub(super) fn file_name(url: &Url) -> String {
    percent_decode_str(url.path().rsplit('/').next().unwrap_or_default()).decode_utf8_lossy().into()
}

/// The oldest glibc that `wheel` runs on, if it says so for `platform`.
pub(super) fn glibc_of(wheel: &WheelName, platform: Platform) -> Option<MajorMinor> {
    wheel.tags.iter().filter_map(|tag| tag.glibc(platform)).min()
}
