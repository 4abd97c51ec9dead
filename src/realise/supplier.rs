//! The three places where a derivation's object comes from: the store, a binary cache, or the work.

use std::io::Read;

use anyhow::Result;

use crate::fetch::{Fetcher, Receiver};
use crate::names::object_name::ObjectName;
use crate::plan::derivation::Derivation;
use crate::store::listing::Header;
use crate::store::{Draft, Store};

/// Gets objects into `store`, downloading what it must.
#[derive(Clone, Copy)]
pub(crate) struct Supplier<'a> {
    pub store: &'a Store,
    pub fetcher: &'a Fetcher,
}

impl Supplier<'_> {
    /// `fill` runs only if nobody has the object, and nobody else is making it.
    pub(super) fn obtain(
        &self,
        derivation: &Derivation,
        fill: impl FnOnce(&mut Draft) -> Result<Header>,
    ) -> Result<ObjectName> {
        self.obtain_object(derivation, || self.store.make(&derivation.label, fill))
    }

    /// The same, where `make` commits the object itself.
    pub fn obtain_object(
        &self,
        derivation: &Derivation,
        make: impl FnOnce() -> Result<ObjectName>,
    ) -> Result<ObjectName> {
        self.store.realise_object(derivation, || {
            self.fetcher.substitute(derivation, self.store).map_or_else(make, Ok)
        })
    }

    /// The object, if it can be had without the work.
    pub fn ready_made(&self, derivation: &Derivation) -> Result<Option<ObjectName>> {
        if let Some(object) = self.store.lookup(derivation)? {
            return Ok(Some(object));
        }
        let taken = self.fetcher.substitute(derivation, self.store);
        taken.map(|object| self.store.realise_object(derivation, || Ok(object))).transpose()
    }
}

impl Receiver for Store {
    fn has(&self, object: &ObjectName) -> Result<bool> {
        self.hold(object)
    }

    fn take(&self, object: &ObjectName, pack: &mut dyn Read) -> Result<()> {
        self.take_pack(object, pack)
    }
}
