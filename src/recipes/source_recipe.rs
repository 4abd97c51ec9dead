//! A source recipe says how to build one version of one package. `docs/builds.md` describes it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use super::packages::{Package, entries};
use super::recipe::Recipe;
use crate::names::digest::Sha256;
use crate::names::name::{Commit, Name, VariableName};
use crate::names::relpath::RelPath;
use crate::recipes::spec::PackageSpec;
use crate::recipes::variables::Variables;
use crate::text::mistake;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SourceRecipe {
    pub name: Name,
    pub version: rattler_conda_types::VersionWithSource,
    #[serde(default)]
    pub description: String,
    /// What conda packages that depend on this one see as its build string.
    pub build_string: Option<String>,
    /// Patterns for libraries that the host may lack.
    #[serde(default)]
    pub optional_libraries: Vec<String>,
    /// Patterns for files that may name a build tool's path, because they never run it.
    #[serde(default)]
    pub ignore_references: Vec<String>,
    #[serde(default, rename = "source")]
    pub sources: Vec<Source>,
    /// Needed at run time, and so also while building.
    #[serde(default, deserialize_with = "entries")]
    pub packages: BTreeMap<Name, Package>,
    pub build: Build,
    /// For the profiles that have this package.
    #[serde(default)]
    pub env: Variables,
    /// Shell commands by name, which must pass before the result is accepted.
    #[serde(default)]
    pub checks: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "SourceFields")]
pub struct Source {
    pub origin: Origin,
    /// Where it goes in the build's folder; absent for the top.
    pub path: Option<RelPath>,
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// `manual` tells the user how to get a file that has no address.
    File {
        urls: Vec<Url>,
        manual: Option<String>,
        sha256: Sha256,
        unpack: bool,
    },
    Git {
        url: String,
        commit: Commit,
    },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceFields {
    url: Option<Url>,
    #[serde(default)]
    mirrors: Vec<Url>,
    manual: Option<String>,
    sha256: Option<Sha256>,
    unpack: Option<bool>,
    git: Option<String>,
    commit: Option<Commit>,
    path: Option<RelPath>,
}

/// How to build: a recipe's `[build]`, or the `build` of a PyPI project in a manifest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Build {
    pub compiler: Option<PackageSpec>,
    /// Each gets a closure of its own.
    pub tools: Vec<PackageSpec>,
    /// Share one prefix with the run-time packages, but only while building.
    pub packages: Vec<PackageSpec>,
    /// PEP 508 requirements for that same prefix.
    pub pypi: Vec<String>,
    /// For a PyPI project: in place of the `requires` of its `[build-system]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requires: Option<Vec<String>>,
    pub env: BTreeMap<VariableName, String>,
    /// Files beside the recipe or the manifest, applied with `patch -p1`.
    pub patches: Vec<RelPath>,
    pub gigabytes_per_job: Option<f32>,
    /// Shell commands that run first.
    pub before: String,
    pub system: Option<System>,
    /// For `configure` or `cmake`.
    pub args: Vec<String>,
    /// Shell commands that install into `$PREFIX`. They run after `system`, if there is one.
    pub script: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Autotools,
    Cmake,
}

impl SourceRecipe {
    pub fn parse(text: &str) -> Result<Self> {
        let recipe: Self = mistake::parse_toml(text)?;
        recipe.env.refuse_appending()?;
        let Build { system, script, args, .. } = &recipe.build;
        ensure!(system.is_some() || !script.is_empty(), "[build] needs a `system` or a `script`");
        ensure!(
            system.is_some() || args.is_empty(),
            "`args` is for a `system`; put them in the `script`"
        );
        Ok(recipe)
    }

    /// Whether `text` is a recipe of this kind, rather than one that presents conda packages.
    pub fn describes_a_build(text: &str) -> bool {
        let starts_table = |line: &str| line.trim_start().starts_with("[build");
        toml::from_str::<toml::Table>(text)
            .map_or_else(|_| text.lines().any(starts_table), |table| table.contains_key("build"))
    }

    pub fn label(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }

    /// How the result is presented, given the recipe that presents conda's package of its name.
    pub(crate) fn presented(&self, of_conda: Option<Recipe>) -> Recipe {
        let mut recipe = of_conda.filter(Recipe::only_describes).unwrap_or_default();
        recipe.env.extend(&self.env, str::to_string);
        recipe.optional_libraries.extend(self.optional_libraries.iter().cloned());
        recipe
    }

    /// The hashes of the files that it downloads.
    pub fn hashes(&self) -> Vec<Sha256> {
        let hash = |source: &Source| match source.origin {
            Origin::File { sha256, .. } => Some(sha256),
            Origin::Git { .. } => None,
        };
        self.sources.iter().filter_map(hash).collect()
    }
}

impl TryFrom<SourceFields> for Source {
    type Error = &'static str;

    fn try_from(fields: SourceFields) -> Result<Self, Self::Error> {
        let SourceFields { url, mirrors, manual, sha256, unpack, git, commit, path } = fields;
        if unpack == Some(false) && path.is_none() {
            return Err("a file that is not unpacked needs a `path`");
        }
        let repository = git.as_deref().and_then(|text| Url::parse(text).ok());
        if url.iter().chain(&mirrors).chain(&repository).any(crate::secret::has_login) {
            return Err("the address of a source holds a login; put that in ~/.netrc instead");
        }
        let origin = match (url.is_some() || manual.is_some(), sha256, git, commit) {
            (true, Some(sha256), None, None) => {
                let urls = url.into_iter().chain(mirrors).collect();
                Origin::File { urls, manual, sha256, unpack: unpack.unwrap_or(true) }
            }
            (false, None, Some(url), Some(commit)) => Origin::Git { url, commit },
            _ => {
                return Err("a source has `url` or `manual` with `sha256`, or `git` with `commit`");
            }
        };
        Ok(Self { origin, path })
    }
}
