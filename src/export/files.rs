//! The files of an export, described without being copied anywhere.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::Serialize;

use crate::error::Hint;
use crate::formats::digest::Blake3;
use crate::formats::elf::Elf;
use crate::formats::listing::{self, Entry};
use crate::formats::relpath::RelPath;
use crate::store::map_file;

/// The package of the files that mlpkg adds.
pub const OWN_PACKAGE: &str = "mlpkg";

/// Replaces a placeholder that cannot follow the export. The placeholder itself may be a path in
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

/// A file of an object. A placeholder that it still has when it is written becomes [`NOWHERE`].
#[derive(Clone)]
pub struct Stored {
    pub path: PathBuf,
    pub file: listing::File,
    pub elf: Option<Arc<Elf>>,
}

pub type Bytes = Box<dyn Deref<Target = [u8]> + Send + Sync>;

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

    pub fn read(&self) -> Result<Bytes> {
        Ok(match self {
            Self::Stored(stored) => match &stored.file.placeholder {
                None => Box::new(stored.read()?),
                Some(placeholder) => {
                    let mut filled = Vec::new();
                    let nowhere = if placeholder.has_room_for(NOWHERE) { NOWHERE } else { "/" };
                    placeholder.fill(&stored.read()?, nowhere, &mut filled)?;
                    Box::new(filled)
                }
            },
            Self::Made { bytes, .. } => Box::new(bytes.clone()),
            Self::Symlink(_) | Self::Folder => Box::new(Vec::new()),
        })
    }

    /// Describes it exactly, without reading the store and without naming the store's path.
    pub fn identity(&self) -> impl Serialize + use<> {
        match self {
            Self::Stored(stored) => Entry::File(stored.file.clone()),
            Self::Made { bytes, executable } => Entry::File(listing::File {
                blake3: Blake3::of(bytes),
                size: self.size(),
                executable: *executable,
                placeholder: None,
            }),
            Self::Symlink(target) => Entry::Symlink(target.clone()),
            Self::Folder => Entry::Folder,
        }
    }
}

impl Stored {
    /// As the object has it, placeholder and all.
    pub fn read(&self) -> Result<memmap2::Mmap> {
        let bytes = map_file(&self.path)?;
        if Blake3::of(&bytes) != self.file.blake3 {
            return Err(
                anyhow!("{} is damaged", self.path.display()).hint("run `mlpkg verify --repair`")
            );
        }
        Ok(bytes)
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
