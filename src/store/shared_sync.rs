//! Lets drafts that are finished at about the same time share one sync of the file system.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, anyhow};

use crate::os::disk;

#[derive(Default)]
pub(super) struct SharedSync {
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
        ended.number = self.started.fetch_add(1, Ordering::SeqCst) + 1;
        disk::sync_file_system(folder)
            .inspect_err(|error| ended.failure = Some(format!("{error:#}")))
    }
}
