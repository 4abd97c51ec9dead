//! Runs a command again and again, with a fault at another of its steps each time.
//!
//! Every step that changes a file gets a kill. A sample of them gets each error and Ctrl-C; with
//! `MLPKG_TEST_EVERY_FAULT` set, every step gets each of them, and the reads fail too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use nix::errno::Errno;
use nix::sys::signal::Signal;

use super::durability;
use super::scenario::{self, Scenario};
use super::state::{self, State};
use crate::support::{Call, Output, Step, Verdict};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    CtrlC,
    /// This one call fails.
    Once(Errno),
    /// So does every later one that needs room.
    Full(Errno),
    /// As on NFS: the writes seemed to work, and `close` says that they did not.
    LostOnClose,
}

/// One step in this many.
const SAMPLE: usize = 7;

const FAULTS: [Fault; 6] = [
    Fault::Kill,
    Fault::Once(Errno::EIO),
    Fault::Full(Errno::ENOSPC),
    Fault::Once(Errno::EDQUOT),
    Fault::CtrlC,
    Fault::LostOnClose,
];

/// Threads take steps in any order, so one is known by what it does and by how many alike came before.
pub struct Counter<'a> {
    top: &'a Path,
    seen: BTreeMap<String, usize>,
}

impl<'a> Counter<'a> {
    pub fn new(top: &'a Path) -> Self {
        Self { top, seen: BTreeMap::new() }
    }

    /// `None` for a step outside the world, such as a write to stderr.
    pub fn name(&mut self, step: &Step) -> Option<(String, usize)> {
        let names = step.path.strip_prefix(self.top).ok()?.iter();
        let is_random =
            |name: &Path| state::is_temporary(name) || name.to_string_lossy().starts_with('#');
        let mut names: Vec<_> = names
            .map(|part| if is_random(part.as_ref()) { "*".into() } else { part.to_string_lossy() })
            .collect();
        if step.path.parent().is_some_and(|folder| folder.ends_with("leases")) {
            names.pop();
        }
        let what = format!("{:?} {}", step.call, names.join("/"));
        let count = self.seen.entry(what.clone()).or_default();
        *count += 1;
        Some((what, *count))
    }
}

impl Fault {
    fn suits(self, step: &Step, is_wide: bool) -> bool {
        let writes = step.changes() || [Call::Sync, Call::SyncAll].contains(&step.call);
        match self {
            Self::Kill | Self::CtrlC => step.changes(),
            Self::Once(Errno::EIO) if is_wide => ![Call::Release, Call::Close].contains(&step.call),
            Self::Once(_) => writes,
            Self::Full(_) => step.needs_room(),
            // The other files are synced, which reports the loss, or are checked when they are read.
            Self::LostOnClose => step.call == Call::Close && step.path.iter().any(is_draft),
        }
    }

    fn errno(self) -> Option<Errno> {
        match self {
            Self::Once(errno) | Self::Full(errno) => Some(errno),
            Self::LostOnClose => Some(Errno::EDQUOT),
            Self::Kill | Self::CtrlC => None,
        }
    }

    fn strike(self, step: &Step) -> Verdict {
        if self == Self::LostOnClose {
            let lose = ["-c", r#"[ ! -e "$0" ] || { chmod u+w "$0" && : > "$0"; }"#];
            assert!(
                std::process::Command::new("sh")
                    .args(lose)
                    .arg(&step.path)
                    .status()
                    .unwrap()
                    .success()
            );
        }
        match self.errno() {
            Some(errno) => Verdict::Fail(errno),
            None if self == Self::Kill => Verdict::Send(Signal::SIGKILL),
            None => Verdict::Send(Signal::SIGINT),
        }
    }
}

fn is_draft(name: &std::ffi::OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".tmp-")
}

struct Sweep {
    scenario: Scenario,
    old: State,
    new: State,
    old_damage: BTreeSet<String>,
    /// After the command and `gc`.
    settled: State,
    /// The outlines of the states that have been recovered from, unless each is to be tried anew.
    recovered: Option<BTreeSet<BTreeSet<String>>>,
}

fn sweep(scenario: Scenario) {
    let is_wide = std::env::var_os("MLPKG_TEST_EVERY_FAULT").is_some();
    let world = &scenario.world;
    scenario.reset();
    let (old, old_damage) = (state::visible(world), state::damage(world));
    let trace = scenario.command().trace();
    assert_eq!(durability::breaches(&trace, &world.store()), [""; 0]);
    let new = state::visible(world);
    assert_ne!(old, new);
    world.does(&["gc"]);
    let (top, settled) = (world.path(""), state::everything(world));
    let recovered = (!is_wide).then(BTreeSet::new);
    let mut sweep = Sweep { scenario, old, new, old_damage, settled, recovered };

    let mut counter = Counter::new(&top);
    let steps: Vec<_> = trace.iter().filter_map(|step| Some((counter.name(step)?, step))).collect();
    let (mut complaints, mut tally) = (Vec::new(), Vec::new());
    for (number, fault) in FAULTS.into_iter().enumerate() {
        let (mut planned, mut struck) = (0, 0);
        let (first, stride) =
            if is_wide || fault == Fault::Kill { (0, 1) } else { (number, SAMPLE) };
        let suited = steps.iter().filter(|(_, step)| fault.suits(step, is_wide));
        for (name, step) in suited.skip(first).step_by(stride) {
            planned += 1;
            let Some(output) = sweep.run(fault, step.call, name) else { continue };
            struck += 1;
            if let Err(complaint) = sweep.check(fault, step, &output) {
                complaints.push(format!("{fault:?} at {name:?}: {complaint}\n{}", output.stderr));
            }
        }
        // A step may depend on timing, but few do.
        assert!(struck * 10 >= planned * 9, "{fault:?} met {struck} of {planned} steps");
        tally.push(format!("{fault:?} {struck}/{planned}"));
    }
    println!("mlpkg {}: {}", sweep.scenario.line, tally.join(", "));
    assert!(
        complaints.is_empty(),
        "{} faults did harm:\n{}",
        complaints.len(),
        complaints.join("\n")
    );
}

impl Sweep {
    /// `None` if the command did not take that step.
    fn run(&self, fault: Fault, call: Call, at: &(String, usize)) -> Option<Output> {
        self.scenario.reset();
        let top = self.scenario.world.path("");
        let (mut counter, mut has_struck) = (Counter::new(&top), false);
        let mut calls = vec![call];
        calls.extend(Call::NEEDING_ROOM.iter().filter(|_| matches!(fault, Fault::Full(_))));
        let output =
            self.scenario.command().watch(&calls, |step| match (counter.name(step), fault) {
                (Some(name), _) if name == *at => {
                    has_struck = true;
                    fault.strike(step)
                }
                (Some(_), Fault::Full(errno)) if has_struck && takes_room(step) => {
                    Verdict::Fail(errno)
                }
                _ => Verdict::Proceed,
            });
        has_struck.then_some(output)
    }

    fn check(&mut self, fault: Fault, step: &Step, output: &Output) -> Result<(), String> {
        let Self { scenario, old, new, old_damage, settled, recovered } = self;
        let world = &scenario.world;
        let now = state::visible(world);
        let (from_old, from_new) = (state::differences(&now, old), state::differences(&now, new));
        none("neither old nor new", from_old.intersection(&from_new))?;
        none("new damage", state::damage(world).difference(old_damage))?;
        // A read that fails may pass for damage or absence, and is then reported as that.
        let is_read = [Call::Open, Call::Read, Call::Stat].contains(&step.call);
        match (output.status, fault.errno()) {
            (Some(0), _) => none("it claims success, but these are not new", &from_new)?,
            (Some(1), Some(errno)) => {
                let cause = format!("(os error {})", errno as i32);
                none(
                    "it does not name",
                    Some(&cause).filter(|cause| !is_read && !output.stderr.contains(*cause)),
                )?;
                // A full disk may leave no room to write the old manifest back.
                if scenario.is_one_change && !matches!(fault, Fault::Full(_)) {
                    none("it failed, but changed", &from_old)?;
                }
            }
            (None, None) => {}
            (status, _) => return Err(format!("it ended with {status:?}")),
        }
        if fault == Fault::CtrlC {
            let is_own = |path: &&std::path::PathBuf| !path.to_string_lossy().contains(".tmp-gone");
            none(
                "it left",
                state::everything(world)
                    .keys()
                    .filter(|path| state::is_temporary(path))
                    .filter(is_own),
            )?;
        }

        let outline = state::outline(world);
        if recovered.as_mut().is_some_and(|recovered| !recovered.insert(outline)) {
            return Ok(());
        }
        let again = scenario.command().unsynced();
        let was_removed = from_new.is_empty() && again.stderr.contains("there is no profile");
        none(
            "the next try says",
            Some(&again.stderr).filter(|_| again.status != Some(0) && !was_removed),
        )?;
        let gc = world.line("gc").unsynced();
        none("gc says", Some(&gc.stderr).filter(|_| gc.status != Some(0)))?;
        none("a trace stays", state::differences(&state::everything(world), settled))
    }
}

/// Opening a file that is there takes none.
pub fn takes_room(step: &Step) -> bool {
    step.needs_room()
        && (step.call == Call::Write
            || step.path.symlink_metadata().is_err()
            || step.path.is_dir() && step.call == Call::Create)
}

fn none(
    complaint: &str,
    found: impl IntoIterator<Item = impl std::fmt::Debug>,
) -> Result<(), String> {
    let found: Vec<_> = found.into_iter().take(5).collect();
    if found.is_empty() { Ok(()) } else { Err(format!("{complaint}: {found:?}")) }
}

macro_rules! sweeps {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            sweep(scenario::$name());
        }
    )*};
}

sweeps!(first_install install build rollback remove gc repair export push substitute);
