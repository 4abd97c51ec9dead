//! Objects enter the store, replace damaged ones and leave in one `rename` each, so that none is
//! ever seen half made or half deleted.

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result};
use nix::libc;

use super::Store;
use crate::names::object_name::ObjectName;
use crate::os::disk;

impl Store {
    /// From now on this process takes them for absent, so it makes each again when it needs it.
    pub fn distrust(&self, objects: impl IntoIterator<Item = ObjectName>) {
        self.distrusted().extend(objects);
    }

    /// Gives the synced `folder` its name. The caller removes whatever is then left at `folder`.
    pub(super) fn publish(&self, folder: &Path, name: &ObjectName) -> Result<()> {
        let place = self.own_path(name);
        let mut distrusted = self.distrusted();
        // A link whose shared store has lost the object gives way.
        if place.is_symlink() && !place.is_dir() {
            disk::if_present(fs_err::remove_file(&place))?;
        }
        if distrusted.contains(name)
            && disk::if_present(fs_err::symlink_metadata(&place))?.is_some()
        {
            self.replace(folder, name)?;
        } else if let Err(error) = fs_err::rename(folder, &place)
            // Another process may have been first.
            && !place.is_dir()
        {
            return Err(error.into());
        }
        distrusted.remove(name);
        Ok(())
    }

    fn replace(&self, folder: &Path, name: &ObjectName) -> Result<()> {
        let place = self.own_path(name);
        match exchange(folder, &place) {
            // NFS and old kernels cannot, so there the object is missing for a moment.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOSYS)) => {
                let aside = self.own_temporary_path()?;
                fs_err::rename(&place, &aside)?;
                fs_err::rename(folder, &place)
                    .inspect_err(|_| drop(fs_err::rename(&aside, &place)))?;
                fs_err::rename(&aside, folder)?;
            }
            other => other.with_context(|| format!("cannot replace {}", place.display()))?,
        }
        // Without this, a power cut could bring the old one back, half deleted.
        disk::sync_folder(self.objects_folder().as_ref())
    }

    /// Turns `objects` into debris, which needs no free space. The caller holds the `gc` lock.
    pub(super) fn discard<'o>(
        &self,
        objects: impl IntoIterator<Item = &'o ObjectName>,
    ) -> Result<()> {
        // A crash must not leave a root or an object without what it refers to.
        self.sync_roots()?;
        let rank = |object| self.header(object).ok().map(|header| header.rank());
        let mut objects: Vec<_> =
            objects.into_iter().map(|object| (rank(object), object)).collect();
        objects.sort();
        for alike in objects.chunk_by(|a, b| a.0 == b.0).rev() {
            for (_, object) in alike {
                // Within one folder, because moving a folder elsewhere takes the right to write to it.
                disk::if_present(fs_err::rename(self.own_path(object), self.debris_path(object)?))?;
            }
            disk::sync_folder(self.objects_folder().as_ref())?;
        }
        Ok(())
    }
}

/// A raw system call, because glibc has wrapped it only since 2.28.
fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    let a = CString::new(a.as_os_str().as_bytes())?;
    let b = CString::new(b.as_os_str().as_bytes())?;
    let here = libc::AT_FDCWD;
    let flag = libc::RENAME_EXCHANGE;
    // SAFETY: both paths end in NUL and outlive the call, which only reads them.
    match unsafe { libc::syscall(libc::SYS_renameat2, here, a.as_ptr(), here, b.as_ptr(), flag) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
