//! Refuses a build's output that would not work once the build's inputs are gone.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};

use super::references;
use super::site::Site;
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::plan::{Acceptance, BuildPlan, Product};
use crate::realise::linkage::{self, Linkage};
use crate::realise::merge::SITE_PACKAGES;
use crate::realise::{Member, Supplier, merge_spec};
use crate::store::Store;
use crate::store::listing::PrefixPlace;

pub(super) fn accept(
    supplier: Supplier,
    build: &BuildPlan,
    site: &Site,
    object: &ObjectName,
) -> Result<()> {
    let store = supplier.store;
    // A wheel's libraries are judged in the closure that it joins, which its build cannot see.
    let Product::Prefix(rules) = &build.product else {
        return references::scan(store, site, object, None).map(drop);
    };
    let output = Member { name: rules.name.clone(), object: object.clone(), built: true };
    let needed = rules.run_time_packages.iter().map(|&position| &site.main_members()[position]);
    let members: Vec<_> = needed.chain([&output]).cloned().collect();
    // It runs at another path than it was built for, which also proves that it can move.
    let elsewhere = PrefixPlace::At(site.paths.deps.clone());
    let closure = supplier.environment(&merge_spec(&members, elsewhere, true))?;
    let mut optional = build.inputs.optional_libraries.clone();
    optional.extend(rules.optional_libraries.iter().cloned());
    check_libraries(store, &closure, &[output], &optional)?;
    let found = references::scan(store, site, object, Some(&closure))?;
    references::refuse_commands(&found, &rules.ignore_references)?;
    run_checks(rules, site, &closure)
}

/// All of them run, so that one long build reveals all that it lacks.
fn run_checks(rules: &Acceptance, site: &Site, closure: &ObjectName) -> Result<()> {
    let mut variables = site.tree.variables.clone();
    variables.extend(&rules.variables, |text| site.words.expand(text));
    let mut failed = Vec::new();
    let mut first_error = None;
    for (name, script) in &rules.checks {
        if let Err(error) = site.run_check(name, script, closure, &variables) {
            failed.push(format!("`{name}`"));
            first_error.get_or_insert(error);
        }
    }
    let Some(error) = first_error else { return Ok(()) };
    Err(error.context(match failed.as_slice() {
        [one] => format!("its check {one} failed"),
        all => format!("its checks {} failed; the first of them:", all.join(", ")),
    }))
}

/// Fails if one of the built `members` needs a library that `environment` lacks.
pub(crate) fn check_libraries(
    store: &Store,
    environment: &ObjectName,
    members: &[Member],
    optional: &BTreeSet<String>,
) -> Result<()> {
    if !members.iter().any(|member| member.built) {
        return Ok(());
    }
    let entries = store.listing(environment)?.entries;
    let all = linkage::elf_files(&store.path(environment), &entries, Platform::host()?)?;
    for Member { name, object, .. } in members.iter().filter(|member| member.built) {
        let own = store.listing(object)?.entries;
        let is_own = |path: &RelPath| {
            own.contains_key(path)
                || path.find(SITE_PACKAGES).is_some_and(|start| own.contains_key(&path[start..]))
        };
        let files: Vec<_> = all.iter().filter(|(path, _)| is_own(path)).cloned().collect();
        let missing: Vec<_> =
            linkage::describe(&Linkage::new(&files, &entries, optional).missing).collect();
        if !missing.is_empty() {
            let missing = missing.join("\n");
            return Err(anyhow!("{name} needs libraries that its closure lacks\n{missing}")
                .hint("add their packages to [packages], or list them in `optional-libraries`"));
        }
    }
    Ok(())
}
