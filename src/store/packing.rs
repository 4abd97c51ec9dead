//! Objects on their way to another store, and from one.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};

use super::{Store, copy_buffers, read_checked};
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::names::relpath::folders_above;
use crate::store::listing::{Entry, File, Listing};
use crate::store::pack::{self, Contents};

impl Store {
    /// Writes `object`, which this process holds. It is checked on the way, so damage does not spread.
    pub fn write_pack(&self, object: &ObjectName, out: &mut dyn Write) -> Result<()> {
        let listing = self.listing(object)?;
        if Listing::name(&listing.header, &listing.to_text(), object.label()) != *object {
            return Err(
                anyhow!("the listing of {object} is damaged").hint("run `mlpkg verify --repair`")
            );
        }
        pack::write(&listing, out, |path, file, out| {
            read_checked(&self.path(object).join(path), file, |input| copy_buffers(input, out))
        })
    }

    /// Takes in the pack of `object`, and reads nothing beyond it. Any other bytes leave no trace.
    pub fn take_pack(&self, object: &ObjectName, input: &mut dyn Read) -> Result<()> {
        let (listing, mut data) = pack::read(object, input)?;
        let mut draft = self.draft()?;
        for (path, file, contents) in pack::contents(&listing) {
            let unmarked = File { placeholder: None, ..*file };
            if let Contents::SameAs(original) = contents {
                draft.link(path.clone(), &draft.root().join(original), unmarked)?;
            } else {
                let data = data.by_ref().take(file.size);
                draft.write_file(path.clone(), file.executable, |out| copy_buffers(data, out))?;
                ensure!(draft.entries()[path] == Entry::File(unmarked), "its {path} was altered");
            }
            if let Some(placeholder) = &file.placeholder {
                draft.mark(path, placeholder.clone());
            }
        }
        for (path, entry) in &listing.entries {
            match entry {
                Entry::Symlink(target) => draft.add_symlink(path.clone(), target.clone())?,
                Entry::Folder => draft.add_folder(path.clone())?,
                Entry::File(_) => {}
            }
        }
        ensure!(data.fill_buf()?.is_empty(), "it holds more than it lists");
        let is_listed = |folder| listing.entries.contains_key(folder);
        ensure!(
            !folders_above(listing.entries.keys()).into_iter().any(is_listed),
            "its listing is not canonical"
        );
        draft.commit(listing.header, object.label()).context("cannot keep it").map(drop)
    }
}
