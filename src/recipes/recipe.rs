//! A recipe presents conda packages under a name that people know, with the commands and variables
//! that they expect. All that is special about one package is said here, never in the code.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use rattler_conda_types::VersionSpec;
use serde::{Deserialize, Serialize};

use crate::names::closure_id::ClosureId;
use crate::names::name::{Name, VariableName};
use crate::names::platform::{MajorMinor, Platform};
use crate::names::relpath::RelPath;
use crate::recipes::export_rules::ExportRules;
use crate::recipes::spec::PackageSpec;
use crate::recipes::variables::Variables;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    pub description: String,
    /// Empty means the conda package of the recipe's own name.
    pub packages: Vec<String>,
    #[serde(rename = "variant")]
    pub variants: Vec<Variant>,
    /// Closures of their own, for what cannot be solved beside `packages`.
    pub companions: BTreeMap<Name, Vec<String>>,
    /// A command that starts with one of these is offered under all of them.
    pub command_prefixes: Vec<String>,
    #[serde(rename = "wrap")]
    pub wraps: Vec<Wrap>,
    /// Text files, kept in `{files}`. Those in `bin/` are commands, unless the main closure has its own.
    pub files: BTreeMap<RelPath, String>,
    pub env: Variables,
    /// Patterns for libraries that the host may lack.
    pub optional_libraries: Vec<String>,
    pub export: ExportRules,
    /// Whether a profile with this recipe should have the driver stub.
    pub uses_driver: bool,
    /// Whether the libraries of the conda package or wheel of this name ask for an executable stack
    /// that they do not need.
    pub clear_executable_stack: bool,
    /// Whether its version is CUDA's. It then stands in for an unstated `target.cuda`, and follows a stated one.
    pub is_cuda: bool,
}

/// Other packages, for some of the versions that may be asked for.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub versions: VersionSpec,
    pub packages: Vec<String>,
}

/// Arguments and variables that some commands always get.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Wrap {
    pub commands: Vec<String>,
    pub args: Vec<String>,
    pub env: BTreeMap<VariableName, String>,
}

/// Values for the `{words}` in a recipe or a manifest. Other braces are left alone.
#[derive(Clone, Debug)]
pub struct Words(BTreeMap<String, String>);

impl Recipe {
    pub fn parse(text: &str) -> Result<Self> {
        let recipe: Self = crate::text::mistake::parse_toml(text)?;
        recipe.env.refuse_appending()?;
        Ok(recipe)
    }

    /// The conda packages that stand for `asked`, where the target's driver supports `cuda`.
    pub fn packages_for(
        &self,
        asked: &PackageSpec,
        platform: Platform,
        cuda: Option<MajorMinor>,
    ) -> Result<Vec<PackageSpec>> {
        // A range that is open at the top means the newest that can run.
        let newest =
            cuda.filter(|_| self.is_cuda).unwrap_or(MajorMinor(9999, 0)).to_string().parse().ok();
        let newest = newest.filter(|version| asked.version.allows(version));
        let variant = newest.or_else(|| asked.version.first_version()).and_then(|version| {
            self.variants.iter().find(|variant| variant.versions.matches(&version))
        });
        match variant.map_or(&self.packages, |variant| &variant.packages).as_slice() {
            [] => Ok(vec![asked.clone()]),
            packages => Words::new(platform).with("version", &asked.version).specs(packages),
        }
    }

    /// The closure of each companion of this recipe, which is called `name`. `all` are the recipes
    /// that were asked for in `owner`.
    ///
    /// Recipes that give one name to the same packages share that companion. Where they give it to
    /// other packages, the later recipe's name tells the two apart.
    pub(crate) fn companion_ids<'a>(
        &self,
        name: &str,
        owner: &ClosureId,
        all: impl Iterator<Item = &'a Self> + Clone,
    ) -> BTreeMap<Name, ClosureId> {
        let identify = |(companion, packages): (&Name, _)| {
            let first = all.clone().find_map(|recipe| recipe.companions.get(companion));
            let id = if first.is_none_or(|first| first == packages) {
                owner.companion(companion)
            } else {
                owner.companion(&format!("{companion}@{name}"))
            };
            (companion.clone(), id)
        };
        self.companions.iter().map(identify).collect()
    }

    /// The part that a build would notice, if there is any.
    pub fn presentation(&self) -> Option<impl Serialize> {
        let Self { command_prefixes, wraps, files, env, .. } = self;
        let is_empty =
            command_prefixes.is_empty() && wraps.is_empty() && files.is_empty() && env.is_empty();
        (!is_empty).then_some((command_prefixes, wraps, files, env))
    }

    /// Whether it only adds facts about one conda package, and so applies wherever that one is.
    pub fn only_describes(&self) -> bool {
        self.packages.is_empty() && self.variants.is_empty() && self.companions.is_empty()
    }
}

/// The recipes that come with `packages`, each once and with its name. A recipe that was asked for
/// does not come again.
pub(crate) fn describing<'a>(
    packages: impl Iterator<Item = &'a str>,
    asked_for: impl Fn(&str) -> bool,
    recipe_of: impl Fn(&str) -> Result<Option<Recipe>>,
) -> Result<Vec<(&'a str, Recipe)>> {
    let mut seen = BTreeSet::new();
    let mut recipes = Vec::new();
    for name in packages.filter(|name| !asked_for(name) && seen.insert(*name)) {
        recipes
            .extend(recipe_of(name)?.filter(Recipe::only_describes).map(|recipe| (name, recipe)));
    }
    Ok(recipes)
}

impl Words {
    pub fn new(platform: Platform) -> Self {
        Self(BTreeMap::new()).with("platform", platform).with("arch", platform.arch())
    }

    /// Adds `{prefix}` and `{main}`, given where each closure is.
    pub(crate) fn of_closure(
        platform: Platform,
        closure: &ClosureId,
        prefix_of: impl Fn(&ClosureId) -> String,
    ) -> Self {
        Self::new(platform)
            .with("prefix", prefix_of(closure))
            .with("main", prefix_of(&ClosureId::Main))
    }

    pub fn with(mut self, word: &str, value: impl ToString) -> Self {
        self.0.insert(word.into(), value.to_string());
        self
    }

    /// In one pass, so that braces in a value stay as they are.
    pub fn expand(&self, template: &str) -> String {
        let mut pieces = template.split('{');
        let mut text = String::from(pieces.next().unwrap_or_default());
        for piece in pieces {
            match piece.split_once('}').and_then(|(word, rest)| Some((self.0.get(word)?, rest))) {
                Some((value, rest)) => text.extend([value, rest]),
                None => text.extend(["{", piece]),
            }
        }
        text
    }

    pub fn specs(&self, templates: &[String]) -> Result<Vec<PackageSpec>> {
        let spec =
            |text: &String| self.expand(text).parse().with_context(|| format!("in `{text}`"));
        templates.iter().map(spec).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_words_expand() {
        let words = Words::new(Platform::Linux64).with("prefix", "/{arch}");
        assert_eq!(
            words.expand("{prefix}/{arch} ${HOME} {{arch}}"),
            "/{arch}/x86_64 ${HOME} {x86_64}"
        );
    }
}
