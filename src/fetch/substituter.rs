//! Asks the trusted binary caches for an object. Whatever goes wrong with one costs only a warning.

use std::io::Read;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use url::Url;

use super::{BinaryCache, Fetcher};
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

impl Fetcher {
    /// From now on, `url` is asked for objects, after the caches that were added before it.
    pub fn trust_cache(&mut self, url: &Url, keys: impl IntoIterator<Item = PublicKey>) {
        let cache = self.binary_cache(url);
        if !(self.is_offline() && cache.is_remote()) {
            self.substituters.push(Substituter {
                cache,
                keys: keys.into_iter().collect(),
                is_readable: OnceLock::new(),
                is_given_up: AtomicBool::new(false),
                taken: AtomicUsize::new(0),
            });
        }
    }

    /// Gives `receiver` the object of `derivation`, if a trusted key vouches for one.
    pub fn substitute(
        &self,
        derivation: &Derivation,
        receiver: &impl Receiver,
    ) -> Option<ObjectName> {
        let mut sources =
            self.substituters.iter().flat_map(|it| it.keys.iter().map(move |key| (it, key)));
        sources.find_map(|(substituter, key)| substituter.ask(derivation, key, receiver))
    }

    /// Says how many objects the caches have given since the last call.
    pub fn report_substitutes(&self) {
        for Substituter { cache, taken, .. } in &self.substituters {
            if let count @ 1.. = taken.swap(0, Ordering::Relaxed) {
                let count = report::count(count, "object");
                report::say(format_args!("Took {count} from the cache at {cache}"));
            }
        }
    }
}

impl Substituter {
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
