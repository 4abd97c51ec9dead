//! A fixed number of things, each of which serves one thread at a time.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub(crate) struct Slots<T> {
    free: Mutex<Vec<T>>,
    freed: Condvar,
}

/// Gives its slot back when dropped, so that a panic leaves nobody waiting.
struct Taken<'a, T> {
    slots: &'a Slots<T>,
    content: Option<T>,
}

impl<T> Slots<T> {
    pub fn new(contents: impl IntoIterator<Item = T>) -> Self {
        Self { free: Mutex::new(contents.into_iter().collect()), freed: Condvar::new() }
    }

    /// Waits for a slot. The one that was freed last is taken first.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let free = self.freed.wait_while(self.free(), |free| free.is_empty());
        let content = free.unwrap_or_else(PoisonError::into_inner).pop();
        let mut taken = Taken { slots: self, content };
        work(taken.content.as_mut().expect("the wait ends only when a slot is free"))
    }

    fn free(&self) -> MutexGuard<'_, Vec<T>> {
        self.free.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Drop for Taken<'_, T> {
    fn drop(&mut self) {
        self.slots.free().extend(self.content.take());
        self.slots.freed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::parallel::map_on;

    #[test]
    fn every_use_goes_to_one_of_the_slots() {
        let counters = Slots::new([0, 0]);
        let count = |_: &()| {
            counters.with(|counter| {
                *counter += 1;
                Ok(())
            })
        };
        map_on(8, &[(); 500], count).unwrap();
        assert_eq!(counters.free().len(), 2);
        assert_eq!(counters.free().iter().sum::<u32>(), 500);
    }
}
