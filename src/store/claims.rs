//! Tells whether a lock that a thread waits for is held by this very process.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// For each key, a token that every thread of this process clones while it holds or awaits that lock.
#[derive(Default)]
pub(super) struct Claims(Mutex<HashMap<String, Arc<()>>>);

impl Claims {
    /// Returns a clone of the token, and whether no other thread has one.
    pub(super) fn add(&self, key: &str) -> (Arc<()>, bool) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let token = all.entry(key.into()).or_default();
        let is_first = Arc::strong_count(token) == 1;
        (Arc::clone(token), is_first)
    }
}
