//! Finds a recipe or a patch: the user's own, else the one that the lock keeps, else the shipped one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::editable::Editable;
use super::kept::Kept;
use super::shipped::{shipped, shipped_in};
use crate::error::{Hint, closest};
use crate::lock::{Patch, Pin, Recorded};
use crate::names::relpath::RelPath;
use crate::recipes::recipe::Recipe;
use crate::recipes::source_recipe::SourceRecipe;
use crate::recipes::spec::PackageSpec;

/// The shipped recipes, and a snapshot of the user's files that a generation can keep.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    /// The folder that the manifest's paths are relative to.
    pub(super) project: PathBuf,
    /// The texts of the user's recipes by file name. They hide shipped ones.
    pub(super) own: BTreeMap<String, String>,
    pub(super) patches: BTreeMap<RelPath, Patch>,
    /// The contents of local PyPI projects, by their paths in the manifest.
    pub(super) local: BTreeMap<String, Pin>,
    /// The same for editable projects.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) editables: BTreeMap<String, Editable>,
    #[serde(skip)]
    pub(super) kept: Arc<Kept>,
}

/// Two catalogs are equal if they have the same files of the user's.
impl PartialEq for Catalog {
    fn eq(&self, other: &Self) -> bool {
        let Self { project, own, patches, local, editables, kept: _ } = self;
        (project, own, patches) == (&other.project, &other.own, &other.patches)
            && (local, editables) == (&other.local, &other.editables)
    }
}

/// Where a recipe was found.
#[derive(Clone, Copy)]
enum RecipePlace<'a> {
    Shipped(&'a str),
    Kept(&'a Recorded),
    Own(&'a str),
}

impl Catalog {
    /// The same catalog, in which what an earlier lock has hides what is shipped.
    pub(crate) fn keeping(&self, kept: Kept) -> Self {
        Self { kept: kept.into(), ..self.clone() }
    }

    pub(crate) fn kept(&self) -> &Kept {
        &self.kept
    }

    /// The recipe that presents conda packages as `name`.
    pub fn recipe(&self, name: &str) -> Result<Option<Recipe>> {
        let recipe = self.find_recipe(name).map(|found| match found {
            RecipePlace::Shipped(text) | RecipePlace::Own(text) => Recipe::parse(text),
            RecipePlace::Kept(entry) => entry.read(),
        });
        recipe.transpose().with_context(|| format!("cannot read the recipe pkgs/{name}.toml"))
    }

    /// The newest source recipe that fits `spec`. The user's own come before shipped ones.
    pub fn source_recipe(&self, spec: &PackageSpec) -> Result<SourceRecipe> {
        let all = self.source_recipes(&spec.name)?;
        let fits = |recipe: &SourceRecipe| {
            recipe.name == spec.name && spec.version.allows(&recipe.version)
        };
        let fitting = all.iter().filter(|(_, recipe)| fits(recipe));
        if let Some((_, recipe)) =
            fitting.max_by_key(|(found, recipe)| (found.rank(), &recipe.version))
        {
            return Ok(recipe.clone());
        }
        let recipes = || all.iter().map(|(_, recipe)| recipe);
        let near = closest(&spec.name, recipes().map(|recipe| &*recipe.name)).unwrap_or(&spec.name);
        let others = recipes().filter(|recipe| &*recipe.name == near);
        let mut others: Vec<_> =
            others.map(|other| format!("`source:{near}@{}`", other.version)).collect();
        others.sort();
        others.dedup();
        Err(anyhow!("no recipe builds `{spec}`").hint(match others.as_slice() {
            [] => "write one in pkgs/ beside the manifest".into(),
            _ => format!("there is {}", others.join(" and ")),
        }))
    }

    pub fn patch(&self, path: &RelPath) -> Result<Patch> {
        if let Some(own) = self.patches.get(path) {
            return Ok(own.clone());
        }
        if let Some(kept) = self.kept.book.patches.get(path) {
            return kept.patch();
        }
        let text =
            ["recipes", "profiles"].iter().find_map(|folder| shipped(&format!("{folder}/{path}")));
        Ok(Patch::Text(text.with_context(|| format!("the patch {path} is missing"))?.into()))
    }

    pub fn own_recipes(&self) -> &BTreeMap<String, String> {
        &self.own
    }

    /// The file name and text of every recipe.
    pub fn texts(&self) -> BTreeMap<&str, &str> {
        shipped_in("recipes").chain(self.own_texts()).collect()
    }

    /// [`Self::recipe`], as a lock holds it.
    pub(super) fn recipe_entry(&self, name: &str) -> Result<Option<Recorded>> {
        // Reading it first shows a mistake with its line.
        self.recipe(name)?;
        self.find_recipe(name).map(RecipePlace::recorded).transpose()
    }

    /// A result of [`Self::source_recipe`], as a lock holds it.
    pub(super) fn source_recipe_entry(&self, recipe: &SourceRecipe) -> Result<Recorded> {
        let all = self.source_recipes(&recipe.name)?;
        let same = all.iter().filter(|(_, other)| other.label() == recipe.label());
        let found = same.map(|(found, _)| found).max_by_key(|found| found.rank());
        found.with_context(|| format!("no recipe builds {}", recipe.label()))?.recorded()
    }

    pub(super) fn patch_entry(&self, path: &RelPath) -> Result<Recorded> {
        Recorded::of_patch(self.patch(path)?, self.patches.contains_key(path))
    }

    fn find_recipe(&self, name: &str) -> Option<RecipePlace<'_>> {
        let file = format!("{name}.toml");
        let own = self.own.get(&file).filter(|text| !SourceRecipe::describes_a_build(text));
        match (own, self.kept.book.recipes.get(name)) {
            (Some(text), _) => Some(RecipePlace::Own(text)),
            (None, Some(entry)) => Some(RecipePlace::Kept(entry)),
            (None, None) if self.kept.settled.contains(name) => None,
            (None, None) => shipped(&format!("recipes/{file}")).map(RecipePlace::Shipped),
        }
    }

    /// Every source recipe. A broken one is an error only if it seems to be called `name`.
    fn source_recipes(&self, name: &str) -> Result<Vec<(RecipePlace<'_>, SourceRecipe)>> {
        let shipped =
            shipped_in("recipes").map(|(file, text)| (file, text, RecipePlace::Shipped(text)));
        let own = self.own_texts().map(|(file, text)| (file, text, RecipePlace::Own(text)));
        let mut all = Vec::new();
        for (file, text, found) in shipped.chain(own) {
            if !file.ends_with(".toml") || !SourceRecipe::describes_a_build(text) {
                continue;
            }
            let is_meant =
                || file.starts_with(name) || text.contains(&format!("name = \"{name}\""));
            match SourceRecipe::parse(text) {
                Ok(recipe) => all.push((found, recipe)),
                Err(error) if is_meant() => {
                    return Err(error.context(format!("cannot read the recipe pkgs/{file}")));
                }
                Err(_) => {}
            }
        }
        for (label, entry) in &self.kept.book.source_recipes {
            all.push((RecipePlace::Kept(entry), self.kept.book.source_recipe(label)?));
        }
        Ok(all)
    }

    fn own_texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.own.iter().map(|(file, text)| (file.as_str(), text.as_str()))
    }
}

impl RecipePlace<'_> {
    /// The higher one hides the lower.
    fn rank(self) -> u8 {
        match self {
            Self::Shipped(_) => 0,
            Self::Kept(_) => 1,
            Self::Own(_) => 2,
        }
    }

    fn recorded(self) -> Result<Recorded> {
        match self {
            Self::Shipped(text) => Recorded::of_recipe(text, false),
            Self::Kept(entry) => Ok(entry.clone()),
            Self::Own(text) => Recorded::of_recipe(text, true),
        }
    }
}
