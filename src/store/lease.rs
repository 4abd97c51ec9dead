//! A lease keeps objects from `gc` for as long as one process lives.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::PoisonError;

use anyhow::Result;

use super::Store;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, Access, process};

pub struct Lease {
    path: PathBuf,
}

impl Lease {
    /// The lease of the process `pid` on this machine. It outlasts this value.
    pub fn for_process(store: &Store, pid: u32) -> Result<Self> {
        let lease = Self { path: store.home().join("leases").join(process::id(pid)?) };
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
        file.write_all(text.as_bytes())?;
        disk::close(file)
    }
}

impl Store {
    /// Whether `object` is here. If so, it stays until this process ends.
    pub fn hold(&self, object: &ObjectName) -> Result<bool> {
        self.with_lease(|lease| lease.add(self, object))?;
        Ok(!self.distrusted().contains(object) && self.has(object)?)
    }

    /// Runs `action` with this process's lease, which is taken on first need.
    pub(super) fn with_lease<T>(&self, action: impl FnOnce(&Lease) -> Result<T>) -> Result<T> {
        let mut own = self.own_lease.lock().unwrap_or_else(PoisonError::into_inner);
        let path = match &mut *own {
            Some(path) => path,
            empty => {
                self.live_leases()?;
                empty.insert(Lease::for_process(self, std::process::id())?.path)
            }
        };
        action(&Lease { path: path.clone() })
    }

    /// The objects that live processes have leased, or are seen to use.
    pub(super) fn objects_in_use(
        &self,
        ignored_lease: Option<&str>,
    ) -> Result<BTreeSet<ObjectName>> {
        let mut used = BTreeSet::new();
        for id in self.live_leases()?.into_iter().filter(|id| Some(id.as_str()) != ignored_lease) {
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
    pub(super) fn live_leases(&self) -> Result<Vec<String>> {
        let folder = self.home().join("leases");
        let mut ids = disk::parsed_names::<String>(&folder)?;
        for ended in ids.extract_if(.., |id| process::has_ended(id, &folder.join(&id))) {
            let _ = fs_err::remove_file(folder.join(ended));
        }
        Ok(ids)
    }
}
