//! Merges a closure into one prefix in the store.

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;

use super::bytecode::{self, Compiler};
use super::merge::{Compiled, Merged, Python, SITE_PACKAGES, Source};
use super::{Member, Realiser, parallel};
use crate::error::Hint;
use crate::formats::listing::{Entry, File, Header, Kind, Listing, Location, MergeSpec};
use crate::formats::object_name::ObjectName;
use crate::formats::relpath::RelPath;
use crate::report;
use crate::store::{Draft, Store, copy_buffers, read_checked};

/// Must go up with the revision of bytecode, which an environment's name does not otherwise cover.
pub const REVISION: u32 = 1;

/// PEP 668's marker, which current installers obey.
const EXTERNALLY_MANAGED: &str = "[externally-managed]\n\
    Error=This Python belongs to an mlpkg profile. Run `mlpkg install pypi:NAME` instead.\n";

/// `bytecode` says whether the members' programs can run on this machine.
pub fn merge_spec(members: &[Member], location: Location, bytecode: bool) -> MergeSpec {
    let members = members.iter().map(|member| member.object.clone()).collect();
    MergeSpec { revision: REVISION, members, location, bytecode }
}

impl Realiser<'_> {
    /// The environment that `spec` describes, made unless the store has it.
    pub fn environment(&self, spec: &MergeSpec) -> Result<ObjectName> {
        let store = self.store;
        let name = spec.name();
        if store.hold(&name)? {
            return Ok(name);
        }
        let _lock = store.lock(name.hash(), "an environment")?;
        if store.hold(&name)? {
            return Ok(name);
        }
        let members: Vec<_> = spec
            .members
            .par_iter()
            .map(|it| Ok((it.clone(), store.listing(it)?)))
            .collect::<Result<_>>()?;
        let mut merged = Merged::new(&members)?;
        let prefix = spec.prefix();
        check_room(&merged, &prefix)?;
        report_surprises(&merged);

        let mut header = Header::new(Kind::Environment);
        header.references.extend(spec.members.iter().cloned());
        header.merge = Some(spec.clone());
        let mut draft = store.draft()?;
        place_new(store, &merged, &prefix, &mut draft)?;
        if let Some(python) = merged.python.take() {
            let mut unfinished = add_python_rules(&python, &mut draft)?;
            if spec.bytecode {
                let compiler = Compiler { interpreter: draft.root().join("bin/python") };
                let compiled = self.compile_members(&compiler, &python, &members)?.into_par_iter();
                let compiled: Vec<_> = compiled
                    .map(|(member, object)| {
                        Ok(Compiled { member, listing: store.listing(&object)?, object })
                    })
                    .collect::<Result<_>>()?;
                merged.add_bytecode(&compiled)?;
                header.references.extend(compiled.into_iter().map(|it| it.object));
                place_new(store, &merged, &prefix, &mut draft)?;
                let filled = |source: &Source| {
                    source.entry.as_file().is_some_and(|it| it.placeholder.is_some())
                };
                let modules = merged
                    .paths
                    .iter()
                    .filter(|(path, it)| filled(it) && bytecode::is_module(path));
                unfinished.extend(modules.map(|(path, _)| path.clone()));
                let root = draft.root().to_path_buf();
                compiler.compile(&root, &unfinished, &mut draft)?;
            }
        }
        draft.commit(header, name.label())
    }

    /// Each member that has modules, with the object that holds their bytecode.
    fn compile_members(
        &self,
        compiler: &Compiler,
        python: &Python,
        members: &[(ObjectName, Listing)],
    ) -> Result<Vec<(ObjectName, ObjectName)>> {
        let store = self.store;
        let mut compiled = Vec::new();
        let mut missing = Vec::new();
        for (member, listing) in members {
            let (derivation, sources) =
                (bytecode::derivation(&python.object, member), bytecode::sources(listing));
            match store.lookup(&derivation)? {
                Some(object) => compiled.push((member.clone(), object)),
                None if sources.is_empty() => {}
                None => missing.push((member, listing, derivation, sources)),
            }
        }
        if missing.is_empty() {
            return Ok(compiled);
        }
        report::say(format_args!(
            "Getting bytecode for {}",
            report::count(missing.len(), "package")
        ));
        missing.sort_by_key(|(.., sources)| std::cmp::Reverse(sources.len()));
        let bar = report::items_bar("Bytecode", missing.len());
        compiled.extend(parallel::map(&missing, |(member, listing, derivation, sources)| {
            let object = self.obtain(derivation, |draft| {
                let root = store.path(member);
                // Bytecode of a damaged source would pass for sound, and outlast its repair.
                for (path, file) in listing.files().filter(|(path, _)| bytecode::is_module(path)) {
                    read_checked(&root.join(path), file, |input| {
                        copy_buffers(input, std::io::sink())
                    })?;
                }
                compiler.compile(&root, sources, draft)?;
                Ok(Header::new(Kind::Bytecode))
            });
            bar.inc(1);
            Ok((
                (*member).clone(),
                object.with_context(|| format!("cannot compile {}", member.label()))?,
            ))
        })?);
        self.fetcher.report_substitutes();
        Ok(compiled)
    }
}

fn check_room(merged: &Merged, prefix: &str) -> Result<()> {
    let placeholders = merged
        .paths
        .values()
        .filter_map(|it| Some((it.entry.as_file()?.placeholder.as_ref()?, it)));
    let tightest = placeholders
        .filter(|(it, _)| !it.has_room_for(prefix))
        .min_by_key(|(it, _)| it.prefix.len());
    let Some((placeholder, Source { object, path, .. })) = tightest else { return Ok(()) };
    let (room, length) = (placeholder.prefix.len(), prefix.len());
    Err(anyhow!(
        "{path} of {} has room for a prefix of {room} bytes, and here it has {length}",
        object.label()
    )
    .hint(format!("set MLPKG_HOME to a path that is at least {} bytes shorter", length - room)))
}

fn report_surprises(merged: &Merged) {
    for ((loser, winner), paths) in &merged.conflicts {
        let others = match paths.len() - 1 {
            0 => String::new(),
            more => format!(" and {}", report::count(more, "other path")),
        };
        let (loser, winner) = (loser.label(), winner.label());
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
        .map(|(_, it)| it.object.label())
        .collect();
    scripted.dedup();
    if !scripted.is_empty() {
        report::say(format_args!("Not running the install scripts of {}", scripted.join(", ")));
    }
}

/// Puts into `draft` all of `merged` that it lacks.
fn place_new(store: &Store, merged: &Merged, prefix: &str, draft: &mut Draft) -> Result<()> {
    let mut links = Vec::new();
    for (path, source) in &merged.paths {
        if draft.entries().contains_key(path) {
            continue;
        }
        let origin = store.path(&source.object).join(&source.path);
        let placed = match &source.entry {
            Entry::Folder => draft.add_folder(path.clone()),
            Entry::Symlink(target) => draft.add_symlink(path.clone(), target.clone()),
            Entry::File(file @ File { placeholder: Some(placeholder), .. }) => {
                draft.write_file(path.clone(), file.executable, |out| {
                    read_checked(&origin, file, |input| {
                        placeholder.in_pieces(input, |piece| placeholder.fill(piece, prefix, out))
                    })
                })
            }
            Entry::File(file) => {
                links.push((path.clone(), origin, file.clone()));
                continue;
            }
        };
        placed.with_context(|| format!("cannot place {path} of {}", source.object.label()))?;
    }
    draft.link_all(links)
}

/// Tells Python and pip that the environment is read-only. Returns the modules that it added.
fn add_python_rules(python: &Python, draft: &mut Draft) -> Result<Vec<RelPath>> {
    let in_stdlib = |name: &str| RelPath::new(format!("{}/{name}", python.stdlib));
    let module = in_stdlib(&format!("{SITE_PACKAGES}/_mlpkg_startup.py"))?;
    draft.add_file(module.clone(), false, include_str!("startup.py").as_bytes())?;
    // Sorts first, so that it runs before other .pth files import anything.
    let hook = in_stdlib(&format!("{SITE_PACKAGES}/0-mlpkg.pth"))?;
    draft.add_file(hook, false, &b"import _mlpkg_startup\n"[..])?;
    draft.add_file(in_stdlib("EXTERNALLY-MANAGED")?, false, EXTERNALLY_MANAGED.as_bytes())?;
    Ok(vec![module])
}
