//! Builds the sandbox's file system and moves into it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::{chdir, pivot_root};

use super::Root;

/// The user and the group inside. Not 0, so that a command keeps no capability.
pub const BUILDER_ID: u32 = 1000;

const DEVICES: [&str; 5] = ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
const NONE: Option<&str> = None;

pub fn enter(root: &Root) -> Result<()> {
    let place = |inside: &str| -> Result<PathBuf> {
        let path = root.mount_point.join(inside.trim_start_matches('/'));
        fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(path)
    };
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE).context("cannot mount")?;
    mount_new("tmpfs", &root.mount_point, "mode=755")?;
    for (inside, host) in &root.read_only {
        bind(host, &place(inside)?)?;
        make_read_only(&place(inside)?)?;
    }
    for (inside, host) in &root.writable {
        bind(host, &place(inside)?)?;
    }
    for device in DEVICES {
        bind(device.as_ref(), &place(device)?)?;
    }
    for (link, target) in root.symlinks.iter().map(|(a, b)| (&**a, &**b)).chain(DEVICE_LINKS) {
        fs_err::os::unix::fs::symlink(target, place(link)?)?;
    }
    let id = BUILDER_ID;
    fs_err::write(place("/etc/passwd")?, format!("builder:x:{id}:{id}::/tmp:/bin/sh\n"))?;
    fs_err::write(place("/etc/group")?, format!("builder:x:{id}:\n"))?;
    fs_err::write(place("/etc/hosts")?, "127.0.0.1 localhost\n::1 localhost\n")?;
    mount_new("tmpfs", &place("/dev/shm")?, "mode=1777")?;
    mount_new("devpts", &place("/dev/pts")?, "newinstance,ptmxmode=0666")?;
    // The loader finds `$ORIGIN` through it. The kernel allows it only while the host's is in sight.
    mount_new("proc", &place("/proc")?, "")?;

    chdir(&root.mount_point)?;
    // The old root ends up on top of the new one, from where it can be dropped.
    pivot_root(".", ".").context("cannot change the root")?;
    umount2(".", MntFlags::MNT_DETACH)?;
    chdir("/")?;
    make_read_only("/".as_ref())
}

fn mount_new(kind: &str, at: &Path, options: &str) -> Result<()> {
    fs_err::create_dir_all(at)?;
    mount(Some(kind), at, Some(kind), MsFlags::MS_NOSUID, Some(options))
        .with_context(|| format!("cannot mount a new {kind}"))
}

fn bind(host: &Path, at: &Path) -> Result<()> {
    if host.is_dir() { fs_err::create_dir_all(at) } else { fs_err::write(at, "") }?;
    mount(Some(host), at, NONE, MsFlags::MS_BIND, NONE)
        .with_context(|| format!("cannot mount {}", host.display()))
}

fn make_read_only(path: &Path) -> Result<()> {
    // The kernel refuses a remount that would drop a flag of the host's mount.
    let present = statvfs(path)?.flags();
    let kept = [
        (FsFlags::ST_NOSUID, MsFlags::MS_NOSUID),
        (FsFlags::ST_NODEV, MsFlags::MS_NODEV),
        (FsFlags::ST_NOEXEC, MsFlags::MS_NOEXEC),
    ];
    let kept = kept.into_iter().filter(|(flag, _)| present.contains(*flag)).map(|(_, flag)| flag);
    let flags = MsFlags::MS_REMOUNT | MsFlags::MS_BIND | MsFlags::MS_RDONLY | kept.collect();
    mount(NONE, path, NONE, flags, NONE)
        .with_context(|| format!("cannot make {} read-only", path.display()))
}
