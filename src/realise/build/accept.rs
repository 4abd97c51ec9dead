//! Refuses a build's output that would not work once the build's inputs are gone.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Result, anyhow};
use memchr::memmem;

use super::job::{Job, Product};
use super::site::Site;
use crate::catalog::{MAIN, SourceOutline};
use crate::error::Hint;
use crate::formats::listing::{Entry, Location};
use crate::formats::object_name::ObjectName;
use crate::formats::platform::Platform;
use crate::formats::relpath::RelPath;
use crate::realise::linkage::{self, Linkage};
use crate::realise::merge::SITE_PACKAGES;
use crate::realise::{Member, Realiser, environment, merge_spec};
use crate::report;
use crate::store::map_file;

impl Realiser<'_> {
    pub(super) fn accept(&self, job: &Job, site: &Site, object: &ObjectName) -> Result<()> {
        // A wheel's libraries are judged in the closure that it joins, which its build cannot see.
        let Product::Prefix(source) = job.product else {
            return self.note_references(site, object, &[], None);
        };
        let mut members = self.run_time_members(job, site, source)?;
        members.push(Member {
            name: source.recipe.name.to_string(),
            object: object.clone(),
            built: true,
        });
        // At another path than it was built for, which also proves that it can move.
        let closure = environment(
            self.store,
            &merge_spec(&members, Location::At(site.paths.deps.clone()), true),
        )?;
        let mut optional = site.tree.optional_libraries.clone();
        optional.extend(source.recipe.optional_libraries.iter().cloned());
        self.check_built(&closure, &members[members.len() - 1..], &optional)?;
        self.note_references(site, object, &source.recipe.ignore_references, Some(&closure))?;

        let (mut variables, words) =
            (site.tree.variables.clone(), site.tree.words(&job.outline.closures[0]));
        variables.extend(&source.recipe.env, |text| words.expand(text));
        source
            .recipe
            .checks
            .iter()
            .try_for_each(|(name, script)| site.run_check(name, script, &closure, &variables))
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

    /// Logs every mention of an input that will be gone. One that a program would run is an error.
    fn note_references(
        &self,
        site: &Site,
        object: &ObjectName,
        ignored: &[String],
        closure: Option<&ObjectName>,
    ) -> Result<()> {
        let ignored: Vec<_> =
            ignored.iter().map(|text| glob::Pattern::new(text)).collect::<Result<_, _>>()?;
        let at_build = self.store.listing(&site.tree.environments[MAIN])?.entries;
        let at_run =
            closure.map(|closure| self.store.listing(closure)).transpose()?.map(|it| it.entries);
        let is_build_only = |path: &str| {
            at_build.contains_key(path) && at_run.as_ref().is_some_and(|it| !it.contains_key(path))
        };
        let mut fatal = BTreeMap::new();
        for (path, entry) in self.store.listing(object)?.entries {
            let (contents, runs) = match &entry {
                Entry::File(file) => (
                    Contents::File(map_file(&self.store.path(object).join(&path))?),
                    file.executable,
                ),
                Entry::Symlink(target) => (Contents::Target(target), true),
                Entry::Folder => continue,
            };
            // The first component is the object's name.
            let of_tools = paths_below(contents.bytes(), &site.paths.store)
                .filter_map(|it| Some(it.split_once('/')?.1));
            let of_packages =
                paths_below(contents.bytes(), &site.paths.prefix).filter(|it| is_build_only(it));
            for input in of_tools.chain(of_packages).collect::<BTreeSet<_>>() {
                writeln!(site.log.file(), "--- {path} mentions {input}, which only the build has")?;
                let is_command = input.strip_prefix("bin/").is_some_and(|name| !name.contains('/'));
                if runs
                    && is_command
                    && closure.is_some()
                    && !ignored.iter().any(|it| it.matches(&path))
                {
                    fatal.insert(input.to_string(), path.clone());
                }
            }
        }
        if fatal.is_empty() {
            return Ok(());
        }
        let lines: Vec<_> =
            fatal.iter().map(|(input, path)| format!("{path} names {input}")).collect();
        Err(anyhow!("its output names {} that only the build has\n{}", report::count(fatal.len(), "command"), lines.join("\n"))
            .hint("move their packages to the recipe's [packages], or list the files in `ignore-references`"))
    }
}

enum Contents<'a> {
    File(memmap2::Mmap),
    Target(&'a str),
}

impl Contents<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::File(mapped) => mapped,
            Self::Target(target) => target.as_bytes(),
        }
    }
}

/// The rest of each path in `contents` that starts with `folder`.
fn paths_below<'a>(contents: &'a [u8], folder: &'a str) -> impl Iterator<Item = &'a str> {
    memmem::find_iter(contents, folder).filter_map(move |start| {
        let rest = contents[start + folder.len()..].strip_prefix(b"/")?;
        let length = rest
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-./_".contains(byte))
            .count();
        std::str::from_utf8(&rest[..length]).ok()
    })
}
