//! The recipes and patches that a lock keeps, so that an install consults no catalog.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::names::digest::short_hash;
use crate::names::relpath::RelPath;
use crate::recipes::recipe::Recipe;
use crate::recipes::source_recipe::SourceRecipe;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RecipeBook {
    /// The recipes that present conda packages, by name. A name that is not here has no recipe.
    #[serde(rename = "recipe")]
    pub recipes: BTreeMap<String, Recorded>,
    /// The recipes that build, by name and version.
    #[serde(rename = "source-recipe")]
    pub source_recipes: BTreeMap<String, Recorded>,
    #[serde(rename = "patch")]
    pub patches: BTreeMap<RelPath, Recorded>,
}

/// One recipe or patch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recorded {
    /// Nothing else would show that a line of `keys` was lost.
    hash: String,
    /// Whether it is the user's file. The lock follows that file, and keeps a shipped one as it was.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub own: bool,
    #[serde(flatten)]
    keys: toml::Table,
}

/// A patch holds lines of the files that it changes, in whatever encoding those have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Patch {
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Serialize, Deserialize)]
struct PatchKeys {
    contents: Patch,
}

impl RecipeBook {
    pub fn recipe(&self, name: &str) -> Result<Option<Recipe>> {
        let recipe = self.recipes.get(name).map(Recorded::read).transpose();
        recipe.with_context(|| format!("cannot read the lock's recipe `{name}`"))
    }

    /// `label` is a name and a version, as in `flex-2.6.4`.
    pub fn source_recipe(&self, label: &str) -> Result<SourceRecipe> {
        let recipe = self.source_recipes.get(label).context("it is missing");
        (recipe.and_then(Recorded::read))
            .with_context(|| format!("cannot read the lock's recipe `{label}`"))
    }

    pub fn patch(&self, path: &RelPath) -> Result<Patch> {
        let patch = self.patches.get(path).context("it is missing");
        (patch.and_then(Recorded::patch))
            .with_context(|| format!("cannot read the lock's patch {path}"))
    }

    /// Each entry with a name that no other has.
    pub(super) fn entries(&self) -> impl Iterator<Item = (String, &Recorded)> {
        let recipes = self.recipes.iter().map(|(name, entry)| (format!("recipe {name}"), entry));
        let source_recipes = self.source_recipes.iter();
        recipes
            .chain(source_recipes.map(|(label, entry)| (format!("source-recipe {label}"), entry)))
            .chain(self.patches.iter().map(|(path, entry)| (format!("patch {path}"), entry)))
    }

    pub(super) fn check(&self) -> Result<()> {
        for (name, entry) in self.entries() {
            ensure!(entry.is_whole(), "its {name} is not as it was written");
        }
        Ok(())
    }

    /// Adds the entries of `other` whose names are not here.
    pub(super) fn add_missing(&mut self, mut other: Self) {
        other.recipes.append(&mut self.recipes);
        other.source_recipes.append(&mut self.source_recipes);
        other.patches.append(&mut self.patches);
        *self = other;
    }

    pub fn retain(&mut self, keep: impl Fn(&Recorded) -> bool) {
        self.recipes.retain(|_, entry| keep(entry));
        self.source_recipes.retain(|_, entry| keep(entry));
        self.patches.retain(|_, entry| keep(entry));
    }
}

impl Recorded {
    /// `text` is a recipe's file. Its description and comments have no effect, and are left out.
    pub fn of_recipe(text: &str, own: bool) -> Result<Self> {
        let mut keys: toml::Table = crate::text::mistake::parse_toml(text)?;
        keys.remove("description");
        Ok(Self { hash: hash(&keys), own, keys })
    }

    pub fn of_patch(contents: Patch, own: bool) -> Result<Self> {
        let keys = toml::Table::try_from(PatchKeys { contents })?;
        Ok(Self { hash: hash(&keys), own, keys })
    }

    pub fn hash(&self) -> &str {
        &self.hash
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(self.keys.clone().try_into()?)
    }

    pub fn patch(&self) -> Result<Patch> {
        self.read().map(|keys: PatchKeys| keys.contents)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.hash == hash(&self.keys)
    }
}

fn hash(keys: &toml::Table) -> String {
    // Whether a table keeps the order of its keys depends on the features of a crate.
    let mut sorted = serde_json::to_value(keys).unwrap_or_default();
    sorted.sort_all_objects();
    short_hash(&sorted)
}

impl Patch {
    pub fn mentions(&self, word: &str) -> bool {
        memchr::memmem::find(self.as_ref(), word.as_bytes()).is_some()
    }
}

impl AsRef<[u8]> for Patch {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
        }
    }
}
