//! Takes a mutex whether or not a thread has panicked with it.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For a value that is never left half written, so that poisoning means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
