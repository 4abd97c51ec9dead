//! Writes the tables that make a file system of runs of blocks.

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result, bail, ensure};

use super::blocks::{BlockRun, Place, Placed};
use super::format::{
    self, BLOCK_SIZE, FILE, FOLDER, LARGE_FILE, LARGE_FOLDER, NONE, PLAIN_BLOCK, PLAIN_TABLE_BLOCK,
    SEAL, SUPERBLOCK_SIZE, SYMLINK, Superblock, TABLE_BLOCK_SIZE,
};
use crate::archive::numbers::put;
use crate::names::relpath::RelPath;

/// A loop device ignores what follows the last whole page.
const PAGE_SIZE: u64 = 4096;
const MAX_ENTRIES_PER_HEADER: usize = 256;
const MAX_NAME_LENGTH: usize = 255;

type Folder = BTreeMap<String, Inode>;

enum Inode {
    Folder(Folder),
    /// `fields` are all that follows the inode's header.
    File {
        executable: bool,
        fields: Vec<u8>,
    },
    Symlink(String),
}

/// Completes `file`, which has room for the superblock and then the blocks of `runs`. Every entry
/// is root's, and was last changed at `modified`.
pub(crate) fn finish(file: &std::fs::File, runs: Vec<BlockRun>, modified: u32) -> Result<()> {
    let mut root = Folder::new();
    let mut fragments = Vec::new();
    let mut inode_table = SUPERBLOCK_SIZE as u64;
    for run in runs {
        inode_table = add_run(run, inode_table, &mut root, &mut fragments)?;
    }
    let mut tables =
        Tables { inodes: Table::default(), folders: Table::default(), count: 1, modified };
    let above_root = 2 + count_within(&root);
    let (block, offset) = tables.add_folder(&root, 1, above_root)?;

    let mut out = tables.inodes.finish()?;
    let folder_table = inode_table + out.len() as u64;
    out.extend(tables.folders.finish()?);
    let fragment_table = append_indexed(&mut out, inode_table, &fragments.concat())?;
    let id_table = append_indexed(&mut out, inode_table, &0u32.to_le_bytes())?;
    let size = inode_table + out.len() as u64;
    let superblock = Superblock {
        inodes: tables.count,
        modified,
        fragments: fragments.len() as u32,
        root: (u64::from(block) << 16) | u64::from(offset),
        size,
        id_table,
        inode_table,
        folder_table,
        fragment_table,
    };
    file.write_all_at(&out, inode_table)?;
    file.write_all_at(&superblock.to_bytes(), 0)?;
    let seal = [SEAL, format::hash(file, size)?.to_string().as_bytes()].concat();
    file.write_all_at(&seal, size)?;
    Ok(file.set_len((size + seal.len() as u64).next_multiple_of(PAGE_SIZE))?)
}

/// Adds the entries and the fragments of a run that lies at `start`, and returns where it ends.
fn add_run(
    run: BlockRun,
    start: u64,
    root: &mut Folder,
    fragments: &mut Vec<Vec<u8>>,
) -> Result<u64> {
    let mut starts = vec![start];
    for stored in &run.blocks {
        starts.push(starts[starts.len() - 1] + u64::from(stored & !PLAIN_BLOCK));
    }
    for (path, placed) in run.entries {
        let inode = match placed {
            Placed::Folder => Inode::Folder(Folder::new()),
            Placed::Symlink(target) => Inode::Symlink(target),
            Placed::File { executable, size, place } => {
                let mut fields = Vec::new();
                let sparse = 0u64;
                let links = 1u32;
                match place {
                    Place::Fragment { number, offset } => {
                        let fragment = (fragments.len() + number) as u32;
                        put!(fields; 0u64, size, sparse, links, fragment, offset, NONE);
                    }
                    Place::Blocks { first } => {
                        put!(fields; starts[first], size, sparse, links, NONE, 0u32, NONE);
                        let blocks =
                            &run.blocks[first..][..size.div_ceil(BLOCK_SIZE as u64) as usize];
                        fields.extend(blocks.iter().flat_map(|stored| stored.to_le_bytes()));
                    }
                }
                Inode::File { executable, fields }
            }
        };
        insert(root, &path, inode)?;
    }
    for &block in &run.fragments {
        let mut record = Vec::new();
        put!(record; starts[block], run.blocks[block], 0u32);
        fragments.push(record);
    }
    Ok(starts[run.blocks.len()])
}

fn insert(mut folder: &mut Folder, path: &RelPath, inode: Inode) -> Result<()> {
    ensure!(
        path.split('/').all(|name| name.len() <= MAX_NAME_LENGTH),
        "a name in {path} is too long"
    );
    for name in path.folder().split_terminator('/') {
        match folder.entry(name.into()).or_insert(Inode::Folder(Folder::new())) {
            Inode::Folder(inner) => folder = inner,
            _ => bail!("{path} lies below a file"),
        }
    }
    folder.entry(path.file_name().into()).or_insert(inode);
    Ok(())
}

fn count_within(folder: &Folder) -> u32 {
    let count =
        |inode: &Inode| if let Inode::Folder(inner) = inode { 1 + count_within(inner) } else { 1 };
    folder.values().map(count).sum()
}

/// Appends `records` as a table, then the list of its blocks' places, whose own place it returns.
fn append_indexed(out: &mut Vec<u8>, start_of_out: u64, records: &[u8]) -> Result<u64> {
    let mut index = Vec::new();
    for block in records.chunks(TABLE_BLOCK_SIZE) {
        put!(index; (start_of_out + out.len() as u64));
        append_table_block(out, block)?;
    }
    let place = start_of_out + out.len() as u64;
    out.extend(index);
    Ok(place)
}

fn append_table_block(out: &mut Vec<u8>, block: &[u8]) -> Result<()> {
    let compressed = format::compress(block)?;
    let (bytes, flag) =
        compressed.as_deref().map_or((block, PLAIN_TABLE_BLOCK), |bytes| (bytes, 0));
    put!(out; (bytes.len() as u16 | flag));
    out.extend(bytes);
    Ok(())
}

/// Where a record is: the place of a block in its table, and an offset in that block's contents.
type Position = (u32, u16);

#[derive(Default)]
struct Table {
    written: Vec<u8>,
    pending: Vec<u8>,
}

impl Table {
    fn add(&mut self, record: &[u8]) -> Result<Position> {
        let block = self.written.len().try_into().context("it has too many files")?;
        let position = (block, self.pending.len() as u16);
        self.pending.extend(record);
        let whole = self.pending.len() - self.pending.len() % TABLE_BLOCK_SIZE;
        for block in self.pending.drain(..whole).as_slice().chunks(TABLE_BLOCK_SIZE) {
            append_table_block(&mut self.written, block)?;
        }
        Ok(position)
    }

    fn finish(mut self) -> Result<Vec<u8>> {
        if !self.pending.is_empty() {
            append_table_block(&mut self.written, &self.pending)?;
        }
        Ok(self.written)
    }
}

struct Tables {
    inodes: Table,
    folders: Table,
    /// How many inodes have a number so far.
    count: u32,
    modified: u32,
}

/// An inode as its folder lists it.
struct Child<'a> {
    name: &'a str,
    kind: u16,
    number: u32,
    position: Position,
}

impl Tables {
    /// Adds all that is in `folder`, then the folder itself as the inode `number`.
    fn add_folder(&mut self, folder: &Folder, number: u32, parent: u32) -> Result<Position> {
        let first = self.count + 1;
        self.count += folder.len() as u32;
        let mut children = Vec::new();
        for ((name, inode), own) in folder.iter().zip(first..) {
            let (kind, position) = match inode {
                Inode::Folder(inner) => (FOLDER, self.add_folder(inner, own, number)?),
                Inode::File { executable, fields } => {
                    let mode = if *executable { 0o755 } else { 0o644 };
                    (FILE, self.add_inode(LARGE_FILE, mode, own, fields)?)
                }
                Inode::Symlink(target) => {
                    let mut fields = Vec::new();
                    put!(fields; 1u32, (target.len() as u32));
                    fields.extend(target.as_bytes());
                    (SYMLINK, self.add_inode(SYMLINK, 0o777, own, &fields)?)
                }
            };
            children.push(Child { name, kind, number: own, position });
        }
        let list = list_of(&children);
        let (block, offset) = self.folders.add(&list)?;
        let links = 2 + children.iter().filter(|child| child.kind == FOLDER).count() as u32;
        // The size counts `.` and `..`, which are not stored.
        let size = list.len() as u32 + 3;
        let shortcuts = 0u16;
        let mut fields = Vec::new();
        put!(fields; links, size, block, parent, shortcuts, offset, NONE);
        self.add_inode(LARGE_FOLDER, 0o755, number, &fields)
    }

    fn add_inode(&mut self, kind: u16, mode: u16, number: u32, fields: &[u8]) -> Result<Position> {
        let mut record = Vec::new();
        let owner = 0u16;
        put!(record; kind, mode, owner, owner, self.modified, number);
        record.extend(fields);
        self.inodes.add(&record)
    }
}

/// Children whose inodes start in the same block share a header.
fn list_of(children: &[Child]) -> Vec<u8> {
    let mut list = Vec::new();
    let neighbours = children.chunk_by(|one, next| one.position.0 == next.position.0);
    for group in neighbours.flat_map(|group| group.chunks(MAX_ENTRIES_PER_HEADER)) {
        put!(list; (group.len() as u32 - 1), group[0].position.0, group[0].number);
        for child in group {
            let distance = (child.number - group[0].number) as u16;
            put!(list; child.position.1, distance, child.kind, (child.name.len() as u16 - 1));
            list.extend(child.name.as_bytes());
        }
    }
    list
}
