//! Spares the resolver a wheel that is installed already.
//!
//! A plain mirror serves neither metadata nor ranges, so there the whole wheel would be downloaded.

use anyhow::Result;

use super::{Realiser, unpack_wheel};
use crate::fetch::ProjectFile;
use crate::python::WheelName;
use crate::store::{copy_buffers, read_checked};

impl Realiser<'_> {
    pub fn wheel_metadata(&self, file: &ProjectFile) -> Result<Vec<u8>> {
        self.fetcher.wheel_metadata(file, || self.stored_metadata(file))
    }

    /// Damage is no error here, since the index has the same.
    fn stored_metadata(&self, file: &ProjectFile) -> Option<Vec<u8>> {
        let WheelName { project, version, .. } = WheelName::parse(&file.name).ok()?;
        let derivation =
            self.wheel_derivation(&project, &version.to_string(), &file.name, file.sha256?).ok()?;
        let object = self.store.lookup(&derivation).ok()??;
        let listing = self.store.listing(&object).ok()?;
        let (path, listed) = listing.files().find(|(path, _)| unpack_wheel::is_metadata(path))?;
        let (place, mut bytes) = (self.store.path(&object).join(path), Vec::new());
        read_checked(&place, listed, |input| copy_buffers(input, &mut bytes)).ok().map(|()| bytes)
    }
}
