//! Finds where an output names an input that will be gone when it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Context, Result, anyhow, ensure};
use memchr::memmem;

use super::site::Site;
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::os::disk::map_file;
use crate::store::Store;
use crate::store::listing::Entry;

const BUILD_FOLDER: &str = "<the build's folder>";

pub struct Reference {
    file: RelPath,
    /// Whether `file` is a program, or a symlink that may stand for one.
    runs: bool,
    /// A path within the input.
    target: String,
}

/// Also logs them. `closure` is what the output will run in, if that is known.
pub(super) fn scan(
    store: &Store,
    site: &Site,
    output: &ObjectName,
    closure: Option<&ObjectName>,
) -> Result<Vec<Reference>> {
    let mut build_only = BTreeMap::new();
    if let Some(closure) = closure {
        let at_run = store.listing(closure)?.entries;
        build_only = store.listing(site.tree.main_environment())?.entries;
        build_only.retain(|path, _| !at_run.contains_key(path));
    }
    let targets_in = |contents: &[u8]| -> BTreeSet<String> {
        let of_tools = paths_below(contents, &site.paths.store).filter_map(|path| {
            let (object, within) = path.split_once('/')?;
            object.parse::<ObjectName>().is_ok().then_some(within)
        });
        let of_packages =
            paths_below(contents, &site.paths.prefix).filter(|path| build_only.contains_key(*path));
        let of_work =
            paths_below(contents, &site.paths.work).map(|path| format!("{BUILD_FOLDER}/{path}"));
        of_tools.chain(of_packages).map(String::from).chain(of_work).collect()
    };
    let mut references = Vec::new();
    for (file, entry) in store.listing(output)?.entries {
        let (targets, runs) = match entry {
            Entry::File(listed) => {
                (targets_in(&map_file(&store.path(output).join(&file))?), listed.executable)
            }
            Entry::Symlink(target) => {
                ensure!(
                    !target.starts_with(&site.paths.work),
                    "{file} is a symlink into the build's folder; copy the file instead"
                );
                let in_prefix =
                    file.follow(&target).map(|path| format!("{}/{path}", site.paths.prefix));
                (targets_in(in_prefix.unwrap_or(target).as_bytes()), true)
            }
            Entry::Folder => continue,
        };
        for target in targets {
            writeln!(site.log.file(), "--- {file} names {target}, which only the build has")?;
            references.push(Reference { file: file.clone(), runs, target });
        }
    }
    Ok(references)
}

/// A header's path in debug information does no harm, but a command that a program would run does.
pub fn refuse_commands(references: &[Reference], ignored: &[String]) -> Result<()> {
    let pattern = |text: &String| {
        glob::Pattern::new(text)
            .with_context(|| format!("`{text}` in `ignore-references` is wrong"))
    };
    let ignored: Vec<_> = ignored.iter().map(pattern).collect::<Result<_>>()?;
    let is_command = |path: &str| path.rsplit_once('/').is_some_and(|(folder, _)| folder == "bin");
    let lines: Vec<_> = (references.iter())
        .filter(|reference| reference.runs && is_command(&reference.target))
        .filter(|reference| !ignored.iter().any(|pattern| pattern.matches(&reference.file)))
        .map(|Reference { file, target, .. }| format!("{file} names {target}"))
        .collect();
    if lines.is_empty() {
        return Ok(());
    }
    Err(anyhow!("its output names commands that only the build has\n{}", lines.join("\n")).hint(
        "move their packages to the recipe's [packages], or list the files in `ignore-references`",
    ))
}

/// The rest of each path in `contents` that starts with `folder`.
fn paths_below<'a>(contents: &'a [u8], folder: &'a str) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(contents, folder).filter_map(move |start| {
        let rest = contents[start + folder.len()..].strip_prefix(b"/")?;
        let length = rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-./_".contains(byte))
            .count();
        std::str::from_utf8(&rest[..length]).ok()
    })
}
