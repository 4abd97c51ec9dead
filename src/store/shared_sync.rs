//! Lets drafts that are finished at about the same time share one sync of the file system.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};

use crate::os::disk;

/// With more drafts than this, a sync first waits for a third of them to join it.
const MANY_DRAFTS: usize = 8;
const LONGEST_GATHERING: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct SharedSync {
    /// Each draft has a clone of this, so that they can be counted.
    drafts: Arc<()>,
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Default)]
struct Progress {
    started: u64,
    ended: u64,
    /// Whether a thread is gathering others for a sync, or is running it.
    has_leader: bool,
    /// How many threads need the next sync.
    gathered: usize,
    /// The kernel tells of a lost write only once, and it may have been any unfinished draft's.
    failure: Option<String>,
}

impl SharedSync {
    pub fn enrol(&self) -> Arc<()> {
        self.drafts.clone()
    }

    /// Returns once a sync that started after this call has ended.
    pub fn wait(&self, folder: &Path) -> Result<()> {
        let lock = || self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let mut progress = lock();
        let needed = progress.started + 1;
        progress.gathered += 1;
        if self.has_gathered(&progress) {
            self.changed.notify_all();
        }
        let is_served = |progress: &mut Progress| progress.has_leader && progress.ended < needed;
        progress =
            self.changed.wait_while(progress, is_served).unwrap_or_else(PoisonError::into_inner);
        if let Some(failure) = &progress.failure {
            bail!("{failure}");
        }
        if progress.ended >= needed {
            return Ok(());
        }

        progress.has_leader = true;
        let lacks_company = |progress: &mut Progress| !self.has_gathered(progress);
        (progress, _) =
            (self.changed.wait_timeout_while(progress, LONGEST_GATHERING, lacks_company))
                .unwrap_or_else(PoisonError::into_inner);
        progress.started += 1;
        progress.gathered = 0;
        drop(progress);
        let outcome = disk::sync_file_system(folder);

        let mut progress = lock();
        progress.ended = progress.started;
        progress.has_leader = false;
        progress.failure = outcome.as_ref().err().map(|error| format!("{error:#}"));
        self.changed.notify_all();
        outcome
    }

    fn has_gathered(&self, progress: &Progress) -> bool {
        let drafts = Arc::strong_count(&self.drafts);
        drafts <= MANY_DRAFTS || progress.gathered * 3 >= drafts
    }
}
