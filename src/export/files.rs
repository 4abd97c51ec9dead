//! The files of an export, described without being copied anywhere.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use crate::binary::elf::Elf;
use crate::binary::placeholder::{self, Mode};
use crate::names::digest::Blake3;
use crate::names::relpath::RelPath;
use crate::store::listing::{self, Entry};
use crate::store::{copy_buffers, read_checked};

/// The package of the files that mlpkg adds.
pub const OWN_PACKAGE: &str = "mlpkg";

/// Replaces a placeholder that is too short to follow the export. The placeholder itself may be a path in
/// /tmp, where any user of a shared machine could put a configuration or a plug-in.
pub const NOWHERE: &str = "/nonexistent";

pub type Files = BTreeMap<RelPath, Item>;

#[derive(Clone)]
pub struct Item {
    /// `<name>-<version>`
    pub package: String,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Stored(Stored),
    Made { bytes: Arc<[u8]>, executable: bool },
    Symlink(String),
    Folder,
}

/// A file of an object.
#[derive(Clone)]
pub struct Stored {
    pub path: PathBuf,
    pub file: listing::File,
    pub elf: Option<Arc<Elf>>,
    /// C strings that hold the placeholder, each with one of the same length to take its place.
    pub edits: Vec<(String, String)>,
    /// Replaces the placeholder wherever it is left after that.
    pub prefix: Cow<'static, str>,
}

impl Item {
    pub fn own(content: Content) -> Self {
        Self { package: OWN_PACKAGE.into(), content }
    }

    pub fn stored(&self) -> Option<&Stored> {
        match &self.content {
            Content::Stored(stored) => Some(stored),
            _ => None,
        }
    }

    pub fn elf(&self) -> Option<&Elf> {
        self.stored()?.elf.as_deref()
    }
}

impl Content {
    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Made { bytes: text.into().into(), executable: false }
    }

    pub fn script(text: impl Into<Vec<u8>>) -> Self {
        Self::Made { bytes: text.into().into(), executable: true }
    }

    pub fn is_executable(&self) -> bool {
        match self {
            Self::Stored(stored) => stored.file.executable,
            Self::Made { executable, .. } => *executable,
            Self::Symlink(_) | Self::Folder => false,
        }
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::Stored(stored) => stored.file.size,
            Self::Made { bytes, .. } => bytes.len() as u64,
            Self::Symlink(_) | Self::Folder => 0,
        }
    }

    /// As it will be written, which differs where a text file has a placeholder.
    pub fn exact_size(&self) -> Result<u64> {
        match self {
            Self::Stored(Stored { file: listing::File { placeholder: Some(it), .. }, .. })
                if it.mode == Mode::Text =>
            {
                Ok(self.read()?.len() as u64)
            }
            _ => Ok(self.size()),
        }
    }

    pub fn is_script(&self) -> Result<bool> {
        match self {
            Self::Stored(stored) => stored.is_script(),
            Self::Made { bytes, .. } => Ok(bytes.starts_with(b"#!")),
            Self::Symlink(_) | Self::Folder => Ok(false),
        }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy_to(&mut bytes).map(|()| bytes)
    }

    pub fn copy_to(&self, out: &mut impl Write) -> Result<()> {
        match self {
            Self::Stored(stored) => stored.copy_to(out),
            Self::Made { bytes, .. } => Ok(out.write_all(bytes)?),
            Self::Symlink(_) | Self::Folder => Ok(()),
        }
    }

    /// Describes it exactly, without reading the store and without naming the store's path.
    pub fn identity(&self) -> impl Serialize + use<> {
        let mut changes = None;
        let entry = match self {
            Self::Stored(stored) => {
                changes = stored
                    .file
                    .placeholder
                    .as_ref()
                    .map(|_| (stored.edits.clone(), stored.prefix.clone()));
                Entry::File(stored.file.clone())
            }
            Self::Made { bytes, executable } => Entry::File(listing::File {
                blake3: Blake3::of(bytes),
                size: self.size(),
                executable: *executable,
                placeholder: None,
            }),
            Self::Symlink(target) => Entry::Symlink(target.clone()),
            Self::Folder => Entry::Folder,
        };
        (entry, changes)
    }
}

impl Stored {
    pub fn new(path: PathBuf, file: listing::File, elf: Option<Elf>) -> Self {
        Self { path, file, elf: elf.map(Arc::new), edits: Vec::new(), prefix: NOWHERE.into() }
    }

    /// As the object has it, placeholder and all.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        read_checked(&self.path, &self.file, |input| copy_buffers(input, &mut bytes))?;
        Ok(bytes)
    }

    pub fn is_script(&self) -> Result<bool> {
        let mut start = Vec::new();
        fs_err::File::open(&self.path)?.take(2).read_to_end(&mut start)?;
        Ok(start == b"#!")
    }

    fn copy_to(&self, out: &mut impl Write) -> Result<()> {
        read_checked(&self.path, &self.file, |input| {
            let Some(placeholder) = &self.file.placeholder else { return copy_buffers(input, out) };
            let prefix = if placeholder.has_room_for(&self.prefix) { &self.prefix } else { "/" };
            placeholder.in_pieces(input, |piece| {
                let edited = self.edits.iter().fold(Cow::from(piece), |piece, (old, new)| {
                    placeholder::replace(&piece, old.as_bytes(), new.as_bytes()).into()
                });
                placeholder.fill(&edited, prefix, out)
            })
        })
    }
}

/// The symlinks among `files`, in the form that `real_path` follows.
pub fn symlinks(files: &Files) -> BTreeMap<RelPath, Entry> {
    let link = |(path, item): (&RelPath, &Item)| match &item.content {
        Content::Symlink(target) => Some((path.clone(), Entry::Symlink(target.clone()))),
        _ => None,
    };
    files.iter().filter_map(link).collect()
}

/// The paths in `folder` at any depth, each with what follows the folder.
pub fn below<'a>(
    files: &'a Files,
    folder: &'a str,
) -> impl Iterator<Item = (&'a RelPath, &'a str)> {
    let start = format!("{folder}/");
    let from = (std::ops::Bound::Included(start.as_str()), std::ops::Bound::Unbounded);
    files.range::<str, _>(from).map_while(move |(path, _)| Some((path, path.below(folder)?)))
}

/// "a", "a and b", "a, b and 3 more".
pub fn some_of(paths: &[impl ToString]) -> String {
    match &paths.iter().take(3).map(ToString::to_string).collect::<Vec<_>>()[..] {
        [first, second, _] => format!("{first}, {second} and {} more", paths.len() - 2),
        all => all.join(" and "),
    }
}
