//! Reads the images that mlpkg writes, which use few of the format's features.

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, Cursor, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::format::{
    self, BLOCK_SIZE, Fields, LARGE_FILE, LARGE_FOLDER, NONE, PLAIN_BLOCK, PLAIN_TABLE_BLOCK, SEAL,
    SUPERBLOCK_SIZE, SYMLINK, Superblock, TABLE_BLOCK_SIZE,
};
use crate::archive::Visit;
use crate::archive::gate::{Gate, Unchecked, checked_path};
use crate::names::digest::Blake3;
use crate::names::relpath::RelPath;
use crate::os::parallel::Pipeline;

/// This is room for millions of files.
const MAX_TABLE_SIZE: usize = 256 << 20;
const FRAGMENT_RECORD_SIZE: usize = 16;

pub(crate) struct Squashfs {
    file: std::fs::File,
    superblock: Superblock,
    /// What the image says that its hash is.
    pub hash: Blake3,
}

/// Where a block starts, and its stored size.
type Block = (u64, u32);

struct StoredFile {
    path: String,
    mode: u16,
    size: u64,
    blocks: Vec<Block>,
    /// Where in its first block the file starts.
    offset: usize,
}

#[derive(Default)]
struct Contents {
    /// Each comes after the one that holds it.
    folders: Vec<String>,
    files: Vec<StoredFile>,
    symlinks: Vec<(String, Vec<u8>)>,
}

impl Squashfs {
    /// It reads only the two ends.
    pub fn open(path: &Path) -> Result<Self> {
        ensure!(fs_err::metadata(path)?.is_file(), "it is not a file");
        let file = fs_err::File::open(path)?.into_file();
        let mut start = Vec::new();
        (&file).take(SUPERBLOCK_SIZE as u64).read_to_end(&mut start)?;
        let superblock = Superblock::parse(&start)?;
        ensure!(superblock.size <= file.metadata()?.len(), "it is cut short");
        let seal =
            read_at(&file, superblock.size, SEAL.len() + 2 * blake3::OUT_LEN).unwrap_or_default();
        let hash = seal.strip_prefix(SEAL).and_then(|hash| str::from_utf8(hash).ok()?.parse().ok());
        let hash = hash.context("its end is damaged, or mlpkg did not write it")?;
        Ok(Self { file, superblock, hash })
    }

    /// Differs for each file, and after each change to it.
    pub fn state(&self) -> Result<String> {
        let found = self.file.metadata()?;
        Ok(format!("{} {} {}.{}", found.dev(), found.ino(), found.ctime(), found.ctime_nsec()))
    }

    pub fn verify(&self) -> Result<()> {
        let found = format::hash(&self.file, self.superblock.size)?;
        ensure!(found == self.hash, "it is damaged: its contents do not have the hash at its end");
        Ok(())
    }

    /// The paths of its executable files and its symlinks.
    pub fn programs(&self) -> Result<Vec<RelPath>> {
        let Contents { files, symlinks, .. } = self.contents()?;
        let files = files.into_iter().filter(|file| file.mode & 0o111 != 0).map(|file| file.path);
        files.chain(symlinks.into_iter().map(|(path, _)| path)).map(RelPath::new).collect()
    }

    /// Visits the folders, then the files in the order of their blocks, and the symlinks last.
    pub fn read(&self, visit: &mut Visit) -> Result<()> {
        let Contents { folders, mut files, symlinks } = self.contents()?;
        let mut gate = Gate::new(visit);
        gate.budget.set_file_size(self.superblock.size);
        folders.iter().try_for_each(|path| gate.admit(path.as_bytes(), Unchecked::Folder))?;

        files.sort_by_key(|file| (file.blocks.first().copied(), file.offset));
        let mut blocks: Vec<_> = files.iter().flat_map(|file| &file.blocks).copied().collect();
        blocks.dedup();
        let mut data = BlockReader {
            file: &self.file,
            waiting: blocks.into_iter(),
            decoding: Pipeline::default(),
            current: Cursor::default(),
        };
        let mut last_block = None;
        for StoredFile { path, mode, size, blocks, offset } in &files {
            if !blocks.is_empty() && blocks.first() != last_block {
                data.advance()?;
            }
            last_block = blocks.last().or(last_block);
            data.current.set_position(*offset as u64);
            let modified = Some(self.superblock.modified.into());
            let data = &mut data.by_ref().take(*size);
            gate.admit(
                path.as_bytes(),
                Unchecked::File { mode: (*mode).into(), modified, size: *size, data },
            )?;
        }
        (symlinks.iter()).try_for_each(|(path, target)| {
            gate.admit(path.as_bytes(), Unchecked::Symlink { target })
        })
    }

    fn contents(&self) -> Result<Contents> {
        let Superblock { inode_table, folder_table, fragment_table, root, .. } = self.superblock;
        let fragments_start = match self.superblock.fragments {
            0 => fragment_table,
            _ => Fields(&read_at(&self.file, fragment_table, 8)?).u64()?,
        };
        let inodes = self.table(inode_table, folder_table)?;
        let lists = self.table(folder_table, fragments_start)?;
        let fragments = self.table(fragments_start, fragment_table)?;

        let mut contents = Contents::default();
        let mut seen = HashSet::new();
        let mut next = vec![(String::new(), (root >> 16) as u32, root as u16)];
        while let Some((path, block, offset)) = next.pop() {
            ensure!(seen.insert((block, offset)), "two of its entries are the same");
            let mut inode = inodes.at(block, offset)?;
            let kind = inode.u16()?;
            let mode = inode.u16()?;
            inode.skip(12)?;
            match kind {
                LARGE_FOLDER => {
                    let size = inode.skip(4)?.u32()?.saturating_sub(3) as usize;
                    let block = inode.u32()?;
                    let offset = inode.skip(6)?.u16()?;
                    if size > 0 {
                        ensure!(seen.insert((!block, offset)), "two of its folders are the same");
                        next.extend(children(
                            &path,
                            Fields(lists.at(block, offset)?.bytes(size)?),
                        )?);
                    }
                    contents.folders.extend((!path.is_empty()).then_some(path));
                }
                LARGE_FILE => {
                    contents.files.push(stored_file(path, mode, inode, &fragments.bytes)?)
                }
                SYMLINK => {
                    let length = inode.skip(4)?.u32()? as usize;
                    contents.symlinks.push((path, inode.bytes(length)?.into()));
                }
                _ => bail!("{path} is of a kind that mlpkg does not write"),
            }
        }
        Ok(contents)
    }

    fn table(&self, start: u64, end: u64) -> Result<Table> {
        let size = end.checked_sub(start).filter(|&size| size <= MAX_TABLE_SIZE as u64);
        let stored = read_at(&self.file, start, size.context("a table is misplaced")? as usize)?;
        let mut rest = Fields(&stored);
        let mut table = Table::default();
        while !rest.0.is_empty() {
            table.starts.insert((stored.len() - rest.0.len()) as u32, table.bytes.len());
            let header = rest.u16()?;
            let block = rest.bytes((header & !PLAIN_TABLE_BLOCK).into())?;
            match header & PLAIN_TABLE_BLOCK {
                0 => table.bytes.extend(zstd::bulk::decompress(block, TABLE_BLOCK_SIZE)?),
                _ => table.bytes.extend(block),
            }
            ensure!(table.bytes.len() <= MAX_TABLE_SIZE, "a table is too large");
        }
        Ok(table)
    }
}

#[derive(Default)]
struct Table {
    bytes: Vec<u8>,
    /// Where in `bytes` each block starts, by its place in the file.
    starts: HashMap<u32, usize>,
}

impl Table {
    fn at(&self, block: u32, offset: u16) -> Result<Fields<'_>> {
        let rest =
            self.starts.get(&block).and_then(|start| self.bytes.get(start + usize::from(offset)..));
        rest.map(Fields).context("an entry lies outside its table")
    }
}

/// The path of each entry of `folder`, and where its inode is.
fn children(folder: &str, mut list: Fields) -> Result<Vec<(String, u32, u16)>> {
    let mut children = Vec::new();
    while !list.0.is_empty() {
        let last = list.u32()?;
        let block = list.u32()?;
        list.skip(4)?;
        for _ in 0..=last {
            let offset = list.u16()?;
            let length = usize::from(list.skip(4)?.u16()?) + 1;
            let name = str::from_utf8(list.bytes(length)?)?;
            let path = if folder.is_empty() { name.into() } else { format!("{folder}/{name}") };
            ensure!(checked_path(path.as_bytes())?.file_name() == name, "{name:?} is not a name");
            children.push((path, block, offset));
        }
    }
    Ok(children)
}

fn stored_file(path: String, mode: u16, mut inode: Fields, fragments: &[u8]) -> Result<StoredFile> {
    let mut start = inode.u64()?;
    let size = inode.u64()?;
    let fragment = inode.skip(12)?.u32()?;
    let offset = inode.u32()? as usize;
    inode.skip(4)?;
    let mut blocks = Vec::new();
    if fragment == NONE {
        for _ in 0..size.div_ceil(BLOCK_SIZE as u64) {
            let stored = inode.u32()?;
            blocks.push((start, stored));
            start = start.saturating_add((stored & !PLAIN_BLOCK).into());
        }
    } else {
        let mut record = Fields(fragments);
        record.skip(fragment as usize * FRAGMENT_RECORD_SIZE)?;
        blocks.push((record.u64()?, record.u32()?));
    }
    Ok(StoredFile { path, mode, size, blocks, offset })
}

/// The contents of blocks, one after another, which every core decodes ahead of the reader.
struct BlockReader<'a> {
    file: &'a std::fs::File,
    waiting: std::vec::IntoIter<Block>,
    decoding: Pipeline<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl BlockReader<'_> {
    fn advance(&mut self) -> io::Result<()> {
        while !self.decoding.is_full()
            && let Some((start, stored)) = self.waiting.next()
        {
            let bytes =
                read_at(self.file, start, BLOCK_SIZE.min((stored & !PLAIN_BLOCK) as usize))?;
            self.decoding.push(move || match stored & PLAIN_BLOCK {
                0 => zstd::bulk::decompress(&bytes, BLOCK_SIZE),
                _ => Ok(bytes),
            });
        }
        self.current = Cursor::new(self.decoding.pop().transpose()?.unwrap_or_default());
        Ok(())
    }
}

impl Read for BlockReader<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            self.advance()?;
        }
        self.current.read(output)
    }
}

fn read_at(file: &std::fs::File, offset: u64, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    file.read_exact_at(&mut bytes, offset).map(|()| bytes)
}
