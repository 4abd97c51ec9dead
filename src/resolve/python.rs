//! Adds PyPI projects to a closure of conda packages, so that each project has one owner.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow};
use rayon::prelude::*;
use url::Url;
use uv_normalize::PackageName;

use super::conda::{CondaSolver, parse_spec};
use super::pypi::{self, Index, Installed, Problem, Resolved, Target};
use crate::catalog::{self, ClosureOutline};
use crate::error::Hint;
use crate::fetch::{Fetcher, ProjectFile};
use crate::formats::lock::{Closure, CondaPackage, Wheel};
use crate::formats::spec::PackageSpec;
use crate::formats::wheel::WheelName;
use crate::report;

struct RemoteIndex<'a> {
    fetcher: &'a Fetcher,
    url: Url,
}

impl Index for RemoteIndex<'_> {
    fn files(&self, project: &PackageName) -> Result<Option<Vec<ProjectFile>>> {
        self.fetcher.project_files(&self.url, project)
    }

    fn metadata(&self, _: &PackageName, file: &ProjectFile) -> Result<Vec<u8>> {
        self.fetcher.wheel_metadata(file)
    }

    fn builds_sdists(&self) -> bool {
        false
    }
}

pub fn add_projects(
    fetcher: &Fetcher,
    outline: &ClosureOutline,
    previous: Option<&Closure>,
    closure: &mut Closure,
) -> Result<()> {
    closure
        .conda
        .par_iter_mut()
        .try_for_each(|package| learn_projects(fetcher, outline, package))?;
    let requirements = outline.request.pypi.iter().map(|text| pypi::parse_requirement(text));
    let old_wheels = previous.into_iter().flat_map(|previous| &previous.wheels);
    let problem = Problem {
        target: &target(closure)?,
        requirements: &requirements.collect::<Result<Vec<_>>>()?,
        constraints: &[],
        installed: &installed(&closure.conda),
        preferred: &old_wheels
            .filter_map(|it| Some((it.name.clone(), it.version.parse().ok()?)))
            .collect(),
        exclude_newer: None,
        from_source: &BTreeSet::new(),
    };
    let projects = pypi::resolve(&problem, &RemoteIndex { fetcher, url: fetcher.pypi_index()? })?;
    if projects.iter().any(|it| WheelName::parse(&it.file.name).is_ok_and(|name| name.is_binary()))
    {
        let preferred = previous.map_or(&[][..], |previous| &previous.conda);
        add_wheel_runtime(&CondaSolver::new(fetcher, outline, preferred)?, closure)?;
    }
    for project in projects {
        take_over(outline, &project, &mut closure.conda)?;
        let Resolved { name, version, file, depends } = project;
        let sha256 = file.sha256.map_or_else(|| fetcher.sha256_of(&file.url), Ok)?;
        closure.wheels.push(Wheel {
            name,
            version: version.to_string(),
            file: file.name,
            sha256,
            location: None,
            depends,
        });
    }
    Ok(())
}

fn target(closure: &Closure) -> Result<Target> {
    let named = |name: &str| closure.conda.iter().find(|package| package.name == name);
    let python = named("python").context("PyPI projects need the package `python`")?;
    // Builds end in the ABI's tag: `4_cp37m`, `h9a34b6e_0_cp313t`.
    let tags = named("python_abi")
        .into_iter()
        .chain([python])
        .filter_map(|it| it.build.rsplit('_').next());
    let is_abi = |tag: &&str| {
        tag.strip_prefix("cp").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    Ok(Target {
        platform: closure.platform,
        glibc: closure.request.glibc,
        python: python
            .version
            .parse()
            .with_context(|| format!("Python {} has an odd version", python.version))?,
        abi: tags.into_iter().find(is_abi).map(String::from),
    })
}

/// Looks into the package, since names differ (`pytorch` holds `torch`) and a table would go stale.
fn learn_projects(
    fetcher: &Fetcher,
    outline: &ClosureOutline,
    package: &mut CondaPackage,
) -> Result<()> {
    if package.dependency_names().any(|name| name == "python") {
        let url = fetcher.conda_url(outline.channel_of(package), &package.subdir, &package.file)?;
        let paths = fetcher.conda_paths(&url, package.sha256)?;
        package.provides =
            paths.iter().filter_map(|path| project_in(path, &package.version)).collect();
    }
    Ok(())
}

/// The project and version, if `path` is its metadata at the top of `site-packages`.
fn project_in(path: &str, package_version: &str) -> Option<(PackageName, String)> {
    let (before, rest) = path.split_once("site-packages/")?;
    let top =
        rest.split('/').next().filter(|_| before.is_empty() || before.starts_with("lib/python"))?;
    let stem =
        [".dist-info", ".egg-info", ".egg"].iter().find_map(|suffix| top.strip_suffix(suffix))?;
    let mut parts = stem.split('-');
    let name = parts.next()?.parse().ok()?;
    // Packages that were built without their git history call themselves 0.0.0.
    let version = parts.next().filter(|version| *version != "0.0.0").unwrap_or(package_version);
    Some((name, version.into()))
}

fn installed(packages: &[CondaPackage]) -> BTreeMap<PackageName, Installed> {
    let provided =
        packages.iter().flat_map(|it| it.provides.iter().map(move |project| (it, project)));
    provided
        .filter_map(|(package, (name, version))| {
            let version = version.parse().or_else(|_| package.version.parse()).ok()?;
            Some((name.clone(), Installed { version, conda_package: package.name.clone() }))
        })
        .collect()
}

/// Removes the conda package that has `project` in another version, where nothing forbids that.
fn take_over(
    outline: &ClosureOutline,
    project: &Resolved,
    conda: &mut Vec<CondaPackage>,
) -> Result<()> {
    let Resolved { name, version, .. } = project;
    let Some(index) = conda.iter().position(|package| package.provides.contains_key(name)) else {
        return Ok(());
    };
    let owner = conda.remove(index);
    let refusal = |why: String| {
        anyhow!(
            "{name} {version} from PyPI cannot replace {} {} from conda\n{why}",
            owner.name,
            owner.version
        )
    };
    if outline.names(&owner.name) {
        return Err(refusal("the manifest asks for both".into())
            .hint("keep it under [packages] or under [pypi]"));
    }
    let as_conda = version.to_string().parse()?;
    for dependent in conda.iter() {
        for (text, _) in dependent
            .depends
            .iter()
            .zip(dependent.dependency_names())
            .filter(|it| it.1 == owner.name)
        {
            if parse_spec(text)?.version.is_some_and(|allowed| !allowed.matches(&as_conda)) {
                let hint = format!("put `{} = \"{version}\"` under [packages] instead", owner.name);
                return Err(refusal(format!("{} needs {text}", dependent.name)).hint(hint));
            }
        }
    }
    report::say(format_args!(
        "{name} {version} from PyPI replaces {} {} from conda",
        owner.name, owner.version
    ));
    Ok(())
}

/// Adds what binary wheels take for granted, leaving the packages that are there as they are.
fn add_wheel_runtime(solver: &CondaSolver, closure: &mut Closure) -> Result<()> {
    'libraries: for (library, candidates) in catalog::wheel_runtime()? {
        let candidates =
            candidates.iter().map(|text| text.parse()).collect::<Result<Vec<PackageSpec>>>()?;
        if candidates.iter().any(|spec| closure.conda.iter().any(|it| it.name == *spec.name)) {
            continue;
        }
        for candidate in candidates {
            let exact =
                closure.conda.iter().map(|it| format!("{} =={} {}", it.name, it.version, it.build));
            let specs: Vec<_> = exact.chain([candidate.match_spec()]).collect();
            if let Ok(records) = solver.solve(&specs)? {
                let mut added = solver.pin(&records)?;
                added.retain(|new| !closure.conda.iter().any(|old| old.name == new.name));
                closure.conda.extend(added);
                closure.conda.sort_by(|a, b| a.name.cmp(&b.name));
                continue 'libraries;
            }
        }
        report::warn(format_args!(
            "the channels have no {library} for this closure; wheels will use the host's"
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::project_in;

    #[test]
    fn projects_are_known_by_their_metadata() {
        for (path, expected) in [
            ("lib/python3.7/site-packages/torch-1.11.0.dist-info/METADATA", Some("torch 1.11.0")),
            ("site-packages/Foo_Bar-2-py2.7.egg-info", Some("foo-bar 2")),
            ("site-packages/lost-0.0.0.dist-info/RECORD", Some("lost 9")),
            ("site-packages/a/_vendor/six-1.dist-info/METADATA", None),
            ("share/x/site-packages/six-1.dist-info/METADATA", None),
        ] {
            let found = project_in(path, "9").map(|(name, version)| format!("{name} {version}"));
            assert_eq!(found.as_deref(), expected, "{path}");
        }
    }
}
