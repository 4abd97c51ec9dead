//! Lets go of the pins that were chosen for another target, where the new one could change them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rattler_conda_types::{GenericVirtualPackage, Matches, PackageName, PackageRecord};

use super::conda::{CondaSolver, virtual_packages};
use super::cuda_builds::CudaBuilds;
use crate::lock::{CondaPackage, PinnedClosure, PinnedWheel};
use crate::recipes::spec::parse_match_spec;

/// The pins of `previous` that stay preferred, or `None` if its target is still the same.
pub(super) fn loosen(
    solver: &CondaSolver,
    previous: &PinnedClosure,
) -> Result<Option<PinnedClosure>> {
    let outline = solver.outline;
    let old = virtual_packages(outline.platform, &previous.request, &previous.rules)?;
    let new = virtual_packages(outline.platform, &outline.request, &outline.rules)?;
    if old == new {
        return Ok(None);
    }
    let rules = CudaBuilds::shipped()?;
    let has_new_cuda = previous.request.cuda != outline.request.cuda;
    let builds = solver.candidates()?;
    let is_judged_anew = |record: &&PackageRecord| {
        let mut specs = record.depends.iter().chain(&record.constrains);
        (has_new_cuda && rules.is_gpu_build(record.build.as_ref(), &record.depends))
            || specs.any(|spec| spec.starts_with("__") && is_met(spec, &old) != is_met(spec, &new))
    };
    let is_pinned = |name: &str| previous.conda.iter().any(|package| package.name == name);
    let judged = builds
        .iter()
        .filter(|(name, records)| is_pinned(name) && records.iter().any(is_judged_anew));
    let mut affected: BTreeSet<&str> = judged.map(|(name, _)| *name).collect();
    if has_new_cuda || previous.rules.cpu != outline.rules.cpu {
        let builds_of = |package: &CondaPackage| {
            let all = builds.get(package.name.as_str()).into_iter().flatten().copied();
            all.filter(|record| record.version.to_string() == package.version).collect::<Vec<_>>()
        };
        let pinned: Vec<_> = previous
            .conda
            .iter()
            .map(|package| (package.name.as_str(), builds_of(package)))
            .collect();
        grow(&mut affected, |affected| {
            let own = pinned.iter().filter(|(name, _)| affected.contains(name));
            let switches = own.flat_map(|(_, builds)| switches_of(builds));
            let followers = pinned.iter().filter(|(_, builds)| follows(builds, affected));
            followers.map(|(name, _)| *name).chain(switches).collect()
        });
    }

    let mut kept = previous.clone();
    kept.conda.retain(|package| !affected.contains(package.name.as_str()));
    if has_new_cuda {
        let is_for_cuda = |name, version: &str| {
            version.parse().is_ok_and(|version| {
                rules.major_of_wheel(name, &version).is_some() || rules.is_cpu_wheel(&version)
            })
        };
        let for_cuda =
            previous.wheels.iter().filter(|wheel| is_for_cuda(&wheel.name, &wheel.version));
        let mut for_cuda: BTreeSet<_> = for_cuda.map(|wheel| &wheel.name).collect();
        // A dependent that stayed might pin what it needs to the old CUDA.
        grow(&mut for_cuda, |for_cuda| {
            let is_dependent = |wheel: &&PinnedWheel| {
                wheel.depends.iter().any(|need| for_cuda.contains(&need.name))
            };
            previous.wheels.iter().filter(is_dependent).map(|wheel| &wheel.name).collect()
        });
        kept.wheels.retain(|wheel| !for_cuda.contains(&wheel.name));
    }
    Ok(Some(kept))
}

fn is_met(spec: &str, target: &[GenericVirtualPackage]) -> bool {
    parse_match_spec(spec).is_ok_and(|spec| target.iter().any(|fact| spec.matches(fact)))
}

/// Adds what `more` gives to `set`, until that is nothing new.
fn grow<T: Ord>(set: &mut BTreeSet<T>, more: impl Fn(&BTreeSet<T>) -> Vec<T>) {
    let mut size = 0;
    while size < set.len() {
        size = set.len();
        let found = more(set);
        set.extend(found);
    }
}

/// Whether the builds of one version differ in what they ask of the `affected` packages, as those
/// of a library do that has one for a framework's CPU build and one for its GPU build.
fn follows(builds: &[&PackageRecord], affected: &BTreeSet<&str>) -> bool {
    let is_on_affected =
        |spec: &&String| affected.contains(&*PackageName::normalized_name_from_matchspec_str(spec));
    let asked = builds.iter().map(|record| record.depends.iter().filter(is_on_affected).collect());
    asked.collect::<BTreeSet<BTreeSet<_>>>().len() > 1
}

/// The packages of which `builds` ask for different builds of one version, such as `cpu` and `cuda`.
fn switches_of<'a>(builds: &[&'a PackageRecord]) -> Vec<&'a str> {
    let mut asked = BTreeMap::<_, BTreeSet<_>>::new();
    for spec in builds.iter().flat_map(|record| &record.depends) {
        if let [name, version, build] = spec.split_whitespace().collect::<Vec<_>>()[..] {
            asked.entry((name, version)).or_default().insert(build);
        }
    }
    asked.into_iter().filter(|(_, builds)| builds.len() > 1).map(|((name, _), _)| name).collect()
}
