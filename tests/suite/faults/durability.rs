//! A kill loses nothing that the kernel has, but a power cut loses whatever was not synced, in any
//! order. These rules on a trace leave no order that does harm. Every sweep applies them.

use std::path::Path;

use super::scenario;
use super::state::is_temporary;
use crate::support::{Call, Step};

/// Each place where a step comes before one that it depends on is on disk.
pub fn breaches(trace: &[Step], home: &Path) -> Vec<String> {
    let within = |step: &Step, folders: &[&str]| {
        folders.iter().any(|folder| step.path.starts_with(home.join(folder)))
    };
    let is_root = |step: &Step| within(step, &["generations", "profiles", "roots"]);
    let publishes = |step: &Step| {
        step.call == Call::Rename && !is_temporary(&step.path) && !within(step, &["cache"])
    };
    let discards = |step: &Step| {
        step.call == Call::Rename
            && is_temporary(&step.path)
            && !step.from.as_deref().is_some_and(is_temporary)
    };
    let depends = |late: &Step, early: &Step| {
        let is_within = |step: &Step, top: &Option<_>| {
            top.as_ref().is_some_and(|top: &std::path::PathBuf| step.path.starts_with(top))
        };
        // What is published is on disk first.
        publishes(late) && early.changes() && is_within(early, &late.from)
            // So is whatever a generation or a root leads to, and the manifest that it came from.
            || publishes(late) && is_root(late) && (publishes(early) || early.call == Call::MakeFolder && is_root(early))
            // Outside the store, files appear in the order in which they were written.
            || publishes(late) && publishes(early) && late.thread == early.thread && !early.path.starts_with(home)
            // A root is gone before its objects go, and an object before its files.
            || discards(late) && early.call == Call::Remove && is_root(early)
            || late.changes() && discards(early) && late.path.starts_with(&early.path)
            || late.call == Call::Remove && early.is_exchange && is_within(late, &early.from)
            // SQLite commits by removing its journal.
            || late.call == Call::Remove && late.path.ends_with("index.sqlite-journal")
                && early.call == Call::Write && early.path.ends_with("index.sqlite")
    };
    let mut found = Vec::new();
    for (at, early) in trace.iter().enumerate().filter(|(_, step)| step.changes()) {
        let after = &trace[at + 1..];
        let unsynced = &after[..synced_by(early, after).unwrap_or(after.len())];
        let harmed = unsynced.iter().find(|late| depends(late, early));
        found.extend(harmed.map(|late| format!("`{late}` comes before `{early}` is synced")));
        // What a command says that it has done stays done.
        if publishes(early)
            && !within(early, &["store"])
            && !after.iter().any(|later| covers(later, early))
        {
            found.push(format!("`{early}` is never synced"));
        }
    }
    found
}

/// The first of `later` steps by which `change` is on disk: the next of a thread that has synced it.
fn synced_by(change: &Step, later: &[Step]) -> Option<usize> {
    let mut syncing = Vec::new();
    later.iter().position(|step| {
        let is_back = syncing.contains(&step.thread);
        syncing.extend(covers(step, change).then_some(step.thread));
        is_back
    })
}

fn covers(sync: &Step, change: &Step) -> bool {
    let changed = match change.call {
        Call::Create | Call::Write | Call::SetMetadata => Some(&*change.path),
        _ => change.path.parent(),
    };
    sync.call == Call::SyncAll || sync.call == Call::Sync && Some(&*sync.path) == changed
}

#[test]
fn the_rules_notice_a_missing_sync() {
    for (scenario, missing, complaint) in [
        (scenario::first_install(), Call::SyncAll, "-a-1` comes before `Write"),
        (scenario::rollback(), Call::Sync, "is never synced"),
        (scenario::gc(), Call::Sync, "comes before `Remove"),
        (scenario::gc(), Call::Sync, "comes before `Rename"),
        (scenario::export(), Call::Sync, "out.zip` comes before `Write"),
    ] {
        let mut trace = scenario.command().trace();
        trace.retain(|step| step.call != missing);
        let found = breaches(&trace, &scenario.world.store());
        assert!(
            found.iter().any(|finding| finding.contains(complaint)),
            "no `{complaint}` in {found:#?}"
        );
    }
}
