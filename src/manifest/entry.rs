//! One line of a manifest, as a SPEC or an imported file gives it.

use std::fmt;

use toml_edit::InlineTable;
use uv_normalize::PackageName;

use crate::recipes::spec::PackageSpec;

/// A table of the manifest that is keyed by package.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Section {
    Packages,
    Pypi,
    Tools,
    Constraints,
}

pub struct ManifestEntry {
    pub section: Section,
    pub name: String,
    /// Only what was said: no `version` means "any, or the one that is already there".
    pub fields: InlineTable,
}

impl Section {
    pub fn key(self) -> &'static str {
        match self {
            Self::Packages => "packages",
            Self::Pypi => "pypi",
            Self::Tools => "tools",
            Self::Constraints => "constraints",
        }
    }

    /// Whether two spellings name one entry.
    pub fn same_name(self, a: &str, b: &str) -> bool {
        match self {
            Self::Packages | Self::Tools => a.eq_ignore_ascii_case(b),
            Self::Pypi | Self::Constraints => {
                a.parse::<PackageName>().is_ok_and(|a| b.parse().is_ok_and(|b| a == b))
            }
        }
    }
}

impl fmt::Display for Section {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", self.key())
    }
}

impl ManifestEntry {
    pub fn conda(section: Section, package: &PackageSpec) -> Self {
        let mut fields = InlineTable::new();
        if !package.version.is_any() {
            fields.insert("version", package.version.to_string().into());
        }
        Self { section, name: package.name.to_string(), fields }
    }
}
