//! Decides which commands a plan offers, how each starts, and with which variables.
//!
//! A profile, an export and a build's sandbox each say where things are, and write the answer down.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};

use super::commands::{self, Commands};
use super::parts::{AppliedRecipe, ClosurePlan, Plan};
use crate::error::Hint;
use crate::names::closure_id::ClosureId;
use crate::names::name::Name;
use crate::names::relpath::RelPath;
use crate::recipes::export_rules::ExportRules;
use crate::recipes::recipe::Words;
use crate::recipes::variables::Variables;

/// Where programs will see each part of a plan, and what its packages turned out to hold.
pub(crate) trait Layout {
    fn prefix(&self, closure: &ClosureId) -> String;

    /// The folder that holds the files of one of a closure's recipes.
    fn recipe_files(&self, closure: &ClosureId, recipe: &str) -> String;

    /// The files and symlinks in the `bin` of the main closure, once it is merged.
    fn main_programs(&self) -> Result<Vec<RelPath>>;

    /// The same for the package at `position` in a closure.
    fn programs_of(&self, closure: &ClosureId, position: usize) -> Result<Vec<RelPath>>;
}

#[derive(Default)]
pub(crate) struct Presentation {
    /// The main closure's commands, with those that a tool hides.
    pub main: Commands,
    /// Each tool's commands. No two tools have the same one.
    pub tools: BTreeMap<Name, Commands>,
    pub variables: Variables,
}

impl Presentation {
    /// What the user can type.
    pub fn commands(&self) -> Commands {
        let all = self.main.iter().chain(self.tools.values().flatten());
        all.map(|(name, command)| (name.clone(), command.clone())).collect()
    }

    fn add_tool(&mut self, tool: &Name, commands: Commands) -> Result<()> {
        for (other, theirs) in &self.tools {
            if let Some(name) = commands.keys().find(|name| theirs.contains_key(*name)) {
                let error =
                    anyhow!("the tools `{other}` and `{tool}` both have the command `{name}`");
                return Err(error.hint("leave it out of one of them with `commands = [...]`"));
            }
        }
        self.tools.insert(tool.clone(), commands);
        Ok(())
    }
}

impl Plan {
    /// `activation` is what the main closure's packages set. Recipes win over that, and the
    /// manifest over recipes.
    pub fn present(&self, layout: &impl Layout, activation: Variables) -> Result<Presentation> {
        let mut presentation = Presentation { variables: activation, ..Presentation::default() };
        for closure in &self.closures {
            let mut offered = offered_by_packages(closure, layout)?;
            for applied in closure.presenting_recipes() {
                let words = self.recipe_words(&closure.id, applied, layout);
                if closure.id == ClosureId::Main && !applied.recipe.files.is_empty() {
                    let folder = layout.recipe_files(&closure.id, &applied.name);
                    for (name, command) in commands::among(applied.recipe.files.keys(), &folder) {
                        offered.entry(name).or_insert(command);
                    }
                }
                commands::present(&mut offered, &applied.recipe, &words);
                presentation.variables.extend(&applied.recipe.env, |text| words.expand(text));
            }
            match &closure.id {
                ClosureId::Main => presentation.main = offered,
                ClosureId::Tool(tool) => {
                    presentation.add_tool(tool, of_tool(tool, closure, offered, layout)?)?;
                }
                ClosureId::DriverStub | ClosureId::Glibc | ClosureId::Companion { .. } => {}
            }
        }
        let words = self.words(&ClosureId::Main, layout);
        presentation.variables.extend(&self.variables, |text| words.expand(text));
        Ok(presentation)
    }

    /// The rules of all of a closure's recipes, then for the main closure the manifest's.
    pub fn export_rules(&self, closure: &ClosurePlan, layout: &impl Layout) -> ExportRules {
        let mut all = ExportRules::default();
        let mut add = |rules: &ExportRules, words: Words| {
            all.env.extend(&rules.env, |text| words.expand(text));
            all.exclude.extend(rules.exclude.iter().cloned());
            all.keep.extend(rules.keep.iter().cloned());
            all.prefix_in.extend(rules.prefix_in.clone());
        };
        for applied in &closure.recipes {
            add(&applied.recipe.export, self.recipe_words(&closure.id, applied, layout));
        }
        if closure.id == ClosureId::Main {
            add(&self.export, self.words(&closure.id, layout));
        }
        all
    }

    /// Whether the manifest or a recipe wants the real path of every file to be in the prefix.
    pub fn forbids_layers(&self) -> bool {
        let of_recipes = self.main().presenting_recipes().map(|applied| &applied.recipe.env);
        let mut all = of_recipes.chain([&self.variables]).flat_map(Variables::iter);
        all.any(|(name, _)| &**name == "MLPKG_NO_LAYERS")
    }

    /// The values of the `{words}` in a manifest, or in a recipe of `closure`.
    pub fn words(&self, closure: &ClosureId, layout: &impl Layout) -> Words {
        Words::of_closure(self.platform, closure, |id| layout.prefix(id))
    }

    /// A recipe also knows where its own files and companions are.
    fn recipe_words(
        &self,
        closure: &ClosureId,
        applied: &AppliedRecipe,
        layout: &impl Layout,
    ) -> Words {
        let mut words = self.words(closure, layout);
        for (word, companion) in &applied.companions {
            words = words.with(word, layout.prefix(companion));
        }
        if applied.recipe.files.is_empty() {
            return words;
        }
        words.with("files", layout.recipe_files(closure, &applied.name))
    }
}

impl ClosurePlan {
    /// The recipes that give it commands, files and variables, each once. What a tool merely
    /// depends on must not change the profile.
    pub fn presenting_recipes(&self) -> impl Iterator<Item = &AppliedRecipe> {
        let mut seen = BTreeSet::new();
        self.recipes.iter().filter(move |applied| {
            let applies = match self.id {
                ClosureId::Main => true,
                ClosureId::Tool(_) => applied.is_asked_for,
                ClosureId::DriverStub | ClosureId::Glibc | ClosureId::Companion { .. } => false,
            };
            applies && seen.insert(&applied.name)
        })
    }
}

fn offered_by_packages(closure: &ClosurePlan, layout: &impl Layout) -> Result<Commands> {
    let mut programs = Vec::new();
    if closure.id == ClosureId::Main {
        programs = layout.main_programs()?;
    } else {
        for (position, package) in closure.packages.iter().enumerate() {
            // A command that is chosen by name may come from any package, which suits metapackages.
            if package.is_offered || closure.chosen_commands.is_some() {
                programs.extend(layout.programs_of(&closure.id, position)?);
            }
        }
    }
    Ok(commands::among(&programs, &layout.prefix(&closure.id)))
}

/// Those of `offered` that the tool gives the user. Each finds the tool's other commands first.
fn of_tool(
    tool: &Name,
    closure: &ClosurePlan,
    mut offered: Commands,
    layout: &impl Layout,
) -> Result<Commands> {
    if let Some(chosen) = &closure.chosen_commands {
        offered = commands::select(offered, chosen, tool)?;
    } else if offered.is_empty() {
        return Err(anyhow!("the tool `{tool}` has no command of its own")
            .hint("name its commands with `commands = [...]`, or move it to [packages]"));
    }
    let own_bin = format!("{}/bin", layout.prefix(&closure.id));
    offered.values_mut().for_each(|command| command.own_bin = Some(own_bin.clone()));
    Ok(offered)
}
