//! Decides which closures of each variant to solve, so that they share versions wherever they can.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Once;

use anyhow::{Context, Result};

use super::conda::CondaSolver;
use super::cuda_builds::CudaBuilds;
use super::goal::Goal;
use super::resolver::Resolver;
use super::retarget;
use super::update::Loosening;
use crate::catalog::{ClosureOutline, Outline, Recorder};
use crate::lock::{LockFile, PinnedClosure, Pins};
use crate::manifest::ManifestFile;
use crate::names::name::Name;
use crate::names::platform::Platform;
use crate::report;

/// One closure of one variant, with its pins.
struct Solved<'m> {
    pub variant: Option<&'m Name>,
    pub outline: ClosureOutline,
    pub pinned: PinnedClosure,
    /// Whether it was solved just now, rather than kept.
    pub is_new: bool,
}

impl Solved<'_> {
    /// Whether it is another variant's answer to the closure of `outline`.
    pub fn is_peer_of(&self, outline: &ClosureOutline) -> bool {
        self.outline.platform == outline.platform && self.outline.id == outline.id
    }
}

impl Resolver<'_> {
    /// Solves only the closures that `previous` is stale for, and moves only the pins that it must.
    pub(crate) fn relock(
        &self,
        manifest: &ManifestFile,
        previous: &Pins,
        loosening: &Loosening,
    ) -> Result<LockFile> {
        let mut all = Vec::new();
        for (variant, manifest) in manifest.with_variants() {
            let added = self.add_variant(
                variant,
                manifest,
                &previous.of_variant(variant),
                loosening,
                &mut all,
            );
            if variant.is_some() { added.with_context(|| in_variant(variant)) } else { added }?;
        }
        self.bring_together(&mut all)?;
        if report::is_verbose() {
            all.iter().for_each(|solved| self.report_reasons(solved));
        }
        let mut recorder = Recorder::new(self.catalog);
        let mut closures = Vec::new();
        for Solved { variant, outline, pinned, .. } in &all {
            closures.push(PinnedClosure {
                variant: variant.cloned(),
                ..recorder.closure(outline, pinned)?
            });
        }
        self.refusals.warn();
        Ok(recorder.into_lock(Pins::new(closures)))
    }

    fn report_reasons(&self, Solved { variant, outline, pinned, is_new }: &Solved) {
        let mut label = outline.name.clone();
        if let Some(variant) = variant {
            label += &format!(" of the variant {variant}");
        }
        if Platform::host().ok() != Some(outline.platform) {
            label += &format!(" on {}", outline.platform);
        }
        if *is_new {
            self.reasons.report(&label, pinned);
        } else {
            report::detail(format_args!("{label}: every version stays as the lock has it"));
        }
    }

    /// Adds the closures of one variant to `all`, which has those of the earlier ones.
    fn add_variant<'m>(
        &self,
        variant: Option<&'m Name>,
        manifest: &ManifestFile,
        previous: &Pins,
        loosening: &Loosening,
        all: &mut Vec<Solved<'m>>,
    ) -> Result<()> {
        let mut platforms = manifest.platforms()?;
        platforms.sort_by_key(|&platform| Platform::host().ok() != Some(platform));
        let what = variant.map(|name| format!(" the variant `{name}`")).unwrap_or_default();
        for platform in platforms {
            let announce = Once::new();
            for outline in Outline::of(manifest, self.catalog, platform)?.closures {
                let old = previous.closure(platform, &outline.id);
                let loosened = old.and_then(|old| loosening.loosen(&outline, old));
                let peers = all.iter().filter(|solved| solved.is_peer_of(&outline));
                let may_stay = loosened.is_none() && peers.clone().all(|peer| !peer.is_new);
                let (pinned, is_new) = match outline.fresh_among(previous).filter(|_| may_stay) {
                    Some(fresh) => (fresh.clone(), false),
                    None => {
                        announce.call_once(|| {
                            report::say(format_args!("Resolving{what} for {platform}"))
                        });
                        let models: Vec<_> = peers.map(|peer| &peer.pinned).collect();
                        (self.solve_like(&outline, loosened.as_ref().or(old), &models)?, true)
                    }
                };
                self.remember_sdists(&pinned);
                all.push(Solved { variant, outline, pinned, is_new });
            }
        }
        Ok(())
    }

    /// Prefers the pins of `models`, the first most of all, and then `own`.
    fn solve_like(
        &self,
        outline: &ClosureOutline,
        own: Option<&PinnedClosure>,
        models: &[&PinnedClosure],
    ) -> Result<PinnedClosure> {
        let Some(&first) = models.first() else {
            return self.solve(Goal { outline, previous: own, consumer: None });
        };
        let answers = |model: &&&PinnedClosure| {
            outline.fresh_among(&Pins::new(vec![(**model).clone()])).is_some()
        };
        if let Some(&same) = models.iter().find(answers) {
            return Ok(same.clone());
        }
        let solver =
            CondaSolver::new(self.fetcher(), Goal { outline, previous: None, consumer: None })?;
        let mut preferred = own.unwrap_or(first).clone();
        for &model in models.iter().rev() {
            adopt(
                &mut preferred,
                &retarget::loosen(&solver, model)?.unwrap_or_else(|| model.clone()),
            );
        }
        let goal = Goal { outline, previous: Some(&preferred), consumer: None };
        let free = self.solve(goal)?;

        // Another target needs other builds, which may still be of the same versions.
        let differs = |name: &str, version: &str| {
            free.conda.iter().any(|package| package.name == name && package.version != version)
        };
        let held: Vec<_> =
            first.conda.iter().filter(|package| differs(&package.name, &package.version)).collect();
        if held.is_empty() {
            return Ok(free);
        }
        let rules = CudaBuilds::shipped()?;
        let gpu_builds = |closure: &PinnedClosure| {
            closure
                .conda
                .iter()
                .filter(|package| rules.is_gpu_build(&package.build, &package.depends))
                .count()
        };
        let (same_versions, _) = report::withholding(|| self.try_solve(goal, &held));
        Ok(same_versions
            .ok()
            .filter(|closure| gpu_builds(closure) >= gpu_builds(&free))
            .unwrap_or(free))
    }

    /// A variant that needs other versions than the rest gives them to the rest, if they fit there.
    fn bring_together(&self, all: &mut [Solved]) -> Result<()> {
        for leader in 0..all.len() {
            let is_peer = |position: &usize| all[*position].is_peer_of(&all[leader].outline);
            let peers: Vec<_> = (0..all.len()).filter(is_peer).collect();
            let before = extra_versions(peers.iter().map(|&peer| &all[peer].pinned));
            if before == 0 || peers[0] == leader || peers.iter().all(|&peer| !all[peer].is_new) {
                continue;
            }
            let follow = |&peer: &usize| {
                let Solved { outline, pinned, variant, .. } = &all[peer];
                let solved = self.solve_like(outline, Some(pinned), &[&all[leader].pinned]);
                solved.with_context(|| in_variant(*variant))
            };
            let (followers, _) =
                report::withholding(|| peers.iter().map(follow).collect::<Result<Vec<_>>>());
            let followers = followers?;
            if extra_versions(followers.iter()) < before {
                for (peer, pinned) in peers.into_iter().zip(followers) {
                    all[peer].pinned = pinned;
                }
            }
        }
        Ok(())
    }
}

fn in_variant(variant: Option<&Name>) -> String {
    variant.map_or("cannot resolve the manifest".into(), |name| {
        format!("cannot resolve the variant `{name}`")
    })
}

/// Puts the pins of `model` in place of those of the same names.
fn adopt(closure: &mut PinnedClosure, model: &PinnedClosure) {
    let projects: BTreeSet<_> = model.pinned_projects().map(|(name, ..)| name).collect();
    closure.conda.retain(|own| model.conda.iter().all(|other| other.name != own.name));
    closure.sources.retain(|own| model.sources.iter().all(|other| other.name != own.name));
    closure.wheels.retain(|own| !projects.contains(&own.name));
    closure.sdists.retain(|own| !projects.contains(&own.name));
    closure.conda.extend_from_slice(&model.conda);
    closure.sources.extend_from_slice(&model.sources);
    closure.wheels.extend_from_slice(&model.wheels);
    closure.sdists.extend_from_slice(&model.sdists);
}

/// How many versions the closures have beyond one of each package.
fn extra_versions<'a>(closures: impl Iterator<Item = &'a PinnedClosure>) -> usize {
    let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
    for closure in closures {
        for package in closure.packages().iter() {
            versions.entry(package.id.to_string()).or_default().insert(package.version.to_owned());
        }
    }
    versions.values().map(|versions| versions.len() - 1).sum()
}
