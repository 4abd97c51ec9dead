//! A build requirement that a project did not declare, and that its build has from the main closure.

use std::fmt;

/// It stands among an sdist's `build-requires`, where no requirement can have a `:` in its name.
#[derive(Clone, Copy)]
pub(crate) enum Undeclared<'a> {
    Package(&'a str),
    Project(&'a str),
}

impl<'a> Undeclared<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(':')? {
            ("conda", name) => Some(Self::Package(name)),
            ("pypi", name) => Some(Self::Project(name)),
            _ => None,
        }
    }
}

impl fmt::Display for Undeclared<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Package(name) => write!(f, "conda:{name}"),
            Self::Project(name) => write!(f, "pypi:{name}"),
        }
    }
}
