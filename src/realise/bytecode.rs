//! Compiles Python sources once, since a read-only store cannot cache bytecode later.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;

use super::merge::{Compiled, MemberEntry, Merged, SITE_PACKAGES};
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::plan::derivation::{Derivation, Step};
use crate::plan::revisions;
use crate::store::listing::Listing;
use crate::store::{Draft, MODIFIED};

pub const REVISION: u32 = revisions::BYTECODE;

/// What a process compiled before changes the bytes of what it compiles next, so batches are fixed.
const BATCH_SIZE: usize = 200;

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

/// A package's modules, but for those that wait for their prefix.
pub fn sources(listing: &Listing) -> Vec<RelPath> {
    let finished =
        listing.files().filter(|(path, file)| is_module(path) && file.placeholder.is_none());
    finished.map(|(path, _)| path.clone()).collect()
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
        let draft = Mutex::new(draft);
        sources.par_chunks(BATCH_SIZE).try_for_each(|batch| {
            let output = self.run(root, batch)?;
            let mut rest = output.as_slice();
            let tag = String::from_utf8_lossy(next_frame(&mut rest)?);
            let mut draft = draft.lock().unwrap_or_else(PoisonError::into_inner);
            for source in batch {
                let code = next_frame(&mut rest)?;
                if !code.is_empty() {
                    draft.add_file(compiled_path(source, &tag)?, false, code)?;
                }
            }
            Ok(())
        })
    }

    fn run(&self, root: &Path, batch: &[RelPath]) -> Result<Vec<u8>> {
        let output = Command::new(&self.interpreter)
            .args(["-B", "-S", "-c", include_str!("compile.py"), &MODIFIED.to_string()])
            .args(batch.iter().map(RelPath::as_str))
            .current_dir(root)
            .env_clear()
            .envs([("PYTHONHASHSEED", "0"), ("PYTHONUTF8", "1"), ("LC_ALL", "C")])
            .stdin(Stdio::null())
            .output()
            .context("cannot start the closure's Python")
            .hint("if MLPKG_HOME is on a file system mounted `noexec`, set it to another")?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            let error = anyhow!("the closure's Python ended with {}\n{complaint}", output.status);
            return Err(error.hint("if it needs a newer glibc, lower `glibc` under [target]"));
        }
        Ok(output.stdout)
    }
}

fn next_frame<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let split = || {
        let end = memchr::memchr(b'\n', rest)?;
        rest[end + 1..].split_at_checked(std::str::from_utf8(&rest[..end]).ok()?.parse().ok()?)
    };
    let (frame, after) = split().context("the closure's Python did not answer with bytecode")?;
    *rest = after;
    Ok(frame)
}

fn compiled_path(source: &RelPath, tag: &str) -> Result<RelPath> {
    let stem = source.file_name().strip_suffix(".py").unwrap_or_default();
    RelPath::new(match tag {
        "" => format!("{source}c"),
        _ => format!("{}/__pycache__/{stem}.{tag}.pyc", source.folder()),
    })
}
