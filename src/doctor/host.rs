//! What mlpkg itself needs from this machine.

use std::path::Path;

use anyhow::{Context, Result};
use indicatif::HumanBytes;
use nix::sys::statvfs::{FsFlags, statvfs};

use super::Finding;
use crate::os::sandbox;
use crate::store::Store;

/// About what one GPU stack takes.
const AMPLE_SPACE: u64 = 5 << 30;

pub fn namespaces() -> Finding {
    match sandbox::probe() {
        Ok(()) => Finding::ok("namespaces", "builds can have their sandbox"),
        Err(error) => Finding::warning("namespaces", format!("a build would fail: {error}"))
            .hint("installing binaries needs none; build elsewhere, or with `--no-sandbox`"),
    }
}

pub fn file_system(store: &Store) -> Result<Finding> {
    const MOVE: &str = "set MLPKG_HOME to a folder on another file system";
    let home = store.home();
    let facts = statvfs(home).with_context(|| format!("cannot examine {}", home.display()))?;
    let free = facts.blocks_available().saturating_mul(facts.fragment_size());
    let mounts = fs_err::read("/proc/self/mounts").unwrap_or_default();
    let mounts = String::from_utf8_lossy(&mounts);
    let kind = kind_at(&mounts, home).unwrap_or("an unknown file system");
    let place = format!("{} is on {kind}", home.display());
    Ok(if facts.flags().contains(FsFlags::ST_NOEXEC) {
        Finding::failed("store", format!("{place}, which is mounted noexec")).hint(MOVE)
    } else if kind == "tmpfs" {
        Finding::warning("store", format!("{place}, which other machines do not see")).hint(MOVE)
    } else if free < AMPLE_SPACE {
        Finding::warning("store", format!("{place}, with only {} free", HumanBytes(free)))
            .hint(format!("run `mlpkg gc`, or {MOVE}"))
    } else {
        Finding::ok("store", format!("{place}, with {} free", HumanBytes(free)))
    })
}

/// The type of the file system that holds `path`. A later mount hides an earlier one.
fn kind_at<'a>(mounts: &'a str, path: &Path) -> Option<&'a str> {
    mounts.lines().rev().find_map(|line| {
        let mut fields = line.split(' ').skip(1);
        let point = fields.next()?.replace("\\040", " ");
        fields.next().filter(|_| path.starts_with(point))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_mount_above_a_path_holds_it() {
        let mounts =
            "a / ext4 rw\nb /my\\040home autofs rw\nc /my\\040home nfs4 rw\nd /my tmpfs rw";
        assert_eq!(kind_at(mounts, Path::new("/my home/store")), Some("nfs4"));
        assert_eq!(kind_at(mounts, Path::new("/mystore")), Some("ext4"));
    }
}
