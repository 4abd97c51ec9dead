//! One row of a project's page on a PyPI index.

use jiff::Timestamp;
use url::Url;

use crate::names::digest::Sha256;

#[derive(Clone, Debug, PartialEq)]
pub struct ProjectFile {
    pub name: String,
    pub url: Url,
    /// Absent where the index gives another hash, or none.
    pub sha256: Option<Sha256>,
    pub size: Option<u64>,
    /// As published, which is not always valid.
    pub requires_python: Option<String>,
    /// The reason, perhaps empty, if the file is yanked.
    pub yanked: Option<String>,
    pub uploaded: Option<Timestamp>,
    /// Whether the index serves the core metadata at `<url>.metadata`.
    pub has_metadata_file: bool,
    pub metadata_sha256: Option<Sha256>,
}

impl ProjectFile {
    /// A file that no page describes.
    pub(crate) fn at(name: String, url: Url, sha256: Option<Sha256>) -> Self {
        Self {
            name,
            url,
            sha256,
            size: None,
            requires_python: None,
            yanked: None,
            uploaded: None,
            has_metadata_file: false,
            metadata_sha256: None,
        }
    }
}
