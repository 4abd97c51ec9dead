//! The one scheme of temporary files and folders: each is named `.tmp-PROCESS-RANDOM.part`, so that
//! whoever finds it can tell whether its writer has ended.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use fs_err::os::unix::fs::OpenOptionsExt;
use tempfile::{NamedTempFile, TempPath};

use super::durable::sync_folder;
use super::files::{if_present, parsed_names, remove_tree};
use super::process;
use crate::report;

const PREFIX: &str = ".tmp-";
/// The first release put this before the process, outside the store.
const OLD_PREFIX: &str = ".mlpkg-";

/// What shows that a temporary is abandoned, besides that its writer is seen to have ended.
#[derive(Clone, Copy)]
pub(crate) enum Evidence<'a> {
    /// The temporary's writer has no lease in this folder, or one that has run out.
    NoLeaseIn(&'a Path),
    /// The temporary's writer cannot be seen, and has not changed it for `limit`.
    Idle {
        limit: Duration,
        /// How the first release began the names in this folder, where they named no process.
        old_prefix: Option<&'a str>,
    },
}

impl Evidence<'_> {
    /// The evidence for a folder that belongs to the user, and that holds any kind of work.
    pub(crate) const USUAL: Self =
        Self::Idle { limit: process::FOREIGN_LIFETIME, old_prefix: None };

    fn condemns(self, path: &Path) -> bool {
        match self {
            Self::NoLeaseIn(leases) => writer_of(path).is_some_and(|writer| {
                let lease = leases.join(writer);
                matches!(if_present(fs_err::metadata(&lease)), Ok(None))
                    || process::has_ended(writer, &lease)
            }),
            Self::Idle { limit, old_prefix } => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                let is_ours = match writer_of(path).filter(|writer| process::is_id(writer)) {
                    Some(writer) => process::has_ended_or_idled(writer, path, limit),
                    None if old_prefix.is_some_and(|prefix| name.starts_with(prefix)) => {
                        process::has_idled(path, limit)
                    }
                    None => false,
                };
                is_ours && !is_folder_of_another_user(path)
            }
        }
    }
}

/// A free name in `folder` for this process's work.
pub(crate) fn path_in(folder: &Path) -> Result<PathBuf> {
    let writer = process::own_id()?;
    // It is random, since a program that `run` has started keeps the id, and may be mlpkg again.
    let random = RandomState::new().hash_one(&writer) >> 24;
    Ok(folder.join(format!("{PREFIX}{writer}-{random:010x}.part")))
}

/// A name in `folder` that no lease covers, for what is to be removed.
pub(crate) fn discarded_path_in(folder: &Path, name: &str) -> Result<PathBuf> {
    Ok(folder.join(format!("{PREFIX}gone-{}-{name}", process::own_id()?)))
}

/// A new file in `folder`, which is removed unless it is renamed. The umask applies to `mode`.
pub(crate) fn file_in(folder: &Path, mode: u32) -> Result<NamedTempFile> {
    let path = path_in(folder)?;
    let file = fs_err::OpenOptions::new()
        .read(true)
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(&path)?;
    Ok(NamedTempFile::from_parts(file.into_file(), TempPath::try_from_path(path)?))
}

/// The process that the name of a temporary gives.
pub(crate) fn writer_of(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?;
    let old = || name.strip_prefix(OLD_PREFIX)?.strip_suffix(".part");
    name.strip_prefix(PREFIX).or_else(old)?.split('-').next()
}

/// Removes the abandoned temporaries in `folder`, and returns the size of the files among them.
pub(crate) fn sweep(folder: &Path, evidence: Evidence) -> Result<u64> {
    let mut paths: Vec<_> =
        parsed_names::<PathBuf>(folder)?.iter().map(|name| folder.join(name)).collect();
    paths.retain(|path| evidence.condemns(path));
    if !paths.is_empty() {
        // Without this, a power cut could bring a discarded object back, half deleted.
        sync_folder(folder)?;
    }
    let mut freed = 0;
    for path in paths {
        let file = fs_err::symlink_metadata(&path).ok().filter(|metadata| metadata.is_file());
        match remove_tree(&path) {
            Ok(()) => freed += file.map_or(0, |metadata| metadata.len()),
            Err(error) => match (error.downcast_ref().map(io::Error::kind), evidence) {
                // Another process is removing it too, or it is another user's.
                (Some(ErrorKind::NotFound), _) => {}
                (Some(ErrorKind::PermissionDenied), Evidence::Idle { .. }) => {}
                _ => report::warn(format_args!("{error:#}")),
            },
        }
    }
    Ok(freed)
}

/// Such a folder is left alone, since its owner could swap in symlinks while it is being removed.
fn is_folder_of_another_user(path: &Path) -> bool {
    fs_err::symlink_metadata(path)
        .is_ok_and(|found| found.is_dir() && found.uid() != nix::unistd::geteuid().as_raw())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    const HOUR: Duration = Duration::from_secs(60 * 60);
    const FOREIGN: &str = "aaaaaaaaaaaa.1.1";

    /// This process's id, but for its start time.
    fn ended() -> String {
        process::own_id().unwrap() + "0"
    }

    fn survives(name: &str, age: Duration, evidence: Evidence) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        fs_err::File::create(&path).unwrap().file().set_modified(SystemTime::now() - age).unwrap();
        sweep(folder.path(), evidence).unwrap();
        path.exists()
    }

    #[test]
    fn work_stays_for_as_long_as_its_writer_may_live() {
        let evidence = Evidence::Idle { limit: HOUR, old_prefix: None };
        let own = path_in("".as_ref()).unwrap();
        assert!(survives(own.to_str().unwrap(), 2 * HOUR, evidence));
        assert!(!survives(&format!(".tmp-{}-1.part", ended()), Duration::ZERO, evidence));
        assert!(survives(&format!(".tmp-{FOREIGN}-1.part"), HOUR / 2, evidence));
        assert!(!survives(&format!(".tmp-{FOREIGN}-1.part"), 2 * HOUR, evidence));
    }

    #[test]
    fn the_first_releases_names_are_cleared_and_other_programs_files_are_not() {
        assert!(!survives(&format!(".mlpkg-{}-a1.part", ended()), HOUR, Evidence::USUAL));
        let uploads = Evidence::Idle { limit: HOUR, old_prefix: Some(".mlpkg-upload-") };
        assert!(survives(".mlpkg-upload-a1", HOUR / 2, uploads));
        assert!(!survives(".mlpkg-upload-a1", 2 * HOUR, uploads));
        for name in [".tmpAb12Cd", ".tmp-notes", ".tmp-1.2.3-x.part", ".mlpkg-listing"] {
            assert!(survives(name, 10_000 * HOUR, Evidence::USUAL), "{name}");
        }
    }

    #[test]
    fn in_a_store_the_lease_decides() {
        let leases = tempfile::tempdir().unwrap();
        let evidence = Evidence::NoLeaseIn(leases.path());
        let name = format!(".tmp-{FOREIGN}-0123456789");
        assert!(!survives(&name, Duration::ZERO, evidence));
        fs_err::write(leases.path().join(FOREIGN), "").unwrap();
        assert!(survives(&name, 10_000 * HOUR, evidence));
        assert!(!survives(&format!(".tmp-gone-{FOREIGN}-a"), Duration::ZERO, evidence));
    }
}
