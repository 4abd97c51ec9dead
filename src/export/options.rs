//! What the user chooses about an export.

use std::path::Path;

use anyhow::{Result, anyhow};

use crate::error::Hint;
use crate::recipes::export_rules::PathPattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Zip,
    TarGz,
    TarZst,
    Oci,
}

/// Every kind of file that an export can be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    Archive(Format),
    Squashfs,
}

/// What goes in.
#[derive(Default, clap::Args)]
pub struct Options {
    /// Also pack the closures of [tools]
    #[arg(long)]
    pub with_tools: bool,
    /// Leave out the paths that match, as in .gitignore; may be repeated
    #[arg(long, value_name = "PATTERN")]
    pub exclude: Vec<PathPattern>,
    /// Leave out headers, static libraries, tests and manuals
    #[arg(long)]
    pub slim: bool,
}

impl Format {
    /// The kind of tar that `path` is named as.
    pub fn of_tar(path: &Path) -> Result<Self> {
        let name = path.to_string_lossy();
        let known = [(".tar.gz", Self::TarGz), (".tgz", Self::TarGz), (".tar.zst", Self::TarZst)];
        let found = known.into_iter().find(|(ending, _)| name.ends_with(ending));
        let unknown = || anyhow!("cannot tell how to compress {name}");
        found.map(|(_, format)| format).ok_or_else(unknown).hint("end it with .tar.gz or .tar.zst")
    }

    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Zip => "zip",
            Self::TarGz => "tar.gz",
            Self::TarZst => "tar.zst",
            Self::Oci => "tar",
        }
    }
}
