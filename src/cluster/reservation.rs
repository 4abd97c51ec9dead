//! Keeps objects from `gc` for something outside the store: a job in a queue, or a modulefile.
//!
//! A reservation is the folder `reserved/ID`, which says what it is for, and the roots `reserved-ID-*`.

use std::collections::{BTreeMap, HashMap};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::slurm::queue::Queue;
use crate::names::object_name::ObjectName;
use crate::os::disk;
use crate::store::Store;

const FOLDER: &str = "reserved";
/// A symlink whose target is JSON, so that a purge of old files leaves it with the roots.
const REASON: &str = ".reason";

pub(crate) struct Reservation<'a> {
    store: &'a Store,
    id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Reason {
    /// `submitter` is the process that is handing the job to `queue`.
    Job {
        queue: Queue,
        submitter: String,
    },
    Modulefile(PathBuf),
}

/// What is left once the reservations that have served their purpose are gone.
#[derive(Default)]
pub(crate) struct Reserved {
    pub jobs: usize,
    /// How many jobs each cluster that did not answer may have, and what went wrong.
    pub unanswered: BTreeMap<String, (usize, String)>,
}

impl<'a> Reservation<'a> {
    /// This process holds `objects`. An earlier reservation with the same `id` gives way.
    pub(super) fn new(
        store: &'a Store,
        id: String,
        reason: &Reason,
        objects: &[&ObjectName],
    ) -> Result<Self> {
        let reservation = Self { store, id };
        let folder = reservation.folder();
        // A job's script may hold secrets.
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        store.replace_symlink(&folder.join(REASON), serde_json::to_string(reason)?.as_ref())?;
        for (number, object) in objects.iter().enumerate() {
            store.add_root(&format!("{}{number}", reservation.root_prefix()), object)?;
        }
        Ok(reservation)
    }

    pub(super) fn folder(&self) -> PathBuf {
        self.store.home().join(FOLDER).join(&self.id)
    }

    pub(super) fn end(self) -> Result<()> {
        self.store.remove_roots(&self.root_prefix())?;
        disk::remove_tree(&self.folder())
    }

    fn root_prefix(&self) -> String {
        format!("{FOLDER}-{}-", self.id)
    }

    fn reason(&self) -> Option<Reason> {
        serde_json::from_str(fs_err::read_link(self.folder().join(REASON)).ok()?.to_str()?).ok()
    }
}

/// Ends the reservations of jobs that have left their queue and of modulefiles that are gone, and
/// of all jobs on the `released` clusters. In doubt a reservation stays.
pub(crate) fn end_finished(store: &Store, released: &[String]) -> Result<Reserved> {
    let mut jobs = Vec::new();
    let mut reserved = Reserved::default();
    for id in disk::parsed_names(&store.home().join(FOLDER))? {
        let reservation = Reservation { store, id };
        match reservation.reason() {
            Some(Reason::Modulefile(path)) if disk::is_absent(&path) => reservation.end()?,
            Some(Reason::Job { queue, .. }) if released.contains(&queue.cluster) => {
                reservation.end()?
            }
            // All submitters are looked for before any queue is asked, so no job slips between.
            Some(Reason::Job { submitter, .. }) if store.has_lease_of(&submitter) => {
                reserved.jobs += 1
            }
            Some(Reason::Job { queue, .. }) => jobs.push((reservation, queue)),
            Some(Reason::Modulefile(_)) | None => {}
        }
    }
    let mut answers = HashMap::new();
    for (reservation, queue) in jobs {
        match answers.entry(queue.clone()).or_insert_with(|| queue.scripts(store)) {
            Ok(scripts) if scripts.contains(&reservation.id) => reserved.jobs += 1,
            Ok(_) => reservation.end()?,
            Err(error) => {
                reserved.unanswered.entry(queue.cluster).or_insert((0, format!("{error:#}"))).0 +=
                    1;
            }
        }
    }
    Ok(reserved)
}

/// Whether `cluster` has any job with a reservation.
pub(crate) fn has_jobs_on(store: &Store, cluster: &str) -> Result<bool> {
    let ids = disk::parsed_names(&store.home().join(FOLDER))?.into_iter();
    let mut reasons = ids.filter_map(|id| Reservation { store, id }.reason());
    Ok(reasons
        .any(|reason| matches!(reason, Reason::Job { queue, .. } if queue.cluster == cluster)))
}
