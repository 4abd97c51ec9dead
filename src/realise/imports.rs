//! Follows the imports that always run when a Python package is imported, without running any.
//!
//! An import counts if it starts its line. One that is indented is in a function, a condition or a
//! `try`, and so may never run or may be allowed to fail, unless that `try` only rewords the error.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::names::relpath::RelPath;

/// Gives the text of a module.
pub(crate) type ReadSource<'a> = dyn Fn(&RelPath) -> Option<Vec<u8>> + 'a;

/// The path below `site-packages`, if it is there.
pub(super) fn in_site_packages(path: &RelPath) -> Option<&str> {
    path.strip_prefix("lib/python")?.split_once("/site-packages/").map(|(_, rest)| rest)
}

/// The extension modules that importing each top-level package loads, and the libraries that a
/// module of the same package names in its text, as one does that uses `ctypes`.
pub(super) fn loaded_by_main_imports<'a>(
    paths: impl Iterator<Item = &'a RelPath>,
    native: &[&'a RelPath],
    read: &ReadSource,
) -> BTreeSet<&'a RelPath> {
    let mut modules = HashMap::new();
    for path in paths.filter(|path| path.ends_with(".py")).chain(native.iter().copied()) {
        modules.extend(in_site_packages(path).map(|rest| (module_name(rest), path)));
    }
    let mut libraries = BTreeMap::<_, Vec<_>>::new();
    for &path in native {
        libraries.entry(top_of(path)).or_default().push(path);
    }

    let mut next: Vec<String> =
        modules.keys().filter(|name| !name.contains('.')).cloned().collect();
    let mut loaded = BTreeSet::new();
    while let Some(name) = next.pop() {
        let Some(path) = modules.remove(&name) else { continue };
        next.extend(name.rsplit_once('.').map(|(parent, _)| parent.into()));
        if !path.ends_with(".py") {
            loaded.insert(path);
            continue;
        }
        let source = read(path).unwrap_or_default();
        let source = String::from_utf8_lossy(&source);
        let is_package = path.file_name() == "__init__.py";
        let package =
            if is_package { &name } else { name.rsplit_once('.').map_or("", |(parent, _)| parent) };
        next.extend(imported_by(&source, package));
        let own = libraries.get(&top_of(path)).into_iter().flatten();
        loaded.extend(own.filter(|library| is_quoted(&source, library.file_name())));
    }
    loaded
}

/// The top-level package that a path in `site-packages` belongs to.
pub(super) fn top_of(path: &RelPath) -> Option<&str> {
    in_site_packages(path)?.split('/').next()
}

fn is_quoted(source: &str, name: &str) -> bool {
    source
        .match_indices(name)
        .any(|(start, _)| source[start + name.len()..].starts_with(['"', '\'']))
}

/// `a.b` for `a/b.py`, `a/b/__init__.py` and `a/b.cpython-312-x86_64-linux-gnu.so`.
fn module_name(path: &str) -> String {
    let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = file.split('.').next().filter(|&stem| stem != "__init__");
    folder.split_terminator('/').chain(stem).collect::<Vec<_>>().join(".")
}

/// Every name that may be a module, since `from a import b` does not say whether `b` is one.
fn imported_by(source: &str, package: &str) -> Vec<String> {
    let first_words = |list: &str| -> Vec<String> {
        list.split(',')
            .filter_map(|item| item.split_whitespace().next())
            .map(String::from)
            .collect()
    };
    let mut names = Vec::new();
    let mut lines = lines_that_must_succeed(source).into_iter();
    while let Some(line) = lines.next() {
        if let Some(list) = line.strip_prefix("import ") {
            names.extend(first_words(list));
        } else if let Some((origin, list)) =
            line.strip_prefix("from ").and_then(|rest| rest.split_once(" import"))
        {
            let mut list = list.to_string();
            while (list.trim_start().starts_with('(') && !list.ends_with(')')
                || list.ends_with('\\'))
                && let Some(more) = lines.next()
            {
                list += more;
            }
            let origin = absolute(origin.trim(), package);
            let list = list.replace(['(', ')', '\\'], " ");
            names.extend(first_words(&list).iter().map(|name| format!("{origin}.{name}")));
            names.push(origin);
        }
    }
    names
}

/// The lines without comments, and with the body of each `try` unindented if its handler raises.
fn lines_that_must_succeed(source: &str) -> Vec<&str> {
    let lines = source.lines().map(|line| line.split('#').next().unwrap_or_default().trim_end());
    let mut lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
    let block_after = |lines: &[&str], head: usize| {
        let body = lines.iter().skip(head + 1).take_while(|line| line.starts_with([' ', '\t']));
        head + 1..head + 1 + body.count()
    };
    for head in 0..lines.len() {
        if lines[head] != "try:" {
            continue;
        }
        let body = block_after(&lines, head);
        let Some(first) = lines[body.clone()].first() else { continue };
        let indent = &first[..first.len() - first.trim_start().len()];
        let raise = format!("{indent}raise");
        let handler = lines.get(block_after(&lines, body.end)).unwrap_or_default();
        if handler.iter().any(|line| line.starts_with(&raise)) {
            for line in &mut lines[body] {
                *line = line.strip_prefix(indent).unwrap_or(line);
            }
        }
    }
    lines
}

fn absolute(origin: &str, package: &str) -> String {
    let rest = origin.trim_start_matches('.');
    let Some(levels_up) = (origin.len() - rest.len()).checked_sub(1) else { return origin.into() };
    let base = package.rsplitn(levels_up + 1, '.').last().unwrap_or_default();
    if rest.is_empty() { base.into() } else { format!("{base}.{rest}") }
}
