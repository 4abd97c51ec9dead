//! Threads for work that waits on the network, on disks or on locks, which rayon's must not do.

mod limits;
mod pipeline;
mod slots;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use anyhow::Result;

pub(crate) use self::limits::{cores, start_threads};
pub use self::pipeline::Pipeline;
pub(crate) use self::slots::Slots;

/// For requests that are small and many, so that the time goes in waiting rather than computing.
pub const SMALL_REQUESTS: usize = 16;

/// Does `work` on each item, starting them in order. After a failure no more are started.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    map_on(large_jobs(), items, work)
}

/// More than the cores, to hide waiting; not many more, as each may hold a 128 MB zstd window.
pub(crate) fn large_jobs() -> usize {
    (rayon::current_num_threads() + 2).min(8)
}

/// For a few file operations on each item. On a network file system each of those is a wait.
pub(crate) fn map_files<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    const MIN_RUN: usize = 4;
    const MAX_RUN: usize = 64;
    let threads = rayon::current_num_threads().max(SMALL_REQUESTS);
    // Neighbours tend to share a folder, which the kernel lets only one thread change at a time.
    let runs = Vec::from_iter(items.chunks((items.len() / threads).clamp(MIN_RUN, MAX_RUN)));
    let done = map_on(threads, &runs, |run| run.iter().map(&work).collect::<Result<Vec<_>>>())?;
    Ok(done.into_iter().flatten().collect())
}

/// The same on at most this many threads, of which the caller's is one.
pub fn map_on<T: Sync, R: Send>(
    threads: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { return done };
            done.push((
                index,
                work(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed)),
            ));
        }
    };
    let mut results = thread::scope(|scope| {
        // A login node may allow few threads, and fewer only take longer.
        let helpers: Vec<_> = (1..threads.min(items.len()))
            .map_while(|_| {
                let permit = limits::HelperPermit::take()?;
                let help = move || {
                    let _permit = permit;
                    worker()
                };
                thread::Builder::new().spawn_scoped(scope, help).ok()
            })
            .collect();
        let mut results = worker();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Lets `take` have each of `made` in order, while another thread makes the next ones.
pub fn relay<T: Send>(
    made: impl Iterator<Item = Result<T>> + Send,
    mut take: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    const LEAD: usize = 16;
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(LEAD);
        thread::Builder::new().spawn_scoped(scope, move || {
            for item in made {
                let has_failed = item.is_err();
                if sender.send(item).is_err() || has_failed {
                    break;
                }
            }
        })?;
        receiver.into_iter().try_for_each(|item| take(item?))
    })
}

#[cfg(test)]
mod tests {
    use anyhow::ensure;

    use super::*;

    fn below_five(&number: &usize) -> Result<usize> {
        ensure!(number < 5, "{number} is too much");
        Ok(number)
    }

    #[test]
    fn results_keep_their_order_and_the_first_failure_wins() {
        let numbers = Vec::from_iter(0..100);
        for threads in [0, 1, 7] {
            assert_eq!(map_on(threads, &numbers[..5], below_five).unwrap(), numbers[..5]);
            let error = map_on(threads, &numbers, below_five).unwrap_err();
            assert_eq!(error.to_string(), "5 is too much");
        }
    }

    #[test]
    fn a_failure_on_either_side_ends_a_relay() {
        let mut taken = Vec::new();
        let take = |number| {
            taken.push(number);
            Ok(())
        };
        assert!(relay((0..).map(|number| below_five(&number)), take).is_err());
        assert_eq!(taken, [0, 1, 2, 3, 4]);
        assert!(relay((0..).map(Ok), |number| below_five(&number).map(drop)).is_err());
    }
}
