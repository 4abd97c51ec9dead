//! What the resolver is asked, and where it looks for the answer.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::Timestamp;
use uv_normalize::PackageName;
use uv_pep440::Version;
use uv_pep508::Requirement;

use crate::fetch::ProjectFile;
use crate::python::Target;

/// Where projects come from. It is asked from several threads at once.
pub trait Index: Sync {
    /// The project's page, or `None` if there is no such project.
    fn files(&self, project: &PackageName) -> Result<Option<Vec<ProjectFile>>>;

    /// The core metadata of a wheel or, only if [`Self::builds_sdists`], of an sdist.
    fn metadata(&self, project: &PackageName, file: &ProjectFile) -> Result<Vec<u8>>;

    fn builds_sdists(&self) -> bool;
}

pub struct Problem<'a> {
    pub target: &'a Target,
    pub requirements: &'a [Requirement],
    /// Limits on versions, which do not themselves bring a project in.
    pub constraints: &'a [Requirement],
    /// What conda provides. Each is the only candidate for its project, unless `requirements` asks
    /// for another version or `from_source` names it: then PyPI takes the project over.
    pub installed: &'a BTreeMap<PackageName, Installed>,
    /// The previous lock's versions, which are kept where possible, even if since yanked.
    pub preferred: &'a BTreeMap<PackageName, Version>,
    /// Files uploaded later are left out.
    pub exclude_newer: Option<Timestamp>,
    /// Projects that must come from their sdist.
    pub from_source: &'a BTreeSet<PackageName>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Installed {
    pub version: Version,
    pub conda_package: String,
}
