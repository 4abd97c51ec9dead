//! Finds the pins that have a newer version where they came from. It solves nothing.

use anyhow::Result;
use rattler_conda_types::Version as CondaVersion;
use serde::Serialize;
use uv_normalize::PackageName;
use uv_pep440::Version;

use super::search::released_versions;
use crate::catalog::Catalog;
use crate::fetch::Fetcher;
use crate::lock::{PackageId, PinnedClosure, channel_called, channels_of};
use crate::manifest::ManifestFile;
use crate::names::closure_id::MAIN;
use crate::os::parallel;
use crate::plan::Listers;
use crate::realise::offers::project_page;
use crate::recipes::source_recipe::SourceRecipe;
use crate::report;

#[derive(Serialize)]
pub(crate) struct Outdated {
    pub closure: String,
    pub name: String,
    pub version: String,
    pub newest: String,
    pub origin: String,
}

/// The places that a manifest takes its packages from.
pub(crate) struct Upstream<'a> {
    pub fetcher: &'a Fetcher,
    pub catalog: &'a Catalog,
    pub manifest: &'a ManifestFile,
}

/// A package, and the newest version of it, which is not the one that is pinned.
type Newer<'c> = (PackageId<'c>, String);

impl Upstream<'_> {
    /// They come sorted by name.
    pub fn outdated(&self, closure: &PinnedClosure) -> Result<Vec<Outdated>> {
        let _spinner = report::spinner("Looking for newer versions");
        let mut newer = self.newer_in_channels(closure)?;
        newer.extend(self.newer_on_indexes(closure)?);
        newer.extend(self.newer_recipes(closure));
        newer.sort();
        let packages = closure.packages();
        let row = |(id, newest): Newer| {
            let pinned = packages.get(id)?;
            Some(Outdated {
                closure: closure.name.clone(),
                name: id.name.into(),
                version: pinned.version.into(),
                newest,
                origin: pinned.origin.into(),
            })
        };
        Ok(newer.into_iter().filter_map(row).collect())
    }

    fn newer_in_channels<'c>(&self, closure: &'c PinnedClosure) -> Result<Vec<Newer<'c>>> {
        let mut newer = Vec::new();
        let named = channels_of(self.manifest);
        for channel in &closure.request.channels {
            let pinned = closure.conda.iter().filter(|package| package.channel == *channel);
            let names = pinned.clone().map(|package| package.name.parse());
            let names = names.collect::<Result<Vec<_>, _>>()?;
            let Some(first) = pinned.clone().next() else { continue };
            let address = channel_called(&named, channel, &first.name)?;
            let records = self.fetcher.conda_builds(&[address.into()], closure.platform, &names)?;
            for package in pinned {
                let records = records.iter().map(|record| &record.package_record);
                let builds = records.filter(|build| build.name.as_normalized() == package.name);
                let own: CondaVersion = package.version.parse()?;
                match builds.map(|build| &build.version).max() {
                    Some(newest) if *newest.version() > own => {
                        newer.push((PackageId::conda(&package.name), newest.to_string()));
                    }
                    Some(_) => {}
                    None => {
                        report::warn(format_args!("{channel} no longer has `{}`", package.name))
                    }
                }
            }
        }
        Ok(newer)
    }

    /// A project from a path or an address has no index to ask.
    fn newer_on_indexes<'c>(&self, closure: &'c PinnedClosure) -> Result<Vec<Newer<'c>>> {
        let for_tools = (closure.name != MAIN).then(|| self.manifest.for_tools());
        let manifest = for_tools.as_ref().unwrap_or(self.manifest);
        let wheels = closure.wheels.iter().filter(|wheel| wheel.location.is_none());
        let sdists = closure.sdists.iter().filter(|sdist| sdist.location.is_none());
        let pinned: Vec<_> = (wheels.map(|wheel| (&wheel.name, &wheel.version)))
            .chain(sdists.map(|sdist| (&sdist.name, &sdist.version)))
            .collect();
        let look_up = |&(name, version): &(&'c PackageName, &String)| {
            let listers = Listers::of(name, manifest, self.catalog.folder());
            let Some((_, files)) = project_page(self.fetcher, &listers, name)? else {
                report::warn(format_args!("the index no longer has `{name}`"));
                return Ok(None);
            };
            let own: Version = version.parse()?;
            let versions = released_versions(name, &files).into_iter();
            let newest =
                versions.rev().find(|other| own.any_prerelease() || !other.any_prerelease());
            let newest = newest.filter(|newest| *newest > own);
            Ok(newest.map(|newest| (PackageId::pypi(name.as_str()), newest.to_string())))
        };
        let found = parallel::map_on(parallel::SMALL_REQUESTS, &pinned, look_up)?;
        Ok(found.into_iter().flatten().collect())
    }

    fn newer_recipes<'c>(&self, closure: &'c PinnedClosure) -> Vec<Newer<'c>> {
        let texts = self.catalog.texts().into_values();
        let recipes: Vec<_> = texts.filter_map(|text| SourceRecipe::parse(text).ok()).collect();
        let newer = closure.sources.iter().filter_map(|source| {
            let of_source = recipes.iter().filter(|recipe| *recipe.name == *source.name);
            let newest = of_source.map(|recipe| &recipe.version).max()?;
            let own: CondaVersion = source.version.parse().ok()?;
            (*newest.version() > own).then(|| (PackageId::conda(&source.name), newest.to_string()))
        });
        newer.collect()
    }
}
