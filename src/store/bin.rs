//! Takes objects out of the store in one step each, so that none is ever seen half deleted.

use anyhow::Result;

use super::{Scratch, Store, disk, draft};
use crate::formats::object_name::ObjectName;

/// Dropping it deletes what it took.
pub struct Bin<'a> {
    store: &'a Store,
    folder: Scratch,
}

impl Store {
    pub fn bin(&self) -> Result<Bin<'_>> {
        Ok(Bin { store: self, folder: self.scratch()? })
    }
}

impl Bin<'_> {
    /// Those of `objects` that are not there are passed over.
    pub fn take<'o>(&self, objects: impl IntoIterator<Item = &'o ObjectName>) -> Result<()> {
        for object in objects.into_iter().filter(|object| self.store.path(object).is_dir()) {
            // Moving a folder elsewhere takes the right to write to it.
            disk::set_mode(&self.store.path(object), 0o700)?;
            fs_err::rename(self.store.path(object), self.folder.path().join(object))?;
        }
        Ok(())
    }

    /// Puts back each object whose name is still free.
    pub fn restore(self) -> Result<()> {
        for object in disk::parsed_names::<ObjectName>(self.folder.path())? {
            let place = self.store.path(&object);
            if !place.exists() {
                fs_err::rename(self.folder.path().join(&object), &place)?;
                disk::set_mode(&place, draft::mode(true))?;
            }
        }
        Ok(())
    }
}
