//! Makes an environment as a layer over an earlier one, when only Python packages have changed.
//!
//! The layer has a folder of its own wherever something below it differs. Every other folder is one
//! symlink into the base, which stays as it is for the generations and jobs that use it.

mod difference;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use self::difference::Difference;
use super::bytecode::Compiler;
use super::compiled::Compiling;
use super::compilers::Compilers;
use super::merge::{MemberEntry, SITE_PACKAGES};
use super::placing::{place, report_surprises};
use super::records::{RECORDS, Records};
use super::supplier::Supplier;
use crate::names::object_name::ObjectName;
use crate::names::relpath::{RelPath, folders_above};
use crate::report;
use crate::store::listing::{Header, Kind, MergeSpec};

/// A layer must have this many times fewer entries. Else a whole environment makes a better base.
const MIN_SAVING: usize = 3;

/// What only a profile's main closure brings to its environment.
pub(super) struct MainClosure<'a> {
    pub records: Records,
    /// The member that holds the interpreter.
    pub python: Option<&'a ObjectName>,
    /// The environment that this one replaces. It is complete.
    pub earlier: Option<&'a ObjectName>,
    /// Whether the manifest or a recipe forbids a layer.
    pub must_be_whole: bool,
}

/// What a layer takes from its base.
#[derive(Default)]
struct Taken<'a> {
    folders: BTreeSet<&'a str>,
    /// Those in the folders that the layer has for itself.
    entries: BTreeMap<RelPath, MemberEntry>,
}

impl Supplier<'_> {
    /// `None` where a layer could behave otherwise than a whole environment, or would save little.
    pub(super) fn layer(&self, spec: &MergeSpec, main: &MainClosure) -> Result<Option<ObjectName>> {
        let store = self.store;
        let Some((earlier, python)) = main.earlier.zip(main.python) else { return Ok(None) };
        let Some(mut difference) = Difference::find(store, earlier, spec, python)? else {
            return Ok(None);
        };
        let records = difference.replace_records(&main.records)?;
        let unfinished = difference.modules_with_prefix();

        // The base's Python has bytecode of its own, which could change the bytes that it gives.
        let compilers = &Compilers::new(store.path(python).join("bin/python"));
        let compiled =
            match self.compile_members(Compiling { python, compilers }, &difference.added) {
                Ok(compiled) => compiled,
                Err(error) => {
                    report::detail(format_args!("Leaving bytecode for later: {error:#}"));
                    return Ok(None);
                }
            };
        let additions = &difference.additions;
        let bytecode = additions.bytecode(&compiled)?;
        let new_paths = Vec::from_iter(additions.paths.keys().chain(bytecode.keys()));
        if difference.collides_with(&new_paths) {
            return Ok(None);
        }
        // The bytecode of the unfinished modules will go into these folders.
        let caches = unfinished.iter().map(|module| format!("{}/__pycache__", module.folder()));
        let caches = Vec::from_iter(caches);
        let taken = take(&difference, new_paths.iter().copied().chain(records.keys()), &caches);
        let own_size = new_paths.len() + taken.entries.len() + taken.folders.len();
        if own_size * MIN_SAVING > new_paths.len() + difference.kept.len() {
            return Ok(None);
        }

        report_surprises(additions);
        let mut draft = store.draft()?;
        let base_path = store.path(&difference.base);
        let link =
            |folder| Ok((RelPath::new(folder)?, format!("{}/{folder}", base_path.display())));
        draft.add_symlinks(taken.folders.into_iter().map(link).collect::<Result<_>>()?)?;
        for paths in [&taken.entries, &additions.paths, &bytecode] {
            place(store, paths, &spec.prefix(), &mut draft)?;
        }
        for (path, text) in records {
            draft.add_file(path, false, text.as_bytes())?;
        }
        let root = draft.root().to_path_buf();
        Compiler { interpreter: root.join("bin/python") }.compile(
            &root,
            &unfinished,
            &mut draft,
        )?;

        let mut header = Header { merge: Some(spec.clone()), ..Header::new(Kind::Environment) };
        header.references = difference.references;
        header
            .references
            .extend(spec.members.iter().filter(|member| member.label() != RECORDS).cloned());
        header.references.extend(compiled.into_iter().map(|bytecode| bytecode.object));
        draft.commit(header, spec.name().label()).map(Some)
    }
}

/// Shares each folder of the base in which nothing is new, gone, or in need of the layer's prefix.
fn take<'a>(
    difference: &'a Difference,
    new_paths: impl Iterator<Item = &'a RelPath>,
    written_later: &[String],
) -> Taken<'a> {
    let Difference { base, kept, removed, python, .. } = difference;
    let changed = new_paths.chain(removed).chain(difference.texts_with_prefix());
    let mut own_folders = folders_above(changed);
    // Python finds its prefix from the real place of its program.
    let site_packages = format!("{}/{SITE_PACKAGES}", python.stdlib);
    own_folders.extend(["bin", "lib", &python.stdlib, &site_packages]);
    own_folders.extend(written_later.iter().map(String::as_str));
    let mut taken = Taken::default();
    for (path, entry) in kept {
        match path.ancestors().find(|folder| !own_folders.contains(folder)) {
            Some(folder) => drop(taken.folders.insert(folder)),
            None => {
                let claim =
                    MemberEntry { object: base.clone(), path: path.clone(), entry: entry.clone() };
                taken.entries.insert(path.clone(), claim);
            }
        }
    }
    taken
}
