//! The system calls that touch files, and what each is about.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use nix::libc::{self, c_long};

use self::Call::*;
use self::Operand::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    Open,
    Read,
    Stat,
    Lock,
    /// `close`, of a file that was only read.
    Release,
    Create,
    Write,
    /// `close`, of a file that was written.
    Close,
    SetMetadata,
    MakeFolder,
    Symlink,
    Link,
    Rename,
    Remove,
    Sync,
    SyncAll,
}

impl Call {
    pub const NEEDING_ROOM: [Self; 5] = [Create, Write, MakeFolder, Symlink, Link];
}

/// A system call that has not run yet.
#[derive(Clone, Debug)]
pub struct Step {
    pub thread: u32,
    pub call: Call,
    /// What it acts on. For a link or a rename, the new name.
    pub path: PathBuf,
    /// The old name.
    pub from: Option<PathBuf>,
    /// A rename that swaps the two.
    pub is_exchange: bool,
}

/// By its place among the arguments.
#[derive(Clone, Copy)]
enum Operand {
    Descriptor(usize),
    Name(usize),
    /// A folder's descriptor, and then a name.
    At(usize),
}

type Row = (c_long, Call, Operand, Option<Operand>);

const CALLS: &[Row] = &[
    (libc::SYS_openat, Open, At(0), None),
    (libc::SYS_read, Read, Descriptor(0), None),
    (libc::SYS_pread64, Read, Descriptor(0), None),
    (libc::SYS_getdents64, Read, Descriptor(0), None),
    (libc::SYS_readlinkat, Read, At(0), None),
    (libc::SYS_statx, Stat, At(0), None),
    (libc::SYS_flock, Lock, Descriptor(0), None),
    (libc::SYS_fcntl, Lock, Descriptor(0), None),
    (libc::SYS_close, Release, Descriptor(0), None),
    (libc::SYS_write, Write, Descriptor(0), None),
    (libc::SYS_writev, Write, Descriptor(0), None),
    (libc::SYS_pwrite64, Write, Descriptor(0), None),
    (libc::SYS_pwritev, Write, Descriptor(0), None),
    (libc::SYS_ftruncate, Write, Descriptor(0), None),
    (libc::SYS_fallocate, Write, Descriptor(0), None),
    (libc::SYS_copy_file_range, Write, Descriptor(2), None),
    (libc::SYS_splice, Write, Descriptor(2), None),
    (libc::SYS_fchmod, SetMetadata, Descriptor(0), None),
    (libc::SYS_fchmodat, SetMetadata, At(0), None),
    (libc::SYS_utimensat, SetMetadata, At(0), None),
    (libc::SYS_mkdirat, MakeFolder, At(0), None),
    (libc::SYS_symlinkat, Symlink, At(1), None),
    (libc::SYS_linkat, Link, At(2), Some(At(0))),
    (libc::SYS_renameat2, Rename, At(2), Some(At(0))),
    (libc::SYS_unlinkat, Remove, At(0), None),
    (libc::SYS_fsync, Sync, Descriptor(0), None),
    (libc::SYS_fdatasync, Sync, Descriptor(0), None),
    (libc::SYS_syncfs, SyncAll, Descriptor(0), None),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[Row] = &[
    (libc::SYS_open, Open, Name(0), None),
    (libc::SYS_readlink, Read, Name(0), None),
    (libc::SYS_sendfile, Write, Descriptor(0), None),
    (libc::SYS_chmod, SetMetadata, Name(0), None),
    (libc::SYS_mkdir, MakeFolder, Name(0), None),
    (libc::SYS_symlink, Symlink, Name(1), None),
    (libc::SYS_link, Link, Name(1), Some(Name(0))),
    (libc::SYS_rename, Rename, Name(1), Some(Name(0))),
    (libc::SYS_renameat, Rename, At(2), Some(At(0))),
    (libc::SYS_unlink, Remove, Name(0), None),
    (libc::SYS_rmdir, Remove, Name(0), None),
];

/// `renameat`, which the `libc` crate does not name for every ARM target.
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[Row] = &[(38, Rename, At(2), Some(At(0)))];

/// Each system call's number, with the kinds of step that it may be.
pub(super) fn numbers() -> impl Iterator<Item = (c_long, [Call; 2])> {
    CALLS.iter().chain(OLDER_CALLS).map(|&(number, call, ..)| match call {
        Open => (number, [Open, Create]),
        Release => (number, [Release, Close]),
        _ => (number, [call; 2]),
    })
}

impl Step {
    /// `None` if the call is about no file, or its thread is gone.
    pub(super) fn decode(thread: u32, data: &libc::seccomp_data) -> Option<Self> {
        let (number, args) = (c_long::from(data.nr), &data.args);
        let &(_, call, operand, from) =
            CALLS.iter().chain(OLDER_CALLS).find(|known| known.0 == number)?;
        let call = match (call, operand) {
            (Lock, _) if number == libc::SYS_fcntl && args[1] != libc::F_SETLK as u64 => {
                return None;
            }
            (Open, Name(at)) | (Open, At(at)) => {
                let flags = args[at + if matches!(operand, At(_)) { 2 } else { 1 }] as i32;
                if flags & (libc::O_CREAT | libc::O_ACCMODE) == 0 { Open } else { Create }
            }
            (Release, _) => {
                let link =
                    fs_err::symlink_metadata(format!("/proc/{thread}/fd/{}", args[0])).ok()?;
                if link.mode() & 0o200 == 0 { Release } else { Close }
            }
            _ => call,
        };
        let is_exchange =
            number == libc::SYS_renameat2 && args[4] == u64::from(libc::RENAME_EXCHANGE);
        let from = from.and_then(|from| from.read(thread, args));
        Some(Self { thread, call, path: operand.read(thread, args)?, from, is_exchange })
    }

    /// Whether another process could tell that it has run.
    pub fn changes(&self) -> bool {
        self.needs_room() || [SetMetadata, Rename, Remove].contains(&self.call)
    }

    /// Whether a full disk refuses it.
    pub fn needs_room(&self) -> bool {
        Call::NEEDING_ROOM.contains(&self.call)
    }
}

impl Operand {
    fn read(self, thread: u32, args: &[u64; 6]) -> Option<PathBuf> {
        let opened = |descriptor: i32| match descriptor {
            libc::AT_FDCWD => fs_err::read_link(format!("/proc/{thread}/cwd")).ok(),
            _ => fs_err::read_link(format!("/proc/{thread}/fd/{descriptor}")).ok(),
        };
        let (folder, address) = match self {
            Descriptor(at) => (args[at] as i32, 0),
            Name(at) => (libc::AT_FDCWD, args[at]),
            At(at) => (args[at] as i32, args[at + 1]),
        };
        if address == 0 {
            return opened(folder);
        }
        let mut bytes = [0; 4096];
        let memory = fs_err::File::open(format!("/proc/{thread}/mem")).ok()?;
        memory.file().read_at(&mut bytes, address).ok()?;
        let name = PathBuf::from(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next()?));
        if name.is_absolute() { Some(name) } else { Some(opened(folder)?.join(name)) }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.call, self.path.display())
    }
}
