//! Objects on their way to another store, and from one.

use std::io::{BufRead, Read, Write};

use anyhow::{Context, Result, anyhow, ensure};

use super::Store;
use crate::error::Hint;
use crate::formats::digest::Blake3;
use crate::formats::listing::{Entry, File, Listing};
use crate::formats::object_name::ObjectName;
use crate::formats::pack::{self, Contents};

impl Store {
    /// Writes `object`, which this process holds. It is checked on the way, so damage does not spread.
    pub fn pack(&self, object: &ObjectName, out: &mut dyn Write) -> Result<()> {
        let damaged = |what: &str| {
            anyhow!("{what} of {object} is damaged").hint("run `mlpkg verify --repair`")
        };
        let listing = self.listing(object)?;
        if Listing::name(&listing.header, &listing.to_text(), object.label()) != *object {
            return Err(damaged("the listing"));
        }
        pack::write(&listing, out, |path, file, out| {
            let source = fs_err::File::open(self.path(object).join(path))?;
            let mut hasher = blake3::Hasher::new();
            copy(&mut std::io::BufReader::with_capacity(1 << 18, source), |bytes| {
                hasher.update(bytes);
                out.write_all(bytes)
            })?;
            if Blake3::from(hasher.finalize()) == file.blake3 { Ok(()) } else { Err(damaged(path)) }
        })
    }

    /// Takes in the pack of `object`, and reads nothing beyond it. Any other bytes leave no trace.
    pub fn unpack(&self, object: &ObjectName, input: &mut dyn Read) -> Result<()> {
        let (listing, mut data) = pack::read(object, input)?;
        let mut draft = self.draft()?;
        for (path, file, contents) in pack::contents(&listing) {
            let unmarked = File { placeholder: None, ..*file };
            if let Contents::SameAs(original) = contents {
                draft.link(path.clone(), &draft.root().join(original), unmarked)?;
            } else {
                let mut data = data.by_ref().take(file.size);
                draft.write_file(path.clone(), file.executable, |out| {
                    Ok(copy(&mut data, |bytes| out.write_all(bytes))?)
                })?;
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
        let implied = |folder| listing.entries.contains_key(folder);
        ensure!(
            !listing.entries.keys().flat_map(|path| path.ancestors()).any(implied),
            "its listing is not canonical"
        );
        draft.commit(listing.header, object.label()).context("cannot keep it").map(drop)
    }
}

/// Unlike `io::copy`, it passes on whole buffers, which hash and write faster.
fn copy(
    input: &mut impl BufRead,
    mut take: impl FnMut(&[u8]) -> std::io::Result<()>,
) -> std::io::Result<()> {
    while let bytes @ [_, ..] = input.fill_buf()? {
        take(bytes)?;
        let count = bytes.len();
        input.consume(count);
    }
    Ok(())
}
