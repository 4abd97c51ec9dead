//! Writes a squashfs image, one package's blocks at a time.

use std::io::{Seek, Write};

use anyhow::{Context, Result};

use super::files::Content;
use super::write::{Container, Group};
use crate::archive::squashfs::{self, BlockRun, BlockWriter, SUPERBLOCK_SIZE};
use crate::store::MODIFIED;

pub(super) struct SquashfsImage;

impl Container for SquashfsImage {
    type Index = BlockRun;

    fn name(&self) -> &'static str {
        "squashfs"
    }

    fn pack(
        &self,
        group: &Group,
        out: &mut (impl Write + Seek),
        done: &dyn Fn(u64),
    ) -> Result<BlockRun> {
        let mut writer = BlockWriter::new(out);
        for &(path, content) in group {
            match content {
                Content::Symlink(target) => writer.add_symlink(path.clone(), target.clone()),
                Content::Folder => writer.add_folder(path.clone()),
                file => {
                    file.copy_to(&mut writer).with_context(|| format!("cannot compress {path}"))?;
                    writer.end_file(path.clone(), file.is_executable())?;
                }
            }
            done(content.size());
        }
        writer.finish()
    }

    fn start(&self) -> &[u8] {
        &[0; SUPERBLOCK_SIZE]
    }

    fn end(&self, pieces: Vec<(BlockRun, u64)>, out: &std::fs::File) -> Result<()> {
        squashfs::finish(out, pieces.into_iter().map(|(run, _)| run).collect(), MODIFIED)
    }
}
