//! Finds what could be installed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use rattler_conda_types::{MatchSpec, Matches, ParseStrictness};
use serde::Serialize;
use uv_normalize::PackageName;
use uv_pep440::Version;

use crate::catalog::{self, Catalog};
use crate::error::{Hint, suggest_several};
use crate::fetch::{Fetcher, ProjectFile};
use crate::manifest::ManifestFile;
use crate::names::platform::Platform;
use crate::plan::Listers;
use crate::python::{WheelName, sdist_version};
use crate::realise::offers::project_page;
use crate::recipes::source_recipe::SourceRecipe;
use crate::recipes::spec::PackageSpec;
use crate::report;

/// Each may cost a request, and `lib` is in thousands of names.
const MAX_PACKAGES: usize = 30;

pub struct Search<'a> {
    pub fetcher: &'a Fetcher,
    pub catalog: &'a Catalog,
    pub channels: &'a [String],
    pub platform: Platform,
}

#[derive(Default, Serialize)]
pub struct Found {
    /// As `install` takes it.
    pub spec: String,
    /// Newest first.
    pub versions: Vec<String>,
    pub description: Option<String>,
}

impl Search<'_> {
    /// `query` is a part of a name, a conda spec, or `pypi:` and a whole name.
    pub fn find(&self, query: &str) -> Result<Vec<Found>> {
        self.find_for(query, &ManifestFile::default())
    }

    /// The same, where PyPI projects come from the places that `manifest` gives them.
    pub(crate) fn find_for(&self, query: &str, manifest: &ManifestFile) -> Result<Vec<Found>> {
        let _spinner = report::spinner("Searching");
        if let Some(project) = query.strip_prefix("pypi:") {
            return Ok(vec![self.project(&project.parse()?, manifest)?]);
        }
        let spec: PackageSpec = query.parse()?;
        let names = self.fetcher.conda_names(self.channels, self.platform)?;
        let mut found = self.packages(&spec, &names)?;
        if spec.version.is_any() {
            self.add_from_catalog(&spec.name, &mut found)?;
        }
        if found.is_empty() {
            let error =
                anyhow!("nothing in {} or the catalog matches `{query}`", self.channel_names());
            let error = self.fetcher.with_refusals(error, self.channels, self.platform);
            return Err(error.hint(
                match suggest_several(&spec.name, names.iter().map(String::as_str)) {
                    _ if !spec.version.is_any() => format!("try `mlpkg search {}`", spec.name),
                    Some(suggestion) => suggestion,
                    None => format!("for a Python project, try `mlpkg search pypi:{}`", spec.name),
                },
            ));
        }
        let mut found: Vec<_> =
            found.into_iter().map(|(spec, found)| Found { spec, ..found }).collect();
        found.sort_by_key(|found| found.spec != *spec.name);
        Ok(found)
    }

    fn channel_names(&self) -> String {
        let names = self.channels.iter().map(|channel| crate::lock::channel_name(channel));
        names.collect::<Vec<_>>().join(", ")
    }

    fn packages(&self, spec: &PackageSpec, names: &[String]) -> Result<BTreeMap<String, Found>> {
        let word = &*spec.name;
        let fits = |name: &&String| *name == word || (spec.version.is_any() && name.contains(word));
        let mut names: Vec<_> = names.iter().filter(fits).collect();
        names.sort_by_key(|name| (!name.starts_with(word), name.len()));
        if names.len() > MAX_PACKAGES {
            report::say(format_args!("Showing the closest {MAX_PACKAGES} of {}", names.len()));
            names.truncate(MAX_PACKAGES);
        }
        let names = names.iter().map(|name| name.parse()).collect::<Result<Vec<_>, _>>()?;
        let wanted = MatchSpec::from_str(&spec.match_spec(), ParseStrictness::Lenient)?;
        let mut versions = BTreeMap::<_, BTreeSet<_>>::new();
        for record in self.fetcher.conda_builds(self.channels, self.platform, &names)? {
            if spec.version.is_any() || wanted.matches(&record) {
                let package = record.package_record;
                versions
                    .entry(package.name.as_normalized().into())
                    .or_default()
                    .insert(package.version);
            }
        }
        Ok(versions.into_iter().map(|(name, all)| (name, Found::with_versions(all))).collect())
    }

    fn add_from_catalog(&self, word: &str, found: &mut BTreeMap<String, Found>) -> Result<()> {
        let mut described = Vec::new();
        for (file, text) in self.catalog.texts() {
            if let Ok(SourceRecipe { name, version, description, .. }) = SourceRecipe::parse(text) {
                described.push((format!("source:{name}@{version}"), description));
            } else if let Some(name) = file.strip_suffix(".toml") {
                described.extend(
                    self.catalog.recipe(name)?.map(|recipe| (name.into(), recipe.description)),
                );
            }
        }
        for name in catalog::profile_names() {
            let manifest = ManifestFile::parse(catalog::profile(name)?.manifest)?;
            described
                .push((format!("profile:{name}"), manifest.tables.description.unwrap_or_default()));
        }
        for (spec, description) in described {
            let words = description.to_lowercase();
            if spec.contains(word) || words.split([' ', ',']).any(|other| other == word) {
                found.entry(spec).or_default().description = Some(description);
            }
        }
        Ok(())
    }

    fn project(&self, name: &PackageName, manifest: &ManifestFile) -> Result<Found> {
        let listers = Listers::of(name, manifest, self.catalog.folder());
        let files = project_page(self.fetcher, &listers, name)?.map(|(_, files)| files);
        let files = files.ok_or_else(|| anyhow!("the index has no project `{name}`"));
        let files = files.hint("an index cannot be searched, so give the whole name")?;
        let versions = released_versions(name, &files);
        Ok(Found { spec: format!("pypi:{name}"), ..Found::with_versions(versions) })
    }
}

/// The versions that have a file on a project's page which is not yanked.
pub(super) fn released_versions(name: &PackageName, files: &[ProjectFile]) -> BTreeSet<Version> {
    let version_of = |file: &ProjectFile| {
        let wheel = WheelName::parse(&file.name).ok();
        wheel.map(|wheel| wheel.version).or_else(|| sdist_version(name, &file.name))
    };
    files.iter().filter(|file| file.yanked.is_none()).filter_map(version_of).collect()
}

impl Found {
    fn with_versions(versions: BTreeSet<impl ToString>) -> Self {
        Self {
            versions: versions.iter().rev().map(ToString::to_string).collect(),
            ..Self::default()
        }
    }
}
