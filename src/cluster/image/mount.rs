//! Mounts an image with squashfuse, for as long as anything runs from it.
//!
//! A keeper, which is mlpkg again, waits in the background for the last user and then unmounts.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::unistd::{AccessFlags, access};

use super::slot::{Slot, bequeath};
use super::stage::Stage;
use crate::archive::squashfs::Squashfs;
use crate::os::disk::Access;
use crate::recipes::variables::EXPORT_VARIABLES;
use crate::report;

/// The hidden subcommand that calls [`keep_mounted`].
pub(crate) const KEEPER_COMMAND: &str = "internal-keep-mounted";

/// The faster one comes first.
const MOUNTERS: [&str; 2] = ["squashfuse_ll", "squashfuse"];
const UNMOUNTERS: [&str; 2] = ["fusermount3", "fusermount"];
/// A script's next command finds the image still mounted.
const LINGERING: Duration = Duration::from_secs(2);

/// Where the image is mounted, unless this user cannot do that here. `check` runs before a new mount.
pub(super) fn mount(
    stage: &Stage,
    image: &Squashfs,
    path: &Path,
    check: impl FnOnce() -> Result<()>,
) -> Result<Option<PathBuf>> {
    if access("/dev/fuse", AccessFlags::R_OK | AccessFlags::W_OK).is_err() {
        return Ok(None);
    }
    // Slurm ends all of a step's processes with it, so no other step may count on its squashfuse.
    let step = ["SLURM_JOB_ID", "SLURM_STEP_ID"].map(std::env::var_os);
    let slot = Slot::new(stage, &format!("mount {} {step:?}", image.hash));
    let in_use = slot.lock("use", Access::Shared)?;
    let _making = slot.lock("make", Access::Exclusive)?;
    if is_live(&slot) {
        report::say(format_args!("Using the image as it is mounted at {}", slot.folder.display()));
    } else {
        check()?;
        remove_dead_mounts(stage)?;
        unmount(&slot.folder);
        fs_err::create_dir_all(&slot.folder)?;
        let is_mounted = MOUNTERS
            .into_iter()
            .any(|mounter| succeeds(detached(mounter).arg(path).arg(&slot.folder)));
        // A squashfuse that was built without zstd mounts, and then reads nothing.
        if !is_mounted || !is_live(&slot) {
            unmount(&slot.folder);
            return Ok(None);
        }
        let mut keeper = detached("/proc/self/exe");
        keeper.arg0("mlpkg").arg(KEEPER_COMMAND).arg(&slot.folder);
        keeper.status().context("cannot start the process that unmounts the image")?;
        report::say(format_args!("Mounted {} at {}", path.display(), slot.folder.display()));
    }
    bequeath(in_use).map(|()| Some(slot.folder))
}

/// Returns at once, and leaves a process that unmounts `folder` after its last use. It must be
/// called before any thread starts.
pub(crate) fn keep_mounted(folder: PathBuf) -> Result<()> {
    // A child would confuse the program that replaces the caller, if that waits for all of its own.
    nix::unistd::daemon(false, false)?;
    let slot = Slot { folder };
    loop {
        drop(slot.lock("use", Access::Exclusive)?);
        // Within a job there is no time to linger, as Slurm is about to kill what is left.
        if std::env::var_os("SLURM_JOB_ID").is_none() || slot.is_seen_in_use() {
            std::thread::sleep(LINGERING);
        }
        if let Some(_claim) = slot.try_claim().filter(|_| !slot.is_seen_in_use()) {
            unmount(&slot.folder);
            return slot.forget();
        }
    }
}

/// A mount whose squashfuse was killed answers nothing.
pub(super) fn is_mount_point(folder: &Path) -> bool {
    let device = |path: &Path| path.symlink_metadata().map(|found| found.dev());
    match device(folder) {
        Ok(own) => folder.parent().and_then(|parent| device(parent).ok()) != Some(own),
        Err(error) => error.kind() == std::io::ErrorKind::NotConnected,
    }
}

/// It opens a file, because the kernel remembers attributes for a mount that is dead.
fn is_live(slot: &Slot) -> bool {
    fs_err::read(slot.folder.join(EXPORT_VARIABLES)).is_ok()
}

fn remove_dead_mounts(stage: &Stage) -> Result<()> {
    for slot in Slot::all_unseen(stage)? {
        if is_mount_point(&slot.folder)
            && !is_live(&slot)
            && let Some(_claim) = slot.try_claim()
        {
            unmount(&slot.folder);
            slot.forget()?;
        }
    }
    Ok(())
}

/// What cannot be unmounted stays, for a later start to try again.
fn unmount(folder: &Path) {
    if is_mount_point(folder)
        && nix::mount::umount2(folder, nix::mount::MntFlags::MNT_DETACH).is_err()
    {
        UNMOUNTERS
            .into_iter()
            .any(|unmounter| succeeds(detached(unmounter).arg("-uz").arg(folder)));
    }
    let _ = fs_err::remove_dir(folder);
}

/// It holds neither the job's output open, nor anything that would show the image as in use.
fn detached(program: &str) -> Command {
    let mut command = Command::new(program);
    let kept =
        std::env::vars_os().filter(|(name, _)| name == "SLURM_JOB_ID" || name == "LD_LIBRARY_PATH");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_of_image =
        |bin: &PathBuf| bin.parent().is_some_and(|top| top.join(EXPORT_VARIABLES).exists());
    let of_host = std::env::split_paths(&path).filter(|bin| !is_of_image(bin));
    command.env_clear().envs(kept).env("PATH", std::env::join_paths(of_host).unwrap_or_default());
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
    command
}

fn succeeds(command: &mut Command) -> bool {
    command.status().is_ok_and(|status| status.success())
}
