//! The checks that every entry of every format passes on its way to the visitor.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};

use super::budget::Budget;
use super::lookahead::cut_short;
use super::{ArchiveEntry, Visit};
use crate::names::relpath::RelPath;

/// What an entry takes on a disk, besides its data.
const ENTRY_SIZE: u64 = 4096;
const MAX_ENTRIES: u64 = 2_000_000;
const MAX_DEPTH: usize = 128;
/// Linux's own limit, for names and for the targets of symlinks.
pub const MAX_PATH_LENGTH: usize = 4096;

/// An entry as its archive describes it.
pub enum Unchecked<'a> {
    File {
        mode: u32,
        modified: Option<i64>,
        size: u64,
        data: &'a mut dyn Read,
    },
    Folder,
    Symlink {
        target: &'a [u8],
    },
    HardLink {
        original: &'a [u8],
    },
    /// A device, FIFO, socket or anything else that a package cannot hold.
    Special,
}

/// What a Unix mode says that a file is.
#[derive(PartialEq)]
pub enum FileType {
    Regular,
    Folder,
    Symlink,
    Special,
}

impl FileType {
    pub fn of(mode: u32) -> Self {
        match mode & 0o170_000 {
            0 | 0o100_000 => Self::Regular,
            0o040_000 => Self::Folder,
            0o120_000 => Self::Symlink,
            _ => Self::Special,
        }
    }
}

pub struct Gate<'g> {
    pub budget: Budget,
    visit: &'g mut Visit<'g>,
    entries: u64,
    folders: HashSet<String>,
    file_sizes: HashMap<RelPath, u64>,
}

impl<'g> Gate<'g> {
    pub fn new(visit: &'g mut Visit<'g>) -> Self {
        Self {
            budget: Default::default(),
            visit,
            entries: 0,
            folders: Default::default(),
            file_sizes: Default::default(),
        }
    }

    /// Checks an entry and visits it. A file's data is then read to its end.
    pub fn admit(&mut self, name: &[u8], entry: Unchecked) -> Result<()> {
        self.check_and_visit(name, entry).with_context(|| {
            let shown = String::from_utf8_lossy(&name[..name.len().min(256)]);
            format!("cannot unpack the entry {shown:?}")
        })
    }

    /// Counts an entry that is not visited now, so that an endless run of them is refused too.
    pub fn count_entry(&mut self) -> Result<()> {
        self.entries += 1;
        ensure!(self.entries <= MAX_ENTRIES, "the archive has over {MAX_ENTRIES} entries");
        Ok(())
    }

    /// An archive need not list its folders, so one entry can bring many.
    fn count_folders_above(&mut self, path: &RelPath) -> Result<()> {
        for folder in path.ancestors().rev() {
            if self.folders.contains(folder) {
                break;
            }
            self.folders.insert(folder.into());
            self.count_entry()?;
            self.budget.spend(ENTRY_SIZE)?;
        }
        Ok(())
    }

    fn check_and_visit(&mut self, name: &[u8], entry: Unchecked) -> Result<()> {
        self.count_entry()?;
        if matches!((&entry, name), (Unchecked::Folder, b"." | b"./")) {
            return Ok(());
        }
        let path = checked_path(name)?;
        self.count_folders_above(&path)?;
        self.budget.spend(ENTRY_SIZE)?;
        match entry {
            Unchecked::File { mode, modified, size, data } => {
                self.budget.expect(size)?;
                self.file_sizes.insert(path.clone(), size);
                let data = &mut ExactSize { data, left: size, budget: &self.budget };
                (self.visit)(
                    path,
                    ArchiveEntry::File { executable: mode & 0o111 != 0, modified, data },
                )?;
                io::copy(data, &mut io::sink())?;
                Ok(())
            }
            Unchecked::Folder => {
                self.folders.insert(path.to_string());
                (self.visit)(path, ArchiveEntry::Folder)
            }
            Unchecked::Symlink { target } => {
                let target = checked_text(target).context("its target is not valid")?;
                ensure!(!target.is_empty() && !target.contains('\0'), "its target is not valid");
                (self.visit)(path, ArchiveEntry::Symlink { target: target.into() })
            }
            Unchecked::HardLink { original } => {
                let original = checked_path(original).context("its target is not valid")?;
                let size = self.file_sizes.get(&original).copied();
                // GNU tar writes this for a file that it is given twice.
                if original == path && size.is_some() {
                    return Ok(());
                }
                self.budget.spend_on_link(size.unwrap_or_default())?;
                self.file_sizes.extend(size.map(|size| (path.clone(), size)));
                (self.visit)(path, ArchiveEntry::HardLink { original })
            }
            Unchecked::Special => bail!("it is not a file, a folder or a link"),
        }
    }
}

/// Reads a path that is stored as data, stopping once it is too long to be admitted.
pub fn read_path(data: impl Read) -> io::Result<Vec<u8>> {
    let mut path = Vec::new();
    data.take(MAX_PATH_LENGTH as u64 + 1).read_to_end(&mut path)?;
    Ok(path)
}

fn checked_text(path: &[u8]) -> Result<&str> {
    ensure!(path.len() <= MAX_PATH_LENGTH, "the path is over {MAX_PATH_LENGTH} bytes long");
    str::from_utf8(path).ok().context("the path is not UTF-8")
}

pub fn checked_path(name: &[u8]) -> Result<RelPath> {
    let path = RelPath::new(checked_text(name)?)?;
    ensure!(path.ancestors().count() < MAX_DEPTH, "the path is over {MAX_DEPTH} levels deep");
    Ok(path)
}

/// Holds data to the size that was declared for it, and to the budget.
struct ExactSize<'a> {
    data: &'a mut dyn Read,
    left: u64,
    budget: &'a Budget,
}

impl Read for ExactSize<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let count = self.data.read(output)?;
        if count == 0 && !output.is_empty() && self.left > 0 {
            return Err(cut_short());
        }
        let left = self.left.checked_sub(count as u64);
        self.left = left.ok_or_else(|| io::Error::other("it is larger than its header says"))?;
        self.budget.spend(count as u64)?;
        Ok(count)
    }
}
