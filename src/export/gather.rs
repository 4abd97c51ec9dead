//! Lists the files of one closure as its objects have them, less those that are excluded.

use anyhow::Result;
use rayon::prelude::*;

use super::files::{self, Content, Files, Item, Stored};
use crate::binary::elf::Elf;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::realise::bytecode;
use crate::realise::merge::{MemberEntry, Merged, real_path};
use crate::recipes::export_rules::{ExportRules, PathPattern};
use crate::store::Store;
use crate::store::listing::Entry;

/// What only compilers, readers and test runners need. Folders called `test` stay, because
/// TensorFlow and Django import theirs.
pub const SLIM: [&str; 11] = [
    "/include",
    "*.h",
    "*.hpp",
    "*.cuh",
    "*.inc",
    "*.a",
    "tests",
    "lib/python*/test",
    "share/doc",
    "share/info",
    "share/man",
];

/// Bytecode comes from `environment`, which is the same closure as it is installed here.
pub fn gather(store: &Store, merged: &Merged, environment: Option<&ObjectName>) -> Result<Files> {
    let item = |(path, source): (&RelPath, &MemberEntry)| Ok((path.clone(), item(store, source)?));
    let mut files: Files = merged.paths.par_iter().map(item).collect::<Result<_>>()?;
    let Some(environment) = environment else { return Ok(files) };
    for (path, file) in store.listing(environment)?.files() {
        let source = bytecode::source_of(path).and_then(|source| files.get(source.as_str()));
        // The bytecode of a module with a placeholder has the store's path in it.
        let finished =
            |item: &&Item| item.stored().is_some_and(|stored| stored.file.placeholder.is_none());
        if let Some(package) = source.filter(finished).map(|source| source.package.clone()) {
            let origin = store.path(environment).join(path);
            let content = Content::Stored(Stored::new(origin, file.clone(), None));
            files.entry(path.clone()).or_insert(Item { package, content });
        }
    }
    Ok(files)
}

fn item(store: &Store, source: &MemberEntry) -> Result<Item> {
    let content = match &source.entry {
        Entry::File(file) => {
            let path = store.path(&source.object).join(&source.path);
            let elf = Elf::read(&path)?;
            Content::Stored(Stored::new(path, file.clone(), elf))
        }
        Entry::Symlink(target) => Content::Symlink(target.clone()),
        Entry::Folder => Content::Folder,
    };
    Ok(Item { package: source.object.label().into(), content })
}

/// A file takes its bytecode and the symlinks to it along.
pub fn exclude(files: &mut Files, rules: &ExportRules) {
    let symlinks = files::symlinks(files);
    let unwanted = |path: &RelPath| {
        let source = bytecode::source_of(path).and_then(|source| RelPath::new(source).ok());
        let real = symlinks.contains_key(path).then(|| real_path(&symlinks, path)).flatten();
        let names = [Some(path), source.as_ref(), real.as_ref()];
        let any = |patterns: &[PathPattern]| {
            names.iter().flatten().any(|name| patterns.iter().any(|pattern| pattern.matches(name)))
        };
        any(&rules.exclude) && !any(&rules.keep)
    };
    let paths = files.par_iter().map(|(path, _)| path);
    for path in paths.filter(|path| unwanted(path)).cloned().collect::<Vec<_>>() {
        files.remove(&path);
    }
}
