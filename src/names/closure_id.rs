//! Tells the closures of a profile or a build apart.

use std::fmt;

use anyhow::{Context, Result};

use super::name::Name;

pub const MAIN: &str = "main";
/// Both a closure and the recipe that fills it.
pub const DRIVER_STUB: &str = "driver-stub";
const GLIBC: &str = "glibc";
const TOOL_PREFIX: &str = "tool:";

/// Its text is the name that locks, profiles and messages use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ClosureId {
    Main,
    Tool(Name),
    DriverStub,
    /// Pins the sysroot that the other closures take a private glibc from.
    Glibc,
    /// Holds what a recipe of `owner` needs and cannot be solved beside it.
    Companion {
        owner: Box<ClosureId>,
        name: String,
    },
}

impl ClosureId {
    /// A tool's name may hold a `+`, so only the name of the `owner` tells a companion from a tool.
    pub fn parse(name: &str, owner: Option<&str>) -> Result<Self> {
        let unknown = || format!("`{name}` is not the name of a closure");
        Ok(match (name, owner) {
            (_, Some(owner)) => {
                let own = name.strip_prefix(owner).and_then(|rest| rest.strip_prefix('+'));
                Self::parse(owner, None)?.companion(own.with_context(unknown)?)
            }
            (MAIN, None) => Self::Main,
            (DRIVER_STUB, None) => Self::DriverStub,
            (GLIBC, None) => Self::Glibc,
            (_, None) => Self::Tool(name.strip_prefix(TOOL_PREFIX).with_context(unknown)?.parse()?),
        })
    }

    pub fn companion(&self, name: &str) -> Self {
        Self::Companion { owner: self.clone().into(), name: name.into() }
    }

    /// The closure that a companion serves. Every other closure is its own.
    pub fn owner(&self) -> &Self {
        match self {
            Self::Companion { owner, .. } => owner,
            other => other,
        }
    }
}

impl fmt::Display for ClosureId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Main => f.write_str(MAIN),
            Self::Tool(name) => write!(f, "{TOOL_PREFIX}{name}"),
            Self::DriverStub => f.write_str(DRIVER_STUB),
            Self::Glibc => f.write_str(GLIBC),
            Self::Companion { owner, name } => write!(f, "{owner}+{name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plus_alone_makes_no_companion() {
        let tool = ClosureId::parse("tool:gtk+", None).unwrap();
        assert_eq!(tool, ClosureId::Tool("gtk+".parse().unwrap()));
        let companion = ClosureId::parse("tool:gtk++icons", Some("tool:gtk+")).unwrap();
        assert_eq!((companion.owner(), &*companion.to_string()), (&tool, "tool:gtk++icons"));
    }
}
