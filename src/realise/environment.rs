//! Merges a closure into one prefix in the store.

use anyhow::{Result, anyhow};

use super::bytecode::{self, Compiler};
use super::compiled::Compiling;
use super::compilers::Compilers;
use super::glibc;
use super::layer::MainClosure;
use super::merge::{MemberEntry, Merged, Python, SITE_PACKAGES};
use super::packages::Member;
use super::placing::{mark_texts, place, report_surprises};
use super::records::Records;
use super::supplier::Supplier;
use crate::binary::launcher;
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::os::disk;
use crate::plan::revisions;
use crate::report;
use crate::store::Draft;
use crate::store::listing::{Header, Kind, MergeSpec, PrefixPlace};

/// The start of the module that a `.pth` file imports, here and in an export.
pub const IGNORE_USER_SITE: &str = include_str!("user_site.py");

/// What follows it in both.
pub(crate) const PREFER_SNAPSHOTS: &str = include_str!("snapshots.py");

/// PEP 668's marker, which current installers obey.
const EXTERNALLY_MANAGED: &str = "[externally-managed]\n\
    Error=This Python belongs to an mlpkg profile. Run `mlpkg install pypi:NAME` instead.\n";

/// `bytecode` says whether the members' programs can run on this machine.
pub fn merge_spec(members: &[Member], location: PrefixPlace, bytecode: bool) -> MergeSpec {
    let members = members.iter().map(|member| member.object.clone()).collect();
    MergeSpec { revision: revisions::ENVIRONMENT, members, location, bytecode }
}

impl Supplier<'_> {
    /// The environment that `spec` describes, made unless the store has it.
    pub fn environment(&self, spec: &MergeSpec) -> Result<ObjectName> {
        self.environment_with(spec, None)
    }

    /// The records of `main` are the last of the members, if it is given.
    pub(super) fn environment_with(
        &self,
        spec: &MergeSpec,
        main: Option<&MainClosure>,
    ) -> Result<ObjectName> {
        let store = self.store;
        let name = spec.name();
        if main.is_some_and(|main| main.must_be_whole) {
            store.distrust_if_layer(&name);
        }
        if store.hold_complete(&name)? {
            return Ok(name);
        }
        let _lock = store.lock(name.hash(), "an environment")?;
        if store.hold_complete(&name)? {
            return Ok(name);
        }
        let _spinner = report::spinner("Linking");
        // A damaged environment may be the base of others, and so must be replaced by a whole one.
        if let Some(main) =
            main.filter(|main| !main.must_be_whole && disk::is_absent(&store.path(&name)))
            && let Some(layer) = self.layer(spec, main)?
        {
            return Ok(layer);
        }
        self.merge(spec, main.map(|main| &main.records))
    }

    fn merge(&self, spec: &MergeSpec, records: Option<&Records>) -> Result<ObjectName> {
        let store = self.store;
        let objects = &spec.members[..spec.members.len() - usize::from(records.is_some())];
        let members = store.listings(objects)?;
        let merged = Merged::new(&members)?;
        let prefix = spec.prefix();
        check_room(&merged, &prefix)?;
        report_surprises(&merged);

        let mut header = Header::new(Kind::Environment);
        header.references.extend(objects.iter().cloned());
        header.merge = Some(spec.clone());
        let mut draft = store.draft()?;
        place(store, &merged.paths, &prefix, &mut draft)?;
        if let Some(records) = records {
            mark_texts(&merged, &prefix, &mut draft);
            for (path, text) in records.placed(merged.python.as_ref())? {
                draft.add_file(path, false, text.as_bytes())?;
            }
        }
        if merged.paths.contains_key(launcher::LOADER) {
            glibc::add_launchers(&mut draft)?;
        }
        if let Some(python) = &merged.python {
            let mut unfinished = add_python_rules(python, &mut draft)?;
            if spec.bytecode {
                let root = draft.root().to_path_buf();
                let compiler = Compiler { interpreter: root.join("bin/python") };
                let compilers = &Compilers::new(compiler.interpreter.clone());
                let compiling = Compiling { python: &python.object, compilers };
                let compiled = self.compile_members(compiling, &members)?;
                let mut of_members = merged.bytecode(&compiled)?;
                of_members.retain(|path, _| !draft.entries().contains_key(path));
                place(store, &of_members, &prefix, &mut draft)?;
                header.references.extend(compiled.into_iter().map(|bytecode| bytecode.object));

                let filled = merged.placeholders().map(|(path, ..)| path);
                unfinished.extend(filled.filter(|path| bytecode::is_module(path)).cloned());
                compiler.compile(&root, &unfinished, &mut draft)?;
            }
        }
        draft.commit(header, spec.name().label())
    }
}

fn check_room(merged: &Merged, prefix: &str) -> Result<()> {
    let too_short =
        merged.placeholders().filter(|(.., placeholder)| !placeholder.has_room_for(prefix));
    let Some((_, MemberEntry { object, path, .. }, placeholder)) =
        too_short.min_by_key(|(.., placeholder)| placeholder.prefix.len())
    else {
        return Ok(());
    };
    let room = placeholder.prefix.len();
    let length = prefix.len();
    Err(anyhow!(
        "{path} of {} has room for a prefix of {room} bytes, and here it has {length}",
        object.label()
    )
    .hint(format!("set MLPKG_HOME to a path that is at least {} bytes shorter", length - room)))
}

/// Ties Python to its profile, and tells pip that it is read-only. Returns the modules that it added.
fn add_python_rules(python: &Python, draft: &mut Draft) -> Result<Vec<RelPath>> {
    let in_stdlib = |name: &str| RelPath::new(format!("{}/{name}", python.stdlib));
    let mut modules = Vec::new();
    let mut imports = String::new();
    for (name, source) in [
        ("_mlpkg_interpreter", include_str!("interpreter.py")),
        (
            "_mlpkg_startup",
            &format!("{IGNORE_USER_SITE}\n{PREFER_SNAPSHOTS}\n{}", include_str!("startup.py")),
        ),
    ] {
        let module = in_stdlib(&format!("{SITE_PACKAGES}/{name}.py"))?;
        draft.add_file(module.clone(), false, source.as_bytes())?;
        modules.push(module);
        imports += &format!("import {name}\n");
    }
    // Sorts first, so that it runs before other .pth files import anything.
    let hook = in_stdlib(&format!("{SITE_PACKAGES}/0-mlpkg.pth"))?;
    draft.add_file(hook, false, imports.as_bytes())?;
    draft.add_file(in_stdlib("EXTERNALLY-MANAGED")?, false, EXTERNALLY_MANAGED.as_bytes())?;
    Ok(modules)
}
