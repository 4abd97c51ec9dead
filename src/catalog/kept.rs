//! The shipped recipes and the seed as an earlier lock has them. They stay until an update.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::shipped::FORMAT_1_RECIPES;
use crate::lock::{Format, LockFile, PinnedClosure, RecipeBook};
use crate::recipes::source_recipe::SourceRecipe;

#[derive(Clone, Debug, Default)]
pub(crate) struct Kept {
    pub lock: LockFile,
    /// It leaves out the user's own recipes, which follow their files.
    pub(super) book: RecipeBook,
    /// The packages that had no shipped recipe unless `book` has one.
    pub(super) settled: BTreeSet<String>,
}

impl Kept {
    pub fn of(lock: &LockFile) -> Result<Self> {
        let mut book = match lock.format {
            Format::One => {
                toml::from_str(FORMAT_1_RECIPES).context("cannot read format 1's recipes")?
            }
            Format::Two => lock.book.clone(),
        };
        let closures = lock.pins.all_closures().into_iter().chain(&lock.seeds);
        let mut settled: BTreeSet<_> =
            closures.flat_map(PinnedClosure::names).map(String::from).collect();
        // Where the user's recipe has gone, it no longer hides a shipped one.
        settled.retain(|name| book.recipes.get(name).is_none_or(|entry| !entry.own));
        book.retain(|entry| !entry.own);
        Ok(Self { lock: lock.clone(), book, settled })
    }

    /// For a damaged lock, where a missing recipe may have been lost.
    pub fn without_absences(self) -> Self {
        Self { settled: BTreeSet::new(), ..self }
    }

    /// Lets today's recipes of this name take over.
    pub fn release(&mut self, name: &str) {
        self.settled.remove(name);
        let RecipeBook { recipes, source_recipes, patches } = &mut self.book;
        recipes.remove(name);
        source_recipes.retain(|_, entry| match entry.read::<SourceRecipe>() {
            Ok(recipe) if &*recipe.name == name => {
                patches.retain(|path, _| !recipe.build.patches.contains(path));
                false
            }
            _ => true,
        });
    }
}
