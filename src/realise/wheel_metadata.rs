//! Spares the resolver a wheel that is installed already.
//!
//! A plain mirror serves neither metadata nor ranges, so there the whole wheel would be downloaded.

use anyhow::Result;

use super::supplier::Supplier;
use super::unpack_wheel;
use crate::fetch::ProjectFile;
use crate::plan::derivation::Derivation;
use crate::python::WheelName;
use crate::recipes::recipe::Recipe;
use crate::store::{copy_buffers, read_checked};

impl Supplier<'_> {
    /// `recipe` is that of the wheel's project, since it bears on the name of the object.
    pub fn wheel_metadata(&self, file: &ProjectFile, recipe: Option<&Recipe>) -> Result<Vec<u8>> {
        self.fetcher.wheel_metadata(file, || self.stored_metadata(file, recipe))
    }

    /// Damage is no error here, since the index has the same.
    fn stored_metadata(&self, file: &ProjectFile, recipe: Option<&Recipe>) -> Option<Vec<u8>> {
        let WheelName { project, version, .. } = WheelName::parse(&file.name).ok()?;
        let label = format!("{project}-{version}");
        let derivation = Derivation::of_wheel(label, &file.name, file.sha256?, recipe);
        let object = self.store.lookup(&derivation).ok()??;
        let listing = self.store.listing(&object).ok()?;
        let (path, listed) = listing.files().find(|(path, _)| unpack_wheel::is_metadata(path))?;
        let place = self.store.path(&object).join(path);
        let mut bytes = Vec::new();
        read_checked(&place, listed, |input| copy_buffers(input, &mut bytes)).ok().map(|()| bytes)
    }
}
