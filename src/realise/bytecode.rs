//! Which files get bytecode, and where it goes. A read-only store cannot cache any later.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::compilers::Compilers;
use super::merge::{Compiled, MemberEntry, Merged, SITE_PACKAGES};
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::plan::derivation::{Derivation, Step};
use crate::plan::revisions;
use crate::store::Draft;
use crate::store::listing::Listing;

pub const REVISION: u32 = revisions::BYTECODE;

/// A Python that can run here.
pub struct Compiler {
    pub interpreter: PathBuf,
}

pub fn derivation(python: &ObjectName, source: &ObjectName) -> Derivation {
    Derivation {
        label: format!("{}-bytecode", source.label()),
        revision: REVISION,
        step: Step::Compile { python: python.clone(), source: source.clone() },
    }
}

/// A package's modules, but for its tests and those that wait for their prefix.
pub fn sources(listing: &Listing) -> Vec<RelPath> {
    let finished = listing.files().filter(|(_, file)| file.placeholder.is_none());
    finished
        .map(|(path, _)| path)
        .filter(|path| is_module(path) && !is_test(path))
        .cloned()
        .collect()
}

/// A folder called `test` or `testing` may hold what other packages import, so the file's name counts too.
fn is_test(path: &RelPath) -> bool {
    path.file_name().starts_with("test_")
        && path.folder().split('/').any(|folder| ["test", "tests"].contains(&folder))
}

pub fn is_module(path: &RelPath) -> bool {
    path.ends_with(".py") && is_importable(path)
}

/// Bytecode that came with a package was made for other mtimes, and perhaps another Python.
pub fn is_cached(path: &RelPath) -> bool {
    is_importable(path) && path.split('/').any(|part| part == "__pycache__")
}

/// The same for Python 2's layout. Bytecode without a source is the module itself, and stays.
pub fn remove_beside_sources(draft: &mut Draft) -> Result<()> {
    for source in draft.file_paths().into_iter().filter(is_module) {
        draft.remove(&RelPath::new(format!("{source}c"))?)?;
        draft.remove(&RelPath::new(format!("{source}o"))?)?;
    }
    Ok(())
}

/// The source of the bytecode at `compiled`.
pub fn source_of(compiled: &RelPath) -> Option<String> {
    let stem = compiled.file_name().strip_suffix(".pyc")?;
    match compiled.folder().strip_suffix("/__pycache__") {
        Some(folder) => Some(format!("{folder}/{}.py", stem.rsplit_once('.')?.0)),
        None => Some(format!("{}/{stem}.py", compiled.folder())),
    }
}

fn is_importable(path: &RelPath) -> bool {
    path.below(SITE_PACKAGES).is_some() || path.starts_with("lib/python")
}

impl Merged {
    /// Where the bytecode of each member goes: wherever that member's source won.
    pub fn bytecode(&self, compiled: &[Compiled]) -> Result<BTreeMap<RelPath, MemberEntry>> {
        let mut by_source = HashMap::new();
        for Compiled { member, object, listing } in compiled {
            for (path, entry) in &listing.entries {
                by_source.extend(
                    source_of(path).map(|source| ((member, source), (object, path, entry))),
                );
            }
        }
        let mut added = Vec::new();
        for (place, claim) in self.paths.iter().filter(|(place, _)| place.ends_with(".py")) {
            if let Some(&(object, path, entry)) =
                by_source.get(&(&claim.object, claim.path.to_string()))
            {
                let beside = &path[claim.path.folder().len()..];
                let claim = MemberEntry {
                    object: object.clone(),
                    path: path.clone(),
                    entry: entry.clone(),
                };
                added.push((RelPath::new(format!("{}{beside}", place.folder()))?, claim));
            }
        }
        Ok(added.into_iter().collect())
    }
}

impl Compiler {
    /// Adds to `draft` the bytecode of `sources`, which are sorted and relative to `root`.
    pub fn compile(&self, root: &Path, sources: &[RelPath], draft: &mut Draft) -> Result<()> {
        let read = |source: &RelPath| Ok(fs_err::read(root.join(source))?);
        Compilers::new(self.interpreter.clone()).compile(sources, read, draft)
    }
}
