//! Gets all of a plan's objects, building those that neither the store nor a cache has.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Error, Result, anyhow};

use super::accept::{accept, check_libraries};
use super::options::BuildOptions;
use super::output;
use super::site::{Site, SiteInputs};
use crate::error::Hint;
use crate::names::digest::Blake3;
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::plan::derivation::{Derivation, Step};
use crate::plan::{BuildPlan, ClosurePlan, PackagePlan, Plan, Product, SourcePlan};
use crate::realise::{Member, Supplier, Tree, TreePlace};
use crate::report;

#[derive(Clone, Copy)]
pub(crate) struct Builder<'a> {
    pub supplier: Supplier<'a>,
    pub options: BuildOptions,
}

impl Builder<'_> {
    /// Realises every closure of a profile's plan.
    pub fn profile(&self, plan: &Plan) -> Result<Tree> {
        self.profile_after(plan, None)
    }

    /// `earlier` is a complete environment that the main closure may share folders with.
    pub fn profile_after(&self, plan: &Plan, earlier: Option<&ObjectName>) -> Result<Tree> {
        for name in plan.variables.naming_home() {
            report::warn(format_args!(
                "`{name}` under [env] is plain text: `~` and `$HOME` do not expand"
            ));
        }
        let store = self.supplier.store;
        let unpacked = self.supplier.unpack_and_compile(&plan.closures)?;
        let members = self.build_the_rest(&plan.closures, unpacked)?;
        let mut tree = self.supplier.tree(plan, &members, TreePlace::Profile { earlier })?;
        for (closure, members) in plan.closures.iter().zip(&members) {
            for Member { object, .. } in members.iter().filter(|member| member.built) {
                tree.impure.extend(store.header(object)?.impure.then(|| object.label().into()));
            }
            check_libraries(
                store,
                tree.environment(&closure.id),
                members,
                &plan.optional_libraries,
            )?;
        }
        Ok(tree)
    }

    /// The members of each closure, in the order in which they are merged.
    pub fn members(&self, closures: &[ClosurePlan]) -> Result<Vec<Vec<Member>>> {
        let packages = closures.iter().flat_map(|closure| &closure.packages);
        self.build_the_rest(closures, self.supplier.unpack_all(packages)?)
    }

    /// `objects` has those that need no build, by the hashes of their derivations.
    fn build_the_rest(
        &self,
        closures: &[ClosurePlan],
        mut objects: HashMap<Blake3, ObjectName>,
    ) -> Result<Vec<Vec<Member>>> {
        // Builds run one at a time, since each takes every core.
        for package in closures.iter().flat_map(|closure| &closure.packages) {
            if let Some(build) = package.build()
                && let Entry::Vacant(slot) = objects.entry(package.derivation.hash())
            {
                slot.insert(self.build(&package.derivation, build)?);
            }
        }
        self.supplier.fetcher.report_substitutes();
        let member = |package: &PackagePlan| Member {
            name: package.name.clone(),
            object: objects[&package.derivation.hash()].clone(),
            built: package.build().is_some(),
        };
        Ok(closures.iter().map(|closure| closure.packages.iter().map(member).collect()).collect())
    }

    pub fn members_of(&self, closure: &ClosurePlan) -> Result<Vec<Member>> {
        Ok(self.members(std::slice::from_ref(closure))?.concat())
    }

    /// The object of `build`, whose derivation is `key`. It is built unless it can be had.
    pub fn build(&self, key: &Derivation, build: &BuildPlan) -> Result<ObjectName> {
        if !self.options.no_sandbox {
            return self.supplier.obtain_object(key, || self.build_afresh(build));
        }
        if let Some(pure) = self.supplier.ready_made(key)? {
            return Ok(pure);
        }
        let mut impure = key.clone();
        if let Step::Build(step) = &mut impure.step {
            step.impure = true;
        }
        self.supplier.store.realise_object(&impure, || self.build_afresh(build))
    }

    /// Builds it whether or not the store has it, and records nothing.
    pub fn build_afresh(&self, build: &BuildPlan) -> Result<ObjectName> {
        let attempt = || {
            let site = Site::prepare(self.supplier, self.options, build, self.inputs(build)?)?;
            let built = self.build_at(&site, build);
            if built.is_err() && self.options.keep_failed {
                let kept = site.keep()?;
                report::say(format_args!("The build's folder is kept at {}", kept.display()));
            }
            built
        };
        attempt().with_context(|| match build.product {
            Product::Answer => format!("cannot read the metadata of {}", build.label),
            _ => format!("cannot build {}", build.label),
        })
    }

    fn inputs(&self, build: &BuildPlan) -> Result<SiteInputs> {
        let platform = build.inputs.platform;
        if platform != Platform::host()? {
            let error = anyhow!("it is for {platform}, and mlpkg does not cross-compile");
            return Err(error.hint("build it on such a machine"));
        }
        let seed = build.seed.as_ref().ok_or_else(|| missing_seed(platform))?;
        // The sources come before the tools, which may take hours to build for nothing.
        let stored = build
            .sources
            .iter()
            .filter(|(source, _)| !matches!(source, SourcePlan::Editable { .. }));
        let sources = stored.map(|(source, _)| self.supplier.source(source));
        Ok(SiteInputs {
            sources: sources.collect::<Result<_>>()?,
            seed: self.members_of(seed)?,
            closures: self.members(&build.inputs.closures)?,
        })
    }

    fn build_at(&self, site: &Site, build: &BuildPlan) -> Result<ObjectName> {
        if !matches!(build.product, Product::Answer) {
            let isolation = if self.options.no_sandbox { ", without the sandbox" } else { "" };
            let jobs = report::count(site.jobs, "job");
            report::say(format_args!("Building {} with {jobs}{isolation}", build.label));
        }
        let _spinner = report::spinner(format_args!("Building {}", build.label));
        site.run_build(build)?;
        let mut draft = self.supplier.store.draft()?;
        let mut header = output::take(&build.product, site, &mut draft)?;
        header.impure = self.options.no_sandbox;
        let object = draft.commit(header, &build.label)?;
        // Until it is accepted, no record leads to the object, and `gc` would take it.
        accept(self.supplier, build, site, &object)?;
        Ok(object)
    }
}

pub(crate) fn missing_seed(platform: Platform) -> Error {
    anyhow!("the sandbox's seed is not locked for {platform}")
        .hint("lock a copy of bootstrap/seed.toml for it, and set MLPKG_SEED to that copy")
}
