//! Refuses a build's output that would not work once the build's inputs are gone.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};

use super::job::{Job, Product};
use super::references;
use super::site::Site;
use crate::catalog::{MAIN, SourceOutline};
use crate::error::Hint;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::names::relpath::RelPath;
use crate::realise::linkage::{self, Linkage};
use crate::realise::merge::SITE_PACKAGES;
use crate::realise::{Member, Realiser, merge_spec};
use crate::store::listing::PrefixPlace;

impl Realiser<'_> {
    pub(super) fn accept(&self, job: &Job, site: &Site, object: &ObjectName) -> Result<()> {
        // A wheel's libraries are judged in the closure that it joins, which its build cannot see.
        let Product::Prefix(source) = job.product else {
            return references::scan(self.store, site, object, None).map(drop);
        };
        let mut members = self.run_time_members(job, site, source)?;
        members.push(Member {
            name: source.recipe.name.to_string(),
            object: object.clone(),
            built: true,
        });
        // At another path than it was built for, which also proves that it can move.
        let closure = self.environment(&merge_spec(
            &members,
            PrefixPlace::At(site.paths.deps.clone()),
            true,
        ))?;
        let mut optional = site.tree.optional_libraries.clone();
        optional.extend(source.recipe.optional_libraries.iter().cloned());
        self.check_built(&closure, &members[members.len() - 1..], &optional)?;
        let found = references::scan(self.store, site, object, Some(&closure))?;
        references::refuse_commands(&found, &source.recipe.ignore_references)?;

        let (mut variables, words) =
            (site.tree.variables.clone(), site.tree.words(&job.outline.closures[0]));
        variables.extend(&source.recipe.env, |text| words.expand(text));
        // All of them run, so that one long build reveals all that it lacks.
        let (failed, errors): (Vec<_>, Vec<_>) = (source.recipe.checks.iter())
            .filter_map(|(name, script)| {
                Some((
                    format!("`{name}`"),
                    site.run_check(name, script, &closure, &variables).err()?,
                ))
            })
            .unzip();
        let Some(first) = errors.into_iter().next() else { return Ok(()) };
        Err(first.context(match failed.as_slice() {
            [one] => format!("its check {one} failed"),
            all => format!("its checks {} failed; the first of them:", all.join(", ")),
        }))
    }

    /// Fails if one of the built `members` needs a library that `environment` lacks.
    pub fn check_built(
        &self,
        environment: &ObjectName,
        members: &[Member],
        optional: &BTreeSet<String>,
    ) -> Result<()> {
        if !members.iter().any(|member| member.built) {
            return Ok(());
        }
        let entries = self.store.listing(environment)?.entries;
        let all = linkage::elf_files(&self.store.path(environment), &entries, Platform::host()?)?;
        for Member { name, object, .. } in members.iter().filter(|member| member.built) {
            let own = self.store.listing(object)?.entries;
            let is_own = |path: &RelPath| {
                own.contains_key(path)
                    || path.find(SITE_PACKAGES).is_some_and(|at| own.contains_key(&path[at..]))
            };
            let files: Vec<_> = all.iter().filter(|(path, _)| is_own(path)).cloned().collect();
            let missing: Vec<_> =
                linkage::describe(&Linkage::new(&files, &entries, optional).missing).collect();
            if !missing.is_empty() {
                return Err(anyhow!(
                    "{name} needs libraries that its closure lacks\n{}",
                    missing.join("\n")
                )
                .hint("add their packages to [packages], or list them in `optional-libraries`"));
            }
        }
        Ok(())
    }

    /// The part of the build's main closure that the recipe's own [packages] reach.
    fn run_time_members(
        &self,
        job: &Job,
        site: &Site,
        source: &SourceOutline,
    ) -> Result<Vec<Member>> {
        let packages = job.outline.closures[0].locked_in(job.lock)?.packages();
        let mut needed = BTreeSet::new();
        let mut pending: Vec<_> = source.depends.iter().map(String::as_str).collect();
        while let Some(name) = pending.pop() {
            if needed.insert(name) {
                pending.extend(
                    packages.iter().filter(|it| it.name == name).flat_map(|it| &it.depends),
                );
            }
        }
        Ok(site.tree.members[MAIN]
            .iter()
            .filter(|it| needed.contains(it.name.as_str()))
            .cloned()
            .collect())
    }
}
