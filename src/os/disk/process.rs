//! Names a process so that any other, on any host that shares the home, can tell if it has ended.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};
use nix::errno::Errno;

use crate::names::digest::{Blake3, Sha256};

/// Another host's processes cannot be seen, so they count as running for this long.
pub(super) const FOREIGN_LIFETIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MACHINE_LENGTH: usize = 12;

/// The id has the form `<machine>.<pid>.<start time>`.
pub fn id(pid: u32) -> Result<String> {
    let started = start_time(pid)?.with_context(|| format!("there is no process {pid}"))?;
    Ok(format!("{}.{pid}.{started}", machine()))
}

pub fn own_id() -> Result<String> {
    // Each temporary file asks. A child of `fork` has another pid, and so is not given this answer.
    static FIRST_ANSWER: OnceLock<(u32, String)> = OnceLock::new();
    let pid = std::process::id();
    if let Some((_, known)) = FIRST_ANSWER.get().filter(|(asker, _)| *asker == pid) {
        return Ok(known.clone());
    }
    id(pid).inspect(|found| drop(FIRST_ANSWER.set((pid, found.clone()))))
}

/// Whether the process `id`, which wrote `file`, is known to be gone. In doubt it is not.
pub fn has_ended(id: &str, file: &Path) -> bool {
    has_ended_or_idled(id, file, FOREIGN_LIFETIME)
}

/// A process that cannot be seen counts as gone once it has left `file` unchanged for `limit`.
pub(super) fn has_ended_or_idled(id: &str, file: &Path, limit: Duration) -> bool {
    match id.split('.').collect::<Vec<_>>()[..] {
        [_, pid, started] if is_visible(id) => pid
            .parse()
            .map_or(Ok(None), start_time)
            .is_ok_and(|actual| actual.as_deref() != Some(started)),
        _ => has_idled(file, limit),
    }
}

/// Whether the process `id` ran where this one can see it.
pub(crate) fn is_visible(id: &str) -> bool {
    id.split_once('.').is_some_and(|(host, _)| host == machine() || host == machine_for_python())
}

/// What `parse` makes of all that follows `prefix` in a visible process's variables or mapped
/// files. This finds daemons, and programs that were started by their path.
pub(crate) fn mentions<T: Ord>(
    prefix: &[u8],
    parse: impl Fn(&[u8]) -> Option<T>,
) -> Result<BTreeSet<T>> {
    let mut found = BTreeSet::new();
    for pid in super::files::parsed_names::<u32>("/proc".as_ref())? {
        for file in ["environ", "maps"] {
            let text = fs_err::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
            let starts = memchr::memmem::find_iter(&text, prefix);
            found.extend(starts.filter_map(|start| parse(&text[start + prefix.len()..])));
        }
    }
    Ok(found)
}

pub(crate) fn has_idled(file: &Path, limit: Duration) -> bool {
    fs_err::metadata(file)
        .and_then(|metadata| metadata.modified())
        .is_ok_and(|time| time.elapsed().unwrap_or_default() > limit)
}

/// Whether `text` has the form of an [`id`].
pub(super) fn is_id(text: &str) -> bool {
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    matches!(
        text.split('.').collect::<Vec<_>>()[..],
        [machine, pid, started]
            if machine.len() == MACHINE_LENGTH && is_number(pid) && is_number(started)
    )
}

/// Names the set of processes that this one can see: one PID namespace of one host.
fn machine() -> String {
    Blake3::of(host_and_namespace()).short()[..MACHINE_LENGTH].into()
}

/// The same in the leases that a profile's Python takes, since that has no BLAKE3.
fn machine_for_python() -> String {
    Sha256::of(host_and_namespace()).to_string()[..MACHINE_LENGTH].into()
}

fn host_and_namespace() -> String {
    let host = nix::unistd::gethostname().unwrap_or_default();
    let namespace = fs_err::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", host.display(), namespace.display())
}

/// The start time is in clock ticks since boot. It tells a process from a later one with the same id.
fn start_time(pid: u32) -> Result<Option<String>> {
    let stat = match fs_err::read(format!("/proc/{pid}/stat")) {
        Ok(stat) => stat,
        // A process that is hidden or has just ended gives other errors.
        Err(error) if error.kind() == ErrorKind::NotFound || !exists(pid) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let stat = String::from_utf8_lossy(&stat);
    // The command's name comes before this, and may hold spaces and brackets.
    let mut fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.next().filter(|&state| state != "Z").and(fields.nth(18)).map(String::from))
}

fn exists(pid: u32) -> bool {
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(pid.cast_signed()), None) != Err(Errno::ESRCH)
}
