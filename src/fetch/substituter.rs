//! Asks one trusted binary cache for an object. Whatever goes wrong with it costs only a warning.

use std::io::Read;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};

use super::BinaryCache;
use crate::names::object_name::ObjectName;
use crate::names::signing::PublicKey;
use crate::plan::derivation::Derivation;
use crate::report;

pub(super) struct Substituter {
    cache: BinaryCache,
    keys: Vec<PublicKey>,
    is_readable: OnceLock<bool>,
    is_given_up: AtomicBool,
    taken: AtomicUsize,
}

/// Where a cache's objects go.
pub trait Receiver {
    fn has(&self, object: &ObjectName) -> Result<bool>;

    /// Checks the pack against the name before it keeps anything.
    fn take(&self, object: &ObjectName, pack: &mut dyn Read) -> Result<()>;
}

impl Substituter {
    pub(super) fn new(cache: BinaryCache, keys: Vec<PublicKey>) -> Self {
        Self {
            cache,
            keys,
            is_readable: OnceLock::new(),
            is_given_up: AtomicBool::new(false),
            taken: AtomicUsize::new(0),
        }
    }

    /// Gives `receiver` the object of `derivation`, if one of the keys vouches for one.
    pub(super) fn substitute(
        &self,
        derivation: &Derivation,
        receiver: &impl Receiver,
    ) -> Option<ObjectName> {
        self.keys.iter().find_map(|key| self.ask(derivation, key, receiver))
    }

    /// Says how many objects the cache has given since the last call.
    pub(super) fn report(&self) {
        if let count @ 1.. = self.taken.swap(0, Ordering::Relaxed) {
            let count = report::count(count, "object");
            report::say(format_args!("Took {count} from the cache at {}", self.cache));
        }
    }

    fn ask(
        &self,
        derivation: &Derivation,
        key: &PublicKey,
        receiver: &impl Receiver,
    ) -> Option<ObjectName> {
        if !self.is_readable() || self.is_given_up.load(Ordering::Relaxed) {
            return None;
        }
        let Self { cache, .. } = self;
        self.fetch(derivation, key, receiver).unwrap_or_else(|error| {
            if cache.is_down() {
                self.give_up(&error);
            } else {
                let label = &derivation.label;
                report::warn(format_args!(
                    "not taking {label} from the cache at {cache}: {error:#}\n\
                     hint: if the entry is damaged, `mlpkg cache push --force` replaces it"
                ));
            }
            None
        })
    }

    fn fetch(
        &self,
        derivation: &Derivation,
        key: &PublicKey,
        receiver: &impl Receiver,
    ) -> Result<Option<ObjectName>> {
        let Some(object) = self.cache.find(derivation.hash(), key)? else { return Ok(None) };
        if !receiver.has(&object)? {
            let (pack, size) = self.cache.open(&object)?.context("its pack is missing")?;
            let bar = report::bytes_bar(&derivation.label, size.unwrap_or_default());
            receiver.take(&object, &mut bar.wrap_read(pack))?;
            self.taken.fetch_add(1, Ordering::Relaxed);
        }
        Ok(Some(object))
    }

    fn is_readable(&self) -> bool {
        let check = || {
            ensure!(self.cache.exists()?, "nothing has been pushed there");
            Ok(())
        };
        *self.is_readable.get_or_init(|| check().inspect_err(|error| self.give_up(error)).is_ok())
    }

    fn give_up(&self, error: &anyhow::Error) {
        if !self.is_given_up.swap(true, Ordering::Relaxed) {
            report::warn(format_args!("going on without the cache at {}: {error:#}", self.cache));
        }
    }
}
