//! Runs jobs that wait on the network, on disks and on locks, which rayon's threads must not do.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

/// Does `work` on each item, starting them in order. After a failure no more are started.
pub fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
    // More than the cores, to hide waiting; not many more, as each may hold a 128 MB zstd window.
    let threads = (rayon::current_num_threads() + 2).min(8).min(items.len());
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
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(worker)).collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined
            .flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
