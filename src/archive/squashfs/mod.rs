//! SquashFS 4.0 with zstd: a read-only file system in one file, which a node can mount.
//!
//! After the superblock come the files' blocks, and then the tables that describe them. Blocks know
//! nothing of their place, so the [`BlockRun`] of each package is compressed once and spliced into any
//! image. The format has no checksums, so mlpkg puts a hash of it all after its end.

mod blocks;
mod format;
mod read;
mod tables;

pub(crate) use self::blocks::{BlockRun, BlockWriter};
pub(crate) use self::format::SUPERBLOCK_SIZE;
pub(crate) use self::read::Squashfs;
pub(crate) use self::tables::finish;
