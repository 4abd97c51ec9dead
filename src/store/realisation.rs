//! Records which object each derivation gave, so that none is made twice.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::listing::Header;
use super::{Draft, Store};
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, if_present};
use crate::os::parallel;
use crate::plan::derivation::Derivation;

/// Which object a derivation gave.
#[derive(Serialize, Deserialize)]
pub struct Realisation {
    pub derivation: Derivation,
    pub object: ObjectName,
}

impl Store {
    /// The object that `derivation` gave earlier, if it is still here or in a shared store.
    pub fn lookup(&self, derivation: &Derivation) -> Result<Option<ObjectName>> {
        match read_realisation(&self.realisation_path(derivation))? {
            Some(Realisation { object, .. }) if self.hold(&object)? => Ok(Some(object)),
            _ => self.lookup_in_lenders(derivation),
        }
    }

    /// Looks all of them up at once, which takes one write to the lease and far fewer waits.
    pub(crate) fn lookup_all(
        &self,
        derivations: &[&Derivation],
    ) -> Result<Vec<Option<ObjectName>>> {
        let recorded = parallel::map_files(derivations, |&derivation| {
            let record = read_realisation(&self.realisation_path(derivation))?;
            Ok((derivation, record.map(|record| record.object)))
        })?;
        let objects = Vec::from_iter(recorded.iter().filter_map(|(_, object)| object.as_ref()));
        if !objects.is_empty() {
            self.with_lease(|lease| lease.add_all(self, objects))?;
        }
        parallel::map_files(&recorded, |(derivation, object)| match object {
            Some(object) if self.is_usable(object)? => Ok(Some(object.clone())),
            _ => self.lookup_in_lenders(derivation),
        })
    }

    fn lookup_in_lenders(&self, derivation: &Derivation) -> Result<Option<ObjectName>> {
        for lender in self.lenders() {
            // A record that this user may not read is as good as none.
            let record = read_realisation(&lender.realisation_path(derivation)).ok().flatten();
            if let Some(record) = record
                && self.borrow_from(lender, &record.object)?
            {
                fs_err::write(self.realisation_path(derivation), serde_json::to_vec(&record)?)?;
                return Ok(Some(record.object));
            }
        }
        Ok(None)
    }

    /// The object of `derivation`. `make` runs only if no process has made it or is making it.
    pub fn realise(
        &self,
        derivation: &Derivation,
        make: impl FnOnce(&mut Draft) -> Result<Header>,
    ) -> Result<ObjectName> {
        self.realise_object(derivation, || self.make(&derivation.label, make))
    }

    /// Works as [`Store::realise`] does, but `make` commits the object, and may still refuse it after.
    pub fn realise_object(
        &self,
        derivation: &Derivation,
        make: impl FnOnce() -> Result<ObjectName>,
    ) -> Result<ObjectName> {
        if let Some(object) = self.lookup(derivation)? {
            return Ok(object);
        }
        let _lock = self.lock(&derivation.hash().short(), &derivation.label)?;
        if let Some(object) = self.lookup(derivation)? {
            return Ok(object);
        }
        let record = Realisation { derivation: derivation.clone(), object: make()? };
        // The record is not synced: losing it only costs doing the work again.
        fs_err::write(self.realisation_path(derivation), serde_json::to_vec(&record)?)?;
        Ok(record.object)
    }

    /// Every record that parses, with the file that holds it.
    pub fn realisations(&self) -> Result<Vec<(PathBuf, Realisation)>> {
        let folder = self.home().join("derivations");
        let mut all = Vec::new();
        for path in disk::parsed_names::<PathBuf>(&folder)?.iter().map(|name| folder.join(name)) {
            all.extend(read_realisation(&path)?.map(|record| (path, record)));
        }
        Ok(all)
    }

    fn realisation_path(&self, derivation: &Derivation) -> PathBuf {
        self.home().join("derivations").join(derivation.hash().short() + ".json")
    }
}

fn read_realisation(path: &Path) -> Result<Option<Realisation>> {
    Ok(if_present(fs_err::read(path))?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
}
