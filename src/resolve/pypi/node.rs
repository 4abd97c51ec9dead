//! The things that pubgrub chooses versions of, and what each version needs.

use std::collections::BTreeMap;
use std::fmt;

use uv_normalize::{ExtraName, PackageName};
use uv_pep440::Version;
use uv_pep508::Requirement;

/// What pubgrub calls a package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Node {
    Root,
    Project(PackageName),
    /// Needs its project at the same version, and whatever the extra adds.
    Extra(PackageName, ExtraName),
}

impl Node {
    pub fn project(&self) -> Option<&PackageName> {
        match self {
            Self::Root => None,
            Self::Project(project) | Self::Extra(project, _) => Some(project),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => f.write_str("the manifest"),
            Self::Project(project) => write!(f, "{project}"),
            Self::Extra(project, extra) => write!(f, "{project}[{extra}]"),
        }
    }
}

/// The requirements of every version that was looked at.
pub type Needs = BTreeMap<Node, BTreeMap<Version, Vec<Requirement>>>;
