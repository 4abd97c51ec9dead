//! Lets drafts that are finished at about the same time share one sync of the file system.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::os::disk;

/// With more unfinished drafts than this, a sync first waits for some of them to join it.
const MANY_DRAFTS: usize = 8;
const GATHERING: Duration = Duration::from_millis(15);

#[derive(Default)]
pub(super) struct SharedSync {
    /// Each unfinished draft has a clone of this, so that they can be counted.
    drafts: Arc<()>,
    started: AtomicU64,
    /// It is locked for as long as a sync runs.
    ended: Mutex<Ended>,
}

#[derive(Default)]
struct Ended {
    number: u64,
    /// The kernel tells of a lost write only once, and it may have been any unfinished draft's.
    failure: Option<String>,
}

impl SharedSync {
    pub fn enrol(&self) -> Arc<()> {
        self.drafts.clone()
    }

    /// Returns once a sync that started after this call has ended.
    pub fn wait(&self, folder: &Path) -> Result<()> {
        let needed = self.started.load(Ordering::SeqCst) + 1;
        let mut ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(failure) = &ended.failure {
            return Err(anyhow!("{failure}"));
        }
        if ended.number >= needed {
            return Ok(());
        }
        if Arc::strong_count(&self.drafts) > MANY_DRAFTS {
            std::thread::sleep(GATHERING);
        }
        ended.number = self.started.fetch_add(1, Ordering::SeqCst) + 1;
        disk::sync_file_system(folder)
            .inspect_err(|error| ended.failure = Some(format!("{error:#}")))
    }
}
