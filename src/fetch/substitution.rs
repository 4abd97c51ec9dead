//! The binary caches that a fetcher asks, in order, before anything is unpacked or built.

use url::Url;

use super::substituter::Substituter;
use super::{BinaryCache, Fetcher, Receiver};
use crate::names::object_name::ObjectName;
use crate::names::signing::PublicKey;
use crate::plan::derivation::Derivation;

impl Fetcher {
    /// Touches neither the disk nor the network.
    pub fn binary_cache(&self, url: &Url) -> BinaryCache {
        BinaryCache::new(&self.transport, url)
    }

    /// From now on, `url` is asked for objects, after the caches that were added before it.
    pub fn trust_cache(&mut self, url: &Url, keys: impl IntoIterator<Item = PublicKey>) {
        let cache = self.binary_cache(url);
        if !(self.is_offline() && cache.is_remote()) {
            self.substituters.push(Substituter::new(cache, keys.into_iter().collect()));
        }
    }

    /// Gives `receiver` the object of `derivation`, if a trusted key vouches for one.
    pub fn substitute(
        &self,
        derivation: &Derivation,
        receiver: &impl Receiver,
    ) -> Option<ObjectName> {
        self.substituters.iter().find_map(|cache| cache.substitute(derivation, receiver))
    }

    /// Says how many objects the caches have given since the last call.
    pub fn report_substitutes(&self) {
        self.substituters.iter().for_each(Substituter::report);
    }
}
