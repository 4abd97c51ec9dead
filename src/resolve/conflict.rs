//! Says in a few lines why conda packages cannot be solved, by solving fewer of them.

use std::collections::BTreeSet;

use anyhow::{Error, Result, anyhow};
use rattler_conda_types::{MatchSpec, Matches, RepoDataRecord};

use super::conda::{CondaSolver, Outcome};
use crate::catalog::{ClosureOutline, Role, Wanted};
use crate::error::{Hint, UnknownNames, suggest_several};
use crate::recipes::spec::{PackageSpec, parse_match_spec};

const MAX_SOLVER_LINES: usize = 12;
const MAX_CHOICES: usize = 8;

pub fn explain(solver: &CondaSolver, reasons: &str) -> Result<Error> {
    let ClosureOutline { channels, platform, .. } = solver.outline;
    Ok(solver.fetcher.with_refusals(find_cause(solver, reasons)?, channels, *platform))
}

fn find_cause(solver: &CondaSolver, reasons: &str) -> Result<Error> {
    // The search below costs a solve for each wish, and a wish that nothing matches needs none.
    for wanted in &solver.outline.wanted {
        let specs = wanted.packages.iter().map(|package| parse_match_spec(&package.match_spec()));
        if solver.first_unmatched(&specs.collect::<Result<Vec<_>>>()?)?.is_some() {
            return explain_alone(solver, wanted, reasons);
        }
    }
    // Drop each wish that the failure does not need. What is left conflicts as a whole.
    let mut culprits: Vec<_> = solver.outline.wanted.iter().collect();
    let mut reasons = reasons.to_string();
    for index in (0..culprits.len()).rev() {
        let dropped = culprits.remove(index);
        match solve(solver, &culprits)? {
            Ok(_) => culprits.insert(index, dropped),
            Err(fewer) => reasons = fewer,
        }
    }
    match culprits[..] {
        [] => Ok(anyhow!(abridge(&reasons))),
        [alone] => explain_alone(solver, alone, &reasons),
        _ => explain_together(solver, culprits, &reasons),
    }
}

fn solve(solver: &CondaSolver, wanted: &[&Wanted]) -> Result<Outcome> {
    let specs: Vec<_> =
        wanted.iter().flat_map(|wanted| &wanted.packages).map(PackageSpec::match_spec).collect();
    solver.solve(&specs)
}

fn explain_alone(solver: &CondaSolver, wanted: &Wanted, reasons: &str) -> Result<Error> {
    let request = &solver.outline.request;
    let platform = solver.outline.platform;
    for package in &wanted.packages {
        let bound = solver.outline.rules.channels.get(&package.name).cloned();
        let channels = bound.unwrap_or_else(|| request.channels.join(", "));
        let records = solver.builds(&package.name)?;
        if records.is_empty() {
            let names = solver.fetcher.conda_names(&solver.outline.channels, platform)?;
            let name = &package.name;
            let message = format!("there is no package `{name}` in {channels}");
            return Ok(anyhow!(UnknownNames { message, names: vec![name.to_string()] }).hint(
                match suggest_several(name, names.iter().map(String::as_str)) {
                    Some(suggestion) => suggestion,
                    None => format!(
                        "if it is a Python project, ask for `pypi:{name}`, or put it under [pypi]"
                    ),
                },
            ));
        }
        let spec = parse_match_spec(&package.match_spec())?;
        if !records.iter().any(|record| spec.matches(record)) {
            let hint = alternatives(package, &records)?;
            return Ok(anyhow!("nothing in {channels} matches `{package}`").hint(hint));
        }
    }
    let hint = if reasons.contains("__cuda") {
        "set `cuda` under [target] to the newest CUDA that your machines' driver supports".into()
    } else if reasons.contains("strict channel priority") {
        "an earlier channel hides a later one; to allow both, put `channel-priority = \"flexible\"` above the tables".into()
    } else if reasons.contains("__archspec") {
        "if all your machines have such a processor, name the oldest under [target]: `cpu = \"x86_64_v3\"`".into()
    } else if reasons.contains("cutoff date") {
        "set `exclude-newer` to a later date, or choose an older version".into()
    } else if reasons.contains("__glibc") {
        format!(
            "the target's glibc is {}; raise `glibc` under [target] if your machines have a newer one",
            request.glibc
        )
    } else {
        "choose another version, or add a channel that has what it needs".into()
    };
    Ok(anyhow!("`{}` cannot be installed, even alone\n{}", wanted.spec, abridge(reasons))
        .hint(hint))
}

/// Other builds of the version that was asked for, or else other versions.
fn alternatives(package: &PackageSpec, records: &[RepoDataRecord]) -> Result<String> {
    let any_build = MatchSpec { build: None, ..parse_match_spec(&package.match_spec())? };
    let near = records.iter().filter(|record| any_build.matches(*record));
    let builds: BTreeSet<_> = near.map(|record| record.package_record.build.to_string()).collect();
    let versions: BTreeSet<_> =
        records.iter().map(|record| &record.package_record.version).collect();
    let (lead, mut choices): (_, Vec<_>) = if builds.is_empty() {
        (
            "choose among the versions there",
            versions.iter().rev().map(ToString::to_string).collect(),
        )
    } else {
        ("leave out the build, or choose among those there", builds.into_iter().collect())
    };
    if choices.len() > MAX_CHOICES {
        choices.splice(MAX_CHOICES.., [format!("and more (see `mlpkg search {}`)", package.name)]);
    }
    Ok(format!("{lead}: {}", choices.join(", ")))
}

fn explain_together(
    solver: &CondaSolver,
    mut culprits: Vec<&Wanted>,
    reasons: &str,
) -> Result<Error> {
    // Python is what the main closure is for, so something else should leave it.
    culprits.sort_by_key(|wanted| &*wanted.spec.name == "python");
    let first = culprits[0];
    let others = &culprits[1..];
    let detail = match (solve(solver, &[first])?, solve(solver, others)?) {
        (Ok(ours), Ok(theirs)) => {
            clash(solver, &demands(&[first], &ours), &demands(others, &theirs))?
        }
        _ => None,
    };
    let others: Vec<_> = others.iter().map(|wanted| format!("`{}`", wanted.spec)).collect();
    let spec = &first.spec;
    let detail = detail.unwrap_or_else(|| abridge(reasons));
    let error = anyhow!("`{spec}` cannot share a closure with {}\n{detail}", others.join(" and "));
    let name = &spec.name;
    let is_library = solver.builds(name)?.iter().any(|record| {
        record.package_record.depends.iter().any(|need| need.split(' ').next() == Some("python"))
    });
    Ok(error.hint(if solver.outline.role == Role::Main && !is_library {
        let argument = crate::text::shell::quote(&format!("tool:{spec}"));
        format!("give {name} its own closure: `mlpkg install {argument}`")
    } else {
        "loosen one of those versions".into()
    }))
}

/// Every spec that a solution obeys, with a phrase for who wants it. The user's come first.
fn demands(wanted: &[&Wanted], solution: &[RepoDataRecord]) -> Vec<(String, String)> {
    let specs = wanted.iter().flat_map(|wanted| &wanted.packages);
    let mut demands: Vec<_> =
        specs.map(|spec| ("you asked for".into(), spec.match_spec())).collect();
    let is_wanted = |name: &str| {
        wanted.iter().flat_map(|wanted| &wanted.packages).any(|spec| &*spec.name == name)
    };
    let mut packages: Vec<_> = solution.iter().map(|record| &record.package_record).collect();
    packages.sort_by_key(|package| (!is_wanted(package.name.as_normalized()), &package.name));
    for package in packages {
        let who = format!("{} needs", package.name.as_normalized());
        demands.extend(
            package
                .depends
                .iter()
                .chain(&package.constrains)
                .map(|spec| (who.clone(), spec.clone())),
        );
    }
    demands
}

/// Two demands on one package, each of which some build meets, but no build both.
fn clash(
    solver: &CondaSolver,
    ours: &[(String, String)],
    theirs: &[(String, String)],
) -> Result<Option<String>> {
    let name = |spec: &'_ str| spec.split(' ').next().unwrap_or_default().to_string();
    for (we, our_text) in ours.iter().filter(|(_, spec)| !spec.starts_with("__")) {
        for (they, their_text) in theirs.iter().filter(|(_, spec)| name(spec) == name(our_text)) {
            let our_spec = parse_match_spec(our_text)?;
            let their_spec = parse_match_spec(their_text)?;
            let builds = solver.builds(&name(our_text))?;
            let met = |specs: &[&MatchSpec]| {
                builds.iter().any(|record| specs.iter().all(|spec| spec.matches(record)))
            };
            if met(&[&our_spec]) && met(&[&their_spec]) && !met(&[&our_spec, &their_spec]) {
                return Ok(Some(format!("{we} {our_text}, {they} {their_text}")));
            }
        }
    }
    Ok(None)
}

fn abridge(reasons: &str) -> String {
    let mut lines: Vec<_> = reasons.trim().lines().take(MAX_SOLVER_LINES + 1).collect();
    if let Some(last) = lines.get_mut(MAX_SOLVER_LINES) {
        *last = "...";
    }
    lines.join("\n")
}
