//! Resolving into a lock of format 1, with names that do not say what kind of package they are.

use anyhow::Result;

use super::lock::Lock;
use super::realiser::Realiser;
use crate::lock::Ecosystem;
use crate::manifest::Manifest;
use crate::names::name::Name;
use crate::resolve::{Loosening, Resolver, UpdatedName};

/// Which pins may move even though they still fit the manifest.
#[derive(Clone, Default)]
pub enum Update {
    #[default]
    Nothing,
    /// conda packages, PyPI projects, recipes or tools.
    Named(Vec<Name>),
    Everything,
}

impl Update {
    pub(super) fn of(loosening: Loosening) -> Self {
        match loosening {
            Loosening::Nothing => Self::Nothing,
            Loosening::Named(names) => {
                Self::Named(names.into_iter().map(|updated| updated.name).collect())
            }
            Loosening::Everything => Self::Everything,
        }
    }

    pub(super) fn loosening(&self) -> Loosening {
        let of_both_kinds = |name: &Name| {
            [Ecosystem::Conda, Ecosystem::Pypi]
                .map(|kind| UpdatedName { name: name.clone(), ecosystem: Some(kind) })
        };
        match self {
            Self::Nothing => Loosening::Nothing,
            Self::Named(names) => Loosening::Named(names.iter().flat_map(of_both_kinds).collect()),
            Self::Everything => Loosening::Everything,
        }
    }
}

impl<'a> Resolver<'a> {
    pub fn new(realiser: Realiser<'a>) -> Self {
        Self::with(realiser.builder(), realiser.catalog)
    }

    /// Solves only the closures that `previous` is stale for, and moves only the pins that it must.
    pub fn lock(&self, manifest: &Manifest, previous: &Lock, update: &Update) -> Result<Lock> {
        Ok(Lock::of(
            &self
                .relock(
                    &manifest.clone().into(),
                    &previous.pins_as_format_2(),
                    &update.loosening(),
                )?
                .pins,
        ))
    }
}
