//! A lease keeps objects from `gc` for as long as one process lives, or one store borrows them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use anyhow::Result;
use fs_err::os::unix::fs::OpenOptionsExt;
use nix::libc::{O_NOFOLLOW, O_NONBLOCK};

use super::Store;
use crate::names::object_name::ObjectName;
use crate::os::disk::{self, Access, process};

/// A store's owner may make this folder, so that other users can leave leases in it.
pub(super) const BORROWERS: &str = "borrowers";
/// Starts the name of a lease that is a store's, and so does not run out.
pub(super) const STANDING_PREFIX: &str = "store-";
/// Starts the line that says whose lease it is.
const HOLDER_PREFIX: &str = "holder ";
/// This is room for a million objects. Anyone may have written in `borrowers/`.
const MAX_SIZE: u64 = 64 << 20;

pub struct Lease {
    path: PathBuf,
}

/// A lease that holds.
pub(super) struct HeldLease {
    pub path: PathBuf,
    pub id: String,
    /// A host's name, or the folder of a store that borrows.
    pub holder: String,
    pub objects: Vec<ObjectName>,
}

impl Lease {
    /// The lease of the process `pid` on this machine. It outlasts this value.
    pub fn for_process(store: &Store, pid: u32) -> Result<Self> {
        let path = store.home().join("leases").join(process::id(pid)?);
        append(&path, &host(), [])?;
        Ok(Self { path })
    }

    /// The caller must check afterwards that `object` is still there.
    pub fn add(&self, store: &Store, object: &ObjectName) -> Result<()> {
        self.add_all(store, [object])
    }

    pub(super) fn add_all<'o>(
        &self,
        store: &Store,
        objects: impl IntoIterator<Item = &'o ObjectName>,
    ) -> Result<()> {
        let _lock = store.gc_lock(Access::Shared)?;
        append(&self.path, &host(), objects)
    }
}

impl Store {
    /// Whether `object` is here. If so, it stays until this process ends.
    pub fn hold(&self, object: &ObjectName) -> Result<bool> {
        self.with_lease(|lease| lease.add(self, object))?;
        self.is_usable(object)
    }

    pub(super) fn is_usable(&self, object: &ObjectName) -> Result<bool> {
        let is_distrusted = self.distrusted().contains(object);
        Ok(!is_distrusted && self.has(object)?)
    }

    /// Runs `action` with this process's lease, which is taken on first need.
    pub(super) fn with_lease<T>(&self, action: impl FnOnce(&Lease) -> Result<T>) -> Result<T> {
        let mut own = self.own_lease.lock().unwrap_or_else(PoisonError::into_inner);
        let path = match &mut *own {
            Some(path) => path,
            empty => {
                live_among(&self.home().join("leases"))?;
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
        let leases = self.held_leases()?.into_iter();
        let leases = leases.filter(|lease| Some(lease.id.as_str()) != ignored_lease);
        let mut used: BTreeSet<_> = leases.flat_map(|lease| lease.objects).collect();
        let prefix = self.objects_folder() + "/";
        used.extend(process::mentions(prefix.as_bytes(), ObjectName::at_start_of)?);
        Ok(used)
    }

    /// What is leased by each host and borrowing store, whose processes cannot be seen from here.
    pub(super) fn distant_leases(&self) -> Result<BTreeMap<String, Vec<HeldLease>>> {
        let mut by_holder = BTreeMap::<_, Vec<_>>::new();
        for lease in self.held_leases()? {
            if !process::is_visible(&lease.id) {
                by_holder.entry(lease.holder.clone()).or_default().push(lease);
            }
        }
        Ok(by_holder)
    }

    /// Ends the leases of `holder`, a host or a borrowing store, and returns whether it had any.
    pub(crate) fn release_leases(&self, holder: &str) -> Result<bool> {
        let leases = self.distant_leases()?.remove(holder).unwrap_or_default();
        for lease in &leases {
            disk::if_present(fs_err::remove_file(&lease.path))?;
        }
        Ok(!leases.is_empty())
    }

    /// Whether the process `id` may still be at work.
    pub(crate) fn has_lease_of(&self, id: &str) -> bool {
        let path = self.home().join("leases").join(id);
        !disk::is_absent(&path) && !process::has_ended(id, &path)
    }

    pub(super) fn held_leases(&self) -> Result<Vec<HeldLease>> {
        let mut leases = Vec::new();
        for folder in ["leases", BORROWERS] {
            for id in live_among(&self.home().join(folder))? {
                match read(self.home().join(folder).join(&id), id) {
                    Ok(lease) => leases.push(lease),
                    // What a stranger has left must not stop the owner's `gc`.
                    Err(error)
                        if folder == BORROWERS || error.kind() == std::io::ErrorKind::NotFound => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        Ok(leases)
    }
}

pub(super) fn host() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into()
}

/// Opens the file each time, because NFS shows a write to other hosts only after `close`.
pub(super) fn append<'o>(
    path: &Path,
    holder: &str,
    objects: impl IntoIterator<Item = &'o ObjectName>,
) -> Result<()> {
    let mut options = fs_err::OpenOptions::new();
    let mut file =
        options.append(true).create(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(path)?;
    let mut text = String::new();
    if file.metadata()?.len() == 0 {
        text = format!("{HOLDER_PREFIX}{holder}\n");
        if path.parent().is_some_and(|folder| folder.ends_with(BORROWERS)) {
            // Another user reads it, whatever this one's umask.
            file.set_permissions(PermissionsExt::from_mode(0o644))?;
        }
    }
    text.extend(objects.into_iter().map(|object| format!("{object}\n")));
    file.write_all(text.as_bytes())?;
    disk::close(file)
}

/// Makes the lease at `path` hold just `objects`, in one step.
pub(super) fn replace(path: &Path, holder: &str, objects: &[ObjectName]) -> Result<()> {
    if objects.is_empty() {
        return Ok(fs_err::remove_file(path)?);
    }
    let next = path.with_extension("next");
    disk::if_present(fs_err::remove_file(&next))?;
    append(&next, holder, objects)?;
    Ok(fs_err::rename(next, path)?)
}

/// The names of the leases in `folder` that hold. The others are removed.
fn live_among(folder: &Path) -> Result<Vec<String>> {
    let mut ids = disk::parsed_names::<String>(folder)?;
    let has_ended = |id: &mut String| {
        !id.starts_with(STANDING_PREFIX) && process::has_ended(id, &folder.join(&id))
    };
    for ended in ids.extract_if(.., has_ended) {
        let _ = fs_err::remove_file(folder.join(ended));
    }
    Ok(ids)
}

fn read(path: PathBuf, id: String) -> std::io::Result<HeldLease> {
    let file =
        fs_err::OpenOptions::new().read(true).custom_flags(O_NOFOLLOW | O_NONBLOCK).open(&path)?;
    let mut bytes = Vec::new();
    file.take(MAX_SIZE).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // The first release wrote no holder, so its hosts go by their hashes.
    let stated = text.lines().find_map(|line| line.strip_prefix(HOLDER_PREFIX));
    let holder = stated.or(id.split('.').next()).unwrap_or_default().into();
    let objects = text.lines().filter_map(|line| line.parse().ok()).collect();
    Ok(HeldLease { path, id, holder, objects })
}
