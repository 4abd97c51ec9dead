//! The machines that a lock is for.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

use crate::names::serde_as_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Platform {
    Linux64,
    LinuxAarch64,
    LinuxPpc64le,
}

impl Platform {
    pub const ALL: [Self; 3] = [Self::Linux64, Self::LinuxAarch64, Self::LinuxPpc64le];

    /// The platform that this program runs on.
    pub fn host() -> Result<Self> {
        let arch = match std::env::consts::ARCH {
            "powerpc64" if cfg!(target_endian = "little") => "ppc64le",
            other => other,
        };
        let found = Self::ALL.into_iter().find(|platform| platform.arch() == arch);
        found.with_context(|| format!("mlpkg has no packages for {arch} machines"))
    }

    /// The name in manifests, which is also the channel's subfolder.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Linux64 => "linux-64",
            Self::LinuxAarch64 => "linux-aarch64",
            Self::LinuxPpc64le => "linux-ppc64le",
        }
    }

    /// The name that `uname -m` prints.
    pub fn arch(self) -> &'static str {
        match self {
            Self::Linux64 => "x86_64",
            Self::LinuxAarch64 => "aarch64",
            Self::LinuxPpc64le => "ppc64le",
        }
    }
}

impl FromStr for Platform {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|platform| platform.as_str() == text).with_context(|| {
            format!("unknown platform `{text}`; use {}", Self::ALL.map(Self::as_str).join(", "))
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

serde_as_text!(Platform);

/// A `major.minor` version, as glibc, CUDA and Python's ABI have. A third number is ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MajorMinor(pub u32, pub u32);

impl FromStr for MajorMinor {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut numbers = text.trim().split('.').map(str::parse);
        match (numbers.next(), numbers.next().unwrap_or(Ok(0))) {
            (Some(Ok(major)), Ok(minor)) => Ok(Self(major, minor)),
            _ => anyhow::bail!("`{text}` is not a version such as `2.17`"),
        }
    }
}

impl fmt::Display for MajorMinor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

serde_as_text!(MajorMinor);
