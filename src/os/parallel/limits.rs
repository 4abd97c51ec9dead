//! How many threads this process may have. A login node has over 100 cores, and limits each user's
//! processes and address space so that a thread for each core would fail to start.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use nix::sys::resource::{Resource, getrlimit};

use crate::error::Hint;
use crate::os::disk::parsed_names;
use crate::os::sandbox::resources::Resources;

/// More would only wait for the disk.
const MAX_THREADS: usize = 32;
const MAX_HELPERS: usize = 128;
/// Each thread that computes may keep a few that wait, and a child process, busy.
const TASKS_PER_THREAD: u64 = 8;
/// A thread may hold a zstd window, and map a library of a gigabyte.
const ADDRESS_SPACE_PER_THREAD: u64 = 1 << 30;
/// Under a higher limit than this, the tasks that run already are not worth counting.
const AMPLE_TASKS: u64 = 4096;

/// How many more threads may be started to wait on something.
static SPARE_HELPERS: AtomicUsize = AtomicUsize::new(MAX_HELPERS);

/// The right to one such thread. Without a shared bound, helpers of helpers would take the last
/// tasks that the user has, and a child process could not start.
pub(super) struct HelperPermit(());

impl HelperPermit {
    pub fn take() -> Option<Self> {
        let take_one = |spare: usize| spare.checked_sub(1);
        let taken = SPARE_HELPERS.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one);
        taken.ok().map(|_| Self(()))
    }
}

impl Drop for HelperPermit {
    fn drop(&mut self) {
        SPARE_HELPERS.fetch_add(1, Ordering::Relaxed);
    }
}

/// The cores that the affinity mask, the cgroup's quota and Slurm all leave to this process.
pub(crate) fn cores() -> usize {
    let of_kernel = std::thread::available_parallelism().map_or(1, usize::from);
    // Not every site makes the kernel enforce what Slurm has granted.
    let of_slurm = ["SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse::<usize>().ok().filter(|&cpus| cpus > 0));
    let of_tasks = free_tasks().map(|tasks| (tasks / TASKS_PER_THREAD) as usize);
    [of_slurm, of_tasks].into_iter().flatten().fold(of_kernel, usize::min).max(1)
}

/// Starts the threads that compute. Left to itself, rayon would start one for each core.
pub(crate) fn start_threads() -> Result<()> {
    static STARTED: Once = Once::new();
    let mut outcome = Ok(());
    STARTED.call_once(|| {
        let mut threads = cores().min(MAX_THREADS);
        if let Some(bytes) = soft_limit(Resource::RLIMIT_AS) {
            threads = threads.min((bytes / ADDRESS_SPACE_PER_THREAD).max(1) as usize);
            share_heaps(threads);
        }
        if let Some(tasks) = free_tasks() {
            SPARE_HELPERS.fetch_min((tasks / 3) as usize, Ordering::Relaxed);
        }
        outcome = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
    });
    outcome
        .context("cannot start a thread")
        .hint("end some of your processes, or raise `ulimit -u` and `ulimit -v`")
}

fn soft_limit(resource: Resource) -> Option<u64> {
    let (soft, _) = getrlimit(resource).ok()?;
    (soft != nix::libc::RLIM_INFINITY).then_some(soft)
}

fn free_tasks() -> Option<u64> {
    let of_user = soft_limit(Resource::RLIMIT_NPROC).filter(|&limit| limit < AMPLE_TASKS);
    let of_user = of_user.map(|limit| limit.saturating_sub(tasks_of_user()));
    of_user.into_iter().chain(Resources::this().free_tasks()).min()
}

/// `ulimit -u` counts every thread of every process that the user has.
fn tasks_of_user() -> u64 {
    let user = u64::from(nix::unistd::getuid().as_raw());
    let threads_of = |pid: u32| {
        let status = fs_err::read_to_string(format!("/proc/{pid}/status")).ok()?;
        let field = |label: &str| -> Option<u64> {
            let line = status.lines().find_map(|line| line.strip_prefix(label))?;
            line.split_whitespace().next()?.parse().ok()
        };
        field("Threads:").filter(|_| field("Uid:") == Some(user))
    };
    parsed_names("/proc".as_ref()).unwrap_or_default().into_iter().filter_map(threads_of).sum()
}

/// glibc gives each thread a heap of its own, which takes 64 MiB of address space.
#[cfg(target_env = "gnu")]
fn share_heaps(count: usize) {
    // SAFETY: it takes no pointer, and only sets a number that later allocations read.
    unsafe { nix::libc::mallopt(nix::libc::M_ARENA_MAX, count as nix::libc::c_int) };
}

#[cfg(not(target_env = "gnu"))]
fn share_heaps(_count: usize) {}
