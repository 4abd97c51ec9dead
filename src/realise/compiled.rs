//! Gets the objects that hold the bytecode of a closure's members.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::bytecode;
use super::compilers::Compilers;
use super::merge::Compiled;
use super::supplier::Supplier;
use crate::names::object_name::ObjectName;
use crate::names::relpath::RelPath;
use crate::os::parallel;
use crate::report;
use crate::store::listing::{Entry, Header, Kind, Listing};
use crate::store::{copy_buffers, read_checked};

/// A closure's Python, at work.
#[derive(Clone, Copy)]
pub(super) struct Compiling<'a> {
    /// The member that the interpreter comes from.
    pub python: &'a ObjectName,
    pub compilers: &'a Compilers,
}

impl Supplier<'_> {
    /// For each member that has modules.
    pub(super) fn compile_members(
        &self,
        compiling: Compiling,
        members: &[(ObjectName, Listing)],
    ) -> Result<Vec<Compiled>> {
        let store = self.store;
        let with_modules: Vec<_> =
            members.iter().filter(|(_, listing)| !bytecode::sources(listing).is_empty()).collect();
        let derivations: Vec<_> = (with_modules.iter())
            .map(|(member, _)| bytecode::derivation(compiling.python, member))
            .collect();
        let found = store.lookup_all(&Vec::from_iter(&derivations))?;
        let mut objects = Vec::new();
        let mut missing = Vec::new();
        for ((member, listing), object) in with_modules.into_iter().zip(found) {
            match object {
                Some(object) => objects.push((member, object)),
                None => missing.push((member, listing)),
            }
        }
        if !missing.is_empty() {
            let count = report::count(missing.len(), "package");
            report::say(format_args!("Getting bytecode for {count}"));
            missing.sort_by_key(|(_, listing)| Reverse(listing.entries.len()));
            let bar = report::items_bar("Bytecode", missing.len());
            objects.extend(parallel::map(&missing, |&(member, listing)| {
                let object = self.compile_member(compiling, member, listing)?;
                bar.inc(1);
                Ok((member, object))
            })?);
            self.fetcher.report_substitutes();
        }
        (objects.into_par_iter())
            .map(|(member, object)| {
                Ok(Compiled { member: member.clone(), listing: store.listing(&object)?, object })
            })
            .collect()
    }

    /// The member must have modules.
    pub(super) fn compile_member(
        &self,
        Compiling { python, compilers }: Compiling,
        member: &ObjectName,
        listing: &Listing,
    ) -> Result<ObjectName> {
        let root = self.store.path(member);
        // Bytecode of a damaged source would pass for sound, and outlast its repair.
        let read = |source: &RelPath| {
            let file = listing.entries.get(source).and_then(Entry::as_file);
            let file = file.with_context(|| format!("there is no file {source}"))?;
            let mut text = Vec::new();
            read_checked(&root.join(source), file, |input| copy_buffers(input, &mut text))?;
            Ok(text)
        };
        let object = self.obtain(&bytecode::derivation(python, member), |draft| {
            compilers.compile(&bytecode::sources(listing), read, draft)?;
            Ok(Header::new(Kind::Bytecode))
        });
        object.with_context(|| format!("cannot compile {}", member.label()))
    }
}
