//! Gets the objects that hold the bytecode of a closure's members.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::bytecode::{self, Compiler};
use super::merge::Compiled;
use super::supplier::Supplier;
use crate::names::object_name::ObjectName;
use crate::os::parallel;
use crate::report;
use crate::store::listing::{Header, Kind, Listing};
use crate::store::{copy_buffers, read_checked};

impl Supplier<'_> {
    /// For each member that has modules. `python` is the member that `compiler` comes from.
    pub(super) fn compile_members(
        &self,
        compiler: &Compiler,
        python: &ObjectName,
        members: &[(ObjectName, Listing)],
    ) -> Result<Vec<Compiled>> {
        let store = self.store;
        let mut objects = Vec::new();
        let mut missing = Vec::new();
        for (member, listing) in members {
            let sources = bytecode::sources(listing);
            if sources.is_empty() {
                continue;
            }
            let derivation = bytecode::derivation(python, member);
            match store.lookup(&derivation)? {
                Some(object) => objects.push((member, object)),
                None => missing.push((member, listing, derivation, sources)),
            }
        }
        if !missing.is_empty() {
            let count = report::count(missing.len(), "package");
            report::say(format_args!("Getting bytecode for {count}"));
            missing.sort_by_key(|(.., sources)| Reverse(sources.len()));
            let bar = report::items_bar("Bytecode", missing.len());
            objects.extend(parallel::map(&missing, |(member, listing, derivation, sources)| {
                let object = self.obtain(derivation, |draft| {
                    let root = store.path(member);
                    // Bytecode of a damaged source would pass for sound, and outlast its repair.
                    for (path, file) in
                        listing.files().filter(|(path, _)| bytecode::is_module(path))
                    {
                        read_checked(&root.join(path), file, |input| {
                            copy_buffers(input, std::io::sink())
                        })?;
                    }
                    compiler.compile(&root, sources, draft)?;
                    Ok(Header::new(Kind::Bytecode))
                });
                bar.inc(1);
                Ok((*member, object.with_context(|| format!("cannot compile {}", member.label()))?))
            })?);
            self.fetcher.report_substitutes();
        }
        (objects.into_par_iter())
            .map(|(member, object)| {
                Ok(Compiled { member: member.clone(), listing: store.listing(&object)?, object })
            })
            .collect()
    }
}
