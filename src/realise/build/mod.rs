//! Builds recipes and sdists in the sandbox.
//!
//! `job` says what to build, `site` and `paths` where, and `script` how. `output` makes the result relocatable,
//! and `accept`, with `references`, refuses one that would not work.

mod accept;
mod job;
pub mod logs;
mod output;
mod paths;
pub mod pyproject;
mod references;
mod script;
mod seed;
mod site;

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};

use self::job::Product;
pub use self::job::{Hook, Job};
pub use self::seed::Seed;
use self::site::Site;
use super::Realiser;
use crate::error::Hint;
use crate::names::digest::{Blake3, short_hash};
use crate::names::object_name::ObjectName;
use crate::names::platform::Platform;
use crate::plan::derivation::{BuildStep, Derivation, Step};
use crate::recipes::recipe::Recipe;
use crate::report;

/// Covers the sandbox's layout and variables, and what is done to an output.
pub const REVISION: u32 = 1;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct BuildOptions {
    /// Build without user namespaces. The build sees this machine, so its result is marked impure
    #[arg(long, env = "MLPKG_NO_SANDBOX", value_parser = clap::builder::FalseyValueParser::new())]
    pub no_sandbox: bool,
    /// Keep the folder of a build that fails
    #[arg(long)]
    pub keep_failed: bool,
    /// How many compilers to run at once [default: by cores and free memory]
    #[arg(long, env = "MLPKG_JOBS", value_name = "N")]
    pub jobs: Option<std::num::NonZeroUsize>,
}

impl Realiser<'_> {
    /// The object of `job`, built unless the store has it.
    pub fn build(&self, job: &Job) -> Result<ObjectName> {
        let mut derivation = self.derivation(job)?;
        if !self.options.no_sandbox {
            return self.obtain_object(&derivation, || self.build_afresh(job));
        }
        if let Some(pure) = self.ready_made(&derivation)? {
            return Ok(pure);
        }
        if let Step::Build(step) = &mut derivation.step {
            step.impure = true;
        }
        self.store.realise_object(&derivation, || self.build_afresh(job))
    }

    /// Builds `job` whether or not the store has it, and records nothing.
    pub fn build_afresh(&self, job: &Job) -> Result<ObjectName> {
        let attempt = || {
            if job.platform() != Platform::host()? {
                let error =
                    anyhow!("it is for {}, and mlpkg does not cross-compile", job.platform());
                return Err(error.hint("build it on such a machine"));
            }
            // Before the tools, which may take hours to build for nothing.
            job.sources.iter().try_for_each(|(source, _)| self.source(*source).map(drop))?;
            let mut site = Site::prepare(*self, job)?;
            let built = self.build_at(&mut site, job);
            if built.is_err() && self.options.keep_failed {
                report::say(format_args!(
                    "The build's folder is kept at {}",
                    site.keep()?.display()
                ));
            }
            built
        };
        attempt().with_context(|| match job.product {
            Product::Answer(_) => format!("cannot read the metadata of {}", job.label),
            _ => format!("cannot build {}", job.label),
        })
    }

    fn build_at(&self, site: &mut Site, job: &Job) -> Result<ObjectName> {
        if !matches!(job.product, Product::Answer(_)) {
            let isolation = if self.options.no_sandbox { ", without the sandbox" } else { "" };
            report::say(format_args!(
                "Building {} with {}{isolation}",
                job.label,
                report::count(site.jobs, "job")
            ));
        }
        site.run_build(job)?;
        let mut draft = self.store.draft()?;
        let mut header = output::take(job, site, &mut draft)?;
        header.impure = self.options.no_sandbox;
        let object = draft.commit(header, &job.label)?;
        // Until it is accepted, no record leads to the object, and `gc` would take it.
        self.accept(job, site, &object)?;
        Ok(object)
    }

    /// As it would be in the sandbox. Working it out needs only the lock.
    pub fn derivation(&self, job: &Job) -> Result<Derivation> {
        let seed = Seed::load(job.platform())?;
        let mut closures = BTreeMap::new();
        let mut recipes = Vec::new();
        let locked =
            job.outline.locked_in(job.lock)?.into_iter().map(|it| (it.0.name.as_str(), it));
        for (name, (outline, closure)) in locked.chain([("seed", seed.closure()?)]) {
            let plan = self.plan(outline, closure)?;
            closures
                .insert(name.into(), plan.iter().map(|it| it.derivation.hash().short()).collect());
            recipes.extend(outline.wanted.iter().map(|wanted| wanted.recipe.clone()));
            for package in plan {
                recipes.extend(self.catalog.recipe(package.name)?.filter(Recipe::only_describes));
            }
        }
        let patches =
            job.build.patches.iter().map(|patch| Ok(Blake3::of(self.catalog.patch(patch)?)));
        let step = BuildStep {
            platform: job.platform(),
            impure: false,
            sources: job
                .sources
                .iter()
                .map(|(it, path)| (it.derivation().hash().short(), path.clone()))
                .collect(),
            patches: patches.collect::<Result<_>>()?,
            closures,
            presentation: short_hash(
                &recipes.iter().filter_map(Recipe::presentation).collect::<Vec<_>>(),
            ),
            variables: job.build.env.clone(),
            script: script::commands(job),
            acceptance: short_hash(&(super::REVISIONS, job.acceptance())),
        };
        Ok(Derivation {
            label: job.label.clone(),
            revision: REVISION,
            step: Step::Build(step.into()),
        })
    }
}
