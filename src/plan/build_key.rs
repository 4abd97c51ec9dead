//! Names a build by its pinned inputs, and by the revisions that can change its result.
//!
//! A build may take hours, so a newer way to unpack, merge or present its inputs must not run it
//! again. Those revisions stand in the key with the values of the first release, whose builds thus
//! keep their keys in every store and cache.

use anyhow::Result;

use super::derivation::{BuildStep, Derivation, Step};
use super::parts::{BuildPlan, ClosurePlan, Method, PackagePlan, Product};
use super::revisions::{self, FIRST_UNPACKING};
use crate::lock::RecipeBook;
use crate::names::digest::{Blake3, short_hash};
use crate::recipes::recipe::Recipe;

/// The first release's revisions of bytecode, environments and profiles.
const FIRST_MERGING: [u32; 3] = [1, 2, 1];

impl BuildPlan {
    /// The derivation of the build in the sandbox. `book` has the recipes of its inputs.
    pub fn key(&self, book: &RecipeBook) -> Result<Derivation> {
        let inputs = self.inputs.closures.iter().map(|closure| (closure.id.to_string(), closure));
        let closures: Vec<_> =
            inputs.chain(self.seed.iter().map(|seed| ("seed".into(), seed))).collect();
        let mut recipes = Vec::new();
        for (_, closure) in &closures {
            recipes.extend(recipes_in(closure, book)?);
        }
        let presentations: Vec<_> = recipes.iter().filter_map(Recipe::presentation).collect();
        let members = |closure: &ClosurePlan| closure.packages.iter().map(pin_of).collect();
        let sources = self.sources.iter();
        let step = BuildStep {
            platform: self.inputs.platform,
            impure: false,
            sources: sources
                .map(|(source, path)| (source.derivation().hash().short(), path.clone()))
                .collect(),
            patches: self.patches.iter().map(Blake3::of).collect(),
            closures: closures
                .into_iter()
                .map(|(name, closure)| (name, members(closure)))
                .collect(),
            presentation: short_hash(&presentations),
            variables: self.variables.clone(),
            script: self.script.clone(),
            acceptance: self.acceptance_hash(),
        };
        let step = Step::Build(step.into());
        Ok(Derivation { label: self.label.clone(), revision: revisions::BUILD, step })
    }

    fn acceptance_hash(&self) -> String {
        // A wheel that was built is installed as any other, so that transform shapes the result.
        let wheel = match self.product {
            Product::Wheel => revisions::BUILT_WHEEL,
            Product::Prefix(_) | Product::Answer => FIRST_UNPACKING,
        };
        let counted = [revisions::BUILD, revisions::SOURCE, FIRST_UNPACKING, wheel];
        let rules = match &self.product {
            Product::Prefix(rules) => Some((
                &rules.depends,
                &rules.checks,
                &rules.variables,
                &rules.optional_libraries,
                &rules.ignore_references,
            )),
            Product::Wheel | Product::Answer => None,
        };
        short_hash(&([&counted[..], &FIRST_MERGING].concat(), rules))
    }
}

/// Identifies an input, however it is unpacked today.
fn pin_of(package: &PackagePlan) -> String {
    let revision = match package.method {
        Method::Conda(_) | Method::Glibc(_) | Method::Wheel(_) => FIRST_UNPACKING,
        Method::Build(_) => package.derivation.revision,
    };
    Derivation { revision, ..package.derivation.clone() }.hash().short()
}

/// Those that were asked for, then the one that describes each package.
fn recipes_in(closure: &ClosurePlan, book: &RecipeBook) -> Result<Vec<Recipe>> {
    let asked_for = closure.recipes.iter().filter(|applied| applied.is_asked_for);
    let mut recipes: Vec<_> = asked_for.map(|applied| applied.recipe.clone()).collect();
    for package in &closure.packages {
        recipes.extend(book.recipe(&package.name)?.filter(Recipe::only_describes));
    }
    Ok(recipes)
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::lock::{LockFile, Pins};
    use crate::names::platform::Platform;
    use crate::plan::Planner;

    /// The build of a project, which has a conda package and a wheel as its inputs and its seed.
    fn build() -> BuildPlan {
        let sha256 = "0".repeat(64);
        let text = format!(
            "format = 1
            [[closure]]
            platform = 'linux-64'
            name = 'main'
            request = {{ channels = ['conda-forge'], glibc = '2.28' }}
            wheel = [{{ name = 'w', version = '1', file = 'w-1-py3-none-any.whl', sha256 = '{sha256}' }}]
            [[closure.conda]]
            name = 'c'
            version = '1'
            build = '0'
            channel = 'conda-forge'
            subdir = 'linux-64'
            file = 'c-1-0.conda'
            sha256 = '{sha256}'"
        );
        let Pins { closures } = LockFile::parse(&text).unwrap().pins;
        let planner = Planner {
            manifest: &Default::default(),
            folder: Path::new(""),
            compiled_sources: &Default::default(),
            platform: Platform::Linux64,
            book: &RecipeBook::default(),
            seed: Some(&closures[0]),
            seed_channels: &[],
        };
        BuildPlan {
            label: "a-1".into(),
            inputs: planner.profile(&Pins::new(closures.clone())).unwrap(),
            seed: planner.seed().unwrap(),
            sources: Vec::new(),
            patches: Vec::new(),
            subdirectory: None,
            variables: Default::default(),
            gigabytes_per_job: None,
            script: "true".into(),
            product: Product::Wheel,
        }
    }

    /// The build's key once `change` is made to the derivation of each input.
    fn key_with(change: impl Fn(&mut Derivation)) -> Blake3 {
        let mut build = build();
        let closures = build.inputs.closures.iter_mut().chain(&mut build.seed);
        for package in closures.flat_map(|closure| &mut closure.packages) {
            change(&mut package.derivation);
        }
        build.key(&RecipeBook::default()).unwrap().hash()
    }

    #[test]
    fn a_new_way_to_unpack_the_inputs_keeps_the_key() {
        assert_eq!(key_with(|input| input.revision += 1), key_with(|_| ()));
    }

    #[test]
    fn another_input_changes_the_key() {
        let step = Step::UnpackConda { sha256: "1".repeat(64).parse().unwrap() };
        assert_ne!(key_with(|input| input.step = step.clone()), key_with(|_| ()));
    }
}
