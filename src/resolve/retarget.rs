//! Lets go of the pins that were chosen for another target, where the new one could change them.

use std::collections::BTreeSet;

use anyhow::Result;
use rattler_conda_types::{GenericVirtualPackage, Matches, PackageName, PackageRecord};

use super::conda::{CondaSolver, virtual_packages};
use super::cuda_builds::CudaBuilds;
use crate::lock::PinnedClosure;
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
        (has_new_cuda && rules.is_gpu_build(&record.depends))
            || specs.any(|spec| spec.starts_with("__") && is_met(spec, &old) != is_met(spec, &new))
    };
    let is_pinned = |name: &str| previous.conda.iter().any(|package| package.name == name);
    let judged = builds
        .iter()
        .filter(|(name, records)| is_pinned(name) && records.iter().any(is_judged_anew));
    let mut affected: BTreeSet<&str> = judged.map(|(name, _)| *name).collect();
    if has_new_cuda || previous.rules.cpu != outline.rules.cpu {
        let followers = previous.conda.iter().filter(|package| {
            builds
                .get(package.name.as_str())
                .is_some_and(|builds| follows(builds, &package.version, &affected))
        });
        let followers: Vec<_> = followers.map(|package| package.name.as_str()).collect();
        affected.extend(followers);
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
        let for_cuda: BTreeSet<_> = for_cuda.map(|wheel| &wheel.name).collect();
        kept.wheels.retain(|wheel| {
            let mut needs = wheel.depends.iter().map(|need| &need.name);
            !for_cuda.contains(&wheel.name) && !needs.any(|name| for_cuda.contains(name))
        });
    }
    Ok(Some(kept))
}

fn is_met(spec: &str, target: &[GenericVirtualPackage]) -> bool {
    parse_match_spec(spec).is_ok_and(|spec| target.iter().any(|fact| spec.matches(fact)))
}

/// Whether the builds of this version differ in what they ask of the `affected` packages, as those
/// of a library do that has one for a framework's CPU build and one for its GPU build.
fn follows(builds: &[&PackageRecord], version: &str, affected: &BTreeSet<&str>) -> bool {
    let is_on_affected =
        |spec: &&String| affected.contains(&*PackageName::normalized_name_from_matchspec_str(spec));
    let same_version = builds.iter().filter(|record| record.version.to_string() == version);
    let asked = same_version.map(|record| record.depends.iter().filter(is_on_affected).collect());
    asked.collect::<BTreeSet<BTreeSet<_>>>().len() > 1
}
