//! A lease keeps objects from `gc` for as long as one process lives.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::PoisonError;
use std::time::Duration;

use anyhow::{Context, Result};

use super::lock::Access;
use super::{Store, disk};
use crate::formats::digest::Blake3;
use crate::formats::object_name::ObjectName;

/// Another host's processes cannot be seen, so their leases hold for this long.
const FOREIGN_LEASE: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const SCRATCH_PREFIX: &str = ".tmp-";

pub struct Lease {
    /// `<machine>.<pid>.<start time>`.
    id: String,
    path: PathBuf,
}

impl Lease {
    /// The lease of the process `pid` on this machine. It outlasts this value.
    pub fn for_process(store: &Store, pid: u32) -> Result<Self> {
        let started = start_time(pid).with_context(|| format!("cannot read /proc/{pid}/stat"))?;
        let id = format!("{}.{pid}.{started}", machine());
        let lease = Self { path: store.home().join("leases").join(&id), id };
        lease.append("")?;
        Ok(lease)
    }

    /// The caller must check afterwards that `object` is still there.
    pub fn add(&self, store: &Store, object: &ObjectName) -> Result<()> {
        let _lock = store.gc_lock(Access::Shared)?;
        self.append(&format!("{object}\n"))
    }

    /// Opens the file each time, because NFS shows a write to other hosts only after `close`.
    fn append(&self, text: &str) -> Result<()> {
        let mut file = fs_err::OpenOptions::new().append(true).create(true).open(&self.path)?;
        Ok(file.write_all(text.as_bytes())?)
    }
}

impl Store {
    pub(super) fn with_lease<T>(&self, action: impl FnOnce(&Lease) -> Result<T>) -> Result<T> {
        let mut slot = self.lease.lock().unwrap_or_else(PoisonError::into_inner);
        let lease = match &mut *slot {
            Some(lease) => lease,
            empty => {
                self.live_leases()?;
                empty.insert(Lease::for_process(self, std::process::id())?)
            }
        };
        action(lease)
    }

    /// A new folder beside the objects. If this process dies, the next one removes it.
    pub fn scratch_folder(&self) -> Result<PathBuf> {
        let prefix = self.with_lease(|lease| Ok(format!("{SCRATCH_PREFIX}{}-", lease.id)))?;
        Ok(tempfile::Builder::new().prefix(&prefix).tempdir_in(self.objects_folder())?.keep())
    }

    /// Removes what dead processes left half made.
    pub fn remove_debris(&self) -> Result<()> {
        // Listed first: a folder's lease is older than the folder, so it is in the later list.
        let folder = PathBuf::from(self.objects_folder());
        let names = disk::parsed_names::<String>(&folder)?;
        let live = self.live_leases()?;
        for name in names {
            let owner = name.strip_prefix(SCRATCH_PREFIX).and_then(|rest| rest.split('-').next());
            if owner.is_some_and(|owner| !live.iter().any(|id| id == owner)) {
                // Another process may be removing it too, and the next one will try again.
                let _ = disk::remove_tree(&folder.join(name));
            }
        }
        Ok(())
    }

    /// The objects that live processes have leased, or are seen to use.
    pub(super) fn objects_in_use(&self) -> Result<BTreeSet<ObjectName>> {
        let mut used = BTreeSet::new();
        for id in self.live_leases()? {
            let text =
                disk::if_present(fs_err::read_to_string(self.home().join("leases").join(id)))?;
            used.extend(text.unwrap_or_default().lines().filter_map(|line| line.parse().ok()));
        }
        // This finds daemons that outlived `run`, and programs started by their path.
        let prefix = self.objects_folder() + "/";
        for pid in disk::parsed_names::<u32>("/proc".as_ref())? {
            for file in ["environ", "maps"] {
                let text = fs_err::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
                let starts = memchr::memmem::find_iter(&text, &prefix);
                used.extend(
                    starts.filter_map(|at| ObjectName::at_start_of(&text[at + prefix.len()..])),
                );
            }
        }
        Ok(used)
    }

    /// The ids of the leases that hold. The others are removed.
    fn live_leases(&self) -> Result<Vec<String>> {
        let (folder, here) = (self.home().join("leases"), machine());
        let mut ids = disk::parsed_names::<String>(&folder)?;
        ids.retain(|id| {
            let path = folder.join(id);
            let live = match id.split('.').collect::<Vec<_>>()[..] {
                [machine, pid, started] if machine == here => {
                    pid.parse().ok().and_then(start_time).is_some_and(|actual| actual == started)
                }
                _ => {
                    let modified = fs_err::metadata(&path).and_then(|metadata| metadata.modified());
                    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < FOREIGN_LEASE)
                }
            };
            if !live {
                let _ = fs_err::remove_file(path);
            }
            live
        });
        Ok(ids)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Ok(Some(lease)) = self.lease.get_mut() {
            // Otherwise it ends with the process.
            let _ = fs_err::remove_file(&lease.path);
        }
    }
}

/// Names the set of processes that this one can see: one PID namespace of one host.
fn machine() -> String {
    let host = nix::unistd::gethostname().unwrap_or_default();
    let namespace = fs_err::read_link("/proc/self/ns/pid").unwrap_or_default();
    Blake3::of(format!("{} {}", host.display(), namespace.display())).short()[..12].into()
}

/// In clock ticks since boot. It tells a process from a later one with the same id.
fn start_time(pid: u32) -> Option<String> {
    let stat = fs_err::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The command's name comes before this, and may hold spaces and brackets.
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|&state| state != "Z")?;
    fields.nth(18).map(String::from)
}
