//! Learns which PyPI projects conda's packages hold.

use std::collections::BTreeMap;

use anyhow::Result;
use uv_normalize::PackageName;

use super::goal::Goal;

use super::pypi::Installed;
use crate::fetch::Fetcher;
use crate::lock::{CondaPackage, channel_called};
use crate::os::parallel;

/// Looks into the packages, since names differ (`pytorch` holds `torch`) and a table would go stale.
pub fn learn_projects(
    fetcher: &Fetcher,
    Goal { outline, previous, .. }: Goal,
    packages: &mut [CondaPackage],
) -> Result<()> {
    let needs_python = |package: &&mut CondaPackage| {
        package.dependency_names().any(|name| name == "python" || name == "python_abi")
    };
    let packages: Vec<_> = packages.iter_mut().filter(needs_python).collect();
    let projects = parallel::map(&packages, |package| {
        let mut earlier = previous.iter().flat_map(|closure| &closure.conda);
        if let Some(same) =
            earlier.find(|old| old.sha256 == package.sha256 && !old.provides.is_empty())
        {
            return Ok(same.provides.clone());
        }
        let channel = channel_called(&outline.channels, &package.channel, &package.name)?;
        let url = fetcher.conda_url(channel, &package.subdir, &package.file)?;
        let paths = fetcher.conda_paths(&url, package.sha256)?;
        Ok(paths.iter().filter_map(|path| project_in(path, &package.version)).collect())
    })?;
    for (package, provides) in packages.into_iter().zip(projects) {
        package.provides = provides;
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

pub fn installed(packages: &[CondaPackage]) -> BTreeMap<PackageName, Installed> {
    let provided = packages
        .iter()
        .flat_map(|package| package.provides.iter().map(move |project| (package, project)));
    provided
        .filter_map(|(package, (name, version))| {
            let version = version.parse().or_else(|_| package.version.parse()).ok()?;
            Some((name.clone(), Installed { version, conda_package: package.name.clone() }))
        })
        .collect()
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
