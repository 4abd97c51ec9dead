//! Puts members' files into an environment's draft.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::merge::{MemberEntry, Merged, SITE_PACKAGES};
use crate::binary::placeholder::{Mode, Placeholder};
use crate::names::relpath::RelPath;
use crate::report;
use crate::store::listing::Entry;
use crate::store::{Draft, Store};

/// Shares each file, or copies it with `prefix` in place of its placeholder.
pub(super) fn place(
    store: &Store,
    paths: &BTreeMap<RelPath, MemberEntry>,
    prefix: &str,
    draft: &mut Draft,
) -> Result<()> {
    let mut files = Vec::with_capacity(paths.len());
    let mut links = Vec::new();
    for (path, MemberEntry { object, path: within, entry }) in paths {
        match entry {
            Entry::Folder => (draft.add_folder(path.clone()))
                .with_context(|| format!("cannot place {path} of {}", object.label()))?,
            Entry::Symlink(target) => links.push((path.clone(), target.clone())),
            Entry::File(file) => files.push((path.clone(), store.path(object).join(within), file)),
        }
    }
    draft.add_symlinks(links)?;
    draft.merge_files(files, prefix)
}

/// Notes which of the placed texts now hold `prefix`, so that a layer can give them its own.
///
/// Those of the standard library only say how Python was built, which holds for a layer too.
pub(super) fn mark_texts(merged: &Merged, prefix: &str, draft: &mut Draft) {
    let Some(python) = &merged.python else { return };
    let is_of_stdlib = |path: &RelPath| {
        path.below(&python.stdlib).is_some_and(|rest| !rest.starts_with(SITE_PACKAGES))
    };
    for (path, _, placeholder) in merged.placeholders() {
        if placeholder.mode == Mode::Text && !is_of_stdlib(path) {
            draft.mark(path, Placeholder { prefix: prefix.into(), mode: Mode::Text });
        }
    }
}

pub(super) fn report_surprises(merged: &Merged) {
    for ((loser, winner), paths) in &merged.conflicts {
        let others = match paths.len() - 1 {
            0 => String::new(),
            more => format!(" and {}", report::count(more, "other path")),
        };
        let loser = loser.label();
        let winner = winner.label();
        report::warn(format_args!(
            "{loser} and {winner} both have {}{others}; {winner} wins",
            paths[0]
        ));
    }
    let is_script = |path: &RelPath| path.starts_with("bin/.") && path.ends_with("-link.sh");
    let mut scripted: Vec<_> = merged
        .paths
        .iter()
        .filter(|(path, _)| is_script(path))
        .map(|(_, claim)| claim.object.label())
        .collect();
    scripted.dedup();
    if !scripted.is_empty() {
        report::say(format_args!("Not running the install scripts of {}", scripted.join(", ")));
    }
}
