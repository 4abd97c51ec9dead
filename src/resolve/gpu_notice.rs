//! Says so when a CPU build was chosen where a GPU build exists.

use anyhow::Result;
use rattler_conda_types::PackageRecord;

use super::conda::CondaSolver;
use super::cuda_builds::CudaBuilds;
use crate::catalog::ClosureOutline;
use crate::lock::{CondaPackage, PinnedClosure, PinnedWheel};
use crate::report;

const MAX_NAMED: usize = 4;

/// What `previous` had for the same target was announced when it was chosen.
pub(super) fn announce_cpu_builds(
    solver: &CondaSolver,
    closure: &PinnedClosure,
    previous: Option<&PinnedClosure>,
) -> Result<()> {
    let rules = CudaBuilds::shipped()?;
    let previous = previous.filter(|previous| previous.request.cuda == closure.request.cuda);
    let is_new = |file: &String| {
        previous.is_none_or(|previous| {
            let conda = previous.conda.iter().map(|package| &package.file);
            !conda.chain(previous.wheels.iter().map(|wheel| &wheel.file)).any(|old| old == file)
        })
    };
    let candidates = solver.candidates()?;
    let mut passed_over = Vec::new();
    for package in closure.conda.iter().filter(|package| is_new(&package.file)) {
        let builds = candidates.get(package.name.as_str()).map_or(&[][..], Vec::as_slice);
        passed_over.extend(gpu_build_beside(package, builds, solver.outline, &rules));
    }
    // What the user named comes first.
    passed_over.sort_by_key(|record| !solver.outline.names(record.name.as_normalized()));
    if let Some(first) = passed_over.first() {
        let names: Vec<_> = passed_over.iter().map(|record| record.name.as_normalized()).collect();
        let more = names.len().saturating_sub(MAX_NAMED);
        let mut named = names[..names.len() - more].join(", ");
        named.extend((more > 0).then(|| format!(" and {more} more")));
        let advice = advice(first, closure);
        report::warn(format_args!(
            "chose a CPU build of {named}, though a GPU build exists\nhint: {advice}"
        ));
    }

    let is_asked_for =
        |version: &str| closure.request.pypi.iter().any(|text| text.contains(version));
    for wheel in closure.wheels.iter().filter(|wheel| is_new(&wheel.file)) {
        let is_cpu = wheel.version.parse().is_ok_and(|version| rules.is_cpu_wheel(&version));
        if is_cpu && closure.request.cuda.is_some() && !is_asked_for(&wheel.version) {
            let PinnedWheel { name, version, .. } = wheel;
            report::warn(format_args!(
                "chose {name} {version}, a CPU build, though the target has CUDA\n\
                 hint: name the index of its GPU builds under [pypi]: {name} = {{ index = \"...\" }}"
            ));
        }
    }
    Ok(())
}

/// The newest GPU build of a package of which a CPU build was chosen.
fn gpu_build_beside<'a>(
    chosen: &CondaPackage,
    builds: &[&'a PackageRecord],
    outline: &ClosureOutline,
    rules: &CudaBuilds,
) -> Option<&'a PackageRecord> {
    let mut asked = outline.wanted.iter().filter(|wanted| *wanted.spec.name == chosen.name);
    // Whoever names a build has made the choice.
    if rules.is_gpu_build(&chosen.build, &chosen.depends)
        || asked.any(|wanted| wanted.spec.version.names_a_build())
    {
        return None;
    }
    // A package may have had GPU builds once and need none now, so another version must say `cpu`.
    let is_rival = |record: &&PackageRecord| {
        rules.is_gpu_build(record.build.as_ref(), &record.depends)
            && (chosen.build.contains("cpu") || record.version.to_string() == chosen.version)
    };
    builds
        .iter()
        .copied()
        .filter(is_rival)
        .max_by_key(|record| (&record.version, record.build_number))
}

fn advice(gpu_build: &PackageRecord, closure: &PinnedClosure) -> String {
    let Some(cuda) = closure.request.cuda else {
        return "for a GPU, add `cuda = \"12.4\"` under [target], with the version that `nvidia-smi` prints".into();
    };
    let build = gpu_build.build.to_string();
    let build = ["cuda", "gpu"]
        .iter()
        .find(|word| build.contains(*word))
        .map_or(build.clone(), |word| format!("*{word}*"));
    format!(
        "to insist on one for CUDA {cuda}, or to learn why none fits, put `{} = \"* {build}\"` under [packages]",
        gpu_build.name.as_normalized()
    )
}
