//! The recipes and profiles that ship in the binary, and the user's own recipes on top of them.

mod local;
mod outline;
mod outliner;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

pub use self::local::Patch;
pub use self::outline::{
    ClosureOutline, DRIVER_STUB, MAIN, Outline, Role, SourceOutline, Wanted, serves,
};
pub use self::outliner::DEFAULT_CHANNEL;
use crate::error::{Hint, closest};
use crate::lock::Pin;
use crate::names::relpath::RelPath;
use crate::recipes::recipe::Recipe;
use crate::recipes::source_recipe::SourceRecipe;
use crate::recipes::spec::PackageSpec;

static PKGS: Dir = include_dir!("$CARGO_MANIFEST_DIR/pkgs");

/// A manifest that ships with its lock.
pub struct ShippedProfile {
    pub manifest: &'static str,
    pub lock: &'static str,
}

/// The shipped recipes, and a snapshot of the user's files that a generation can keep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    /// The folder that the manifest's paths are relative to.
    project: PathBuf,
    /// The texts of the user's recipes by file name. They hide shipped ones.
    own: BTreeMap<String, String>,
    patches: BTreeMap<RelPath, Patch>,
    /// The contents of local PyPI projects, by their paths in the manifest.
    local: BTreeMap<String, Pin>,
}

impl Catalog {
    /// The recipe that presents conda packages as `name`.
    pub fn recipe(&self, name: &str) -> Result<Option<Recipe>> {
        let file = format!("{name}.toml");
        let own = self
            .own
            .get(&file)
            .map(String::as_str)
            .filter(|text| !SourceRecipe::describes_a_build(text));
        let recipe =
            own.or_else(|| shipped(&format!("recipes/{file}"))).map(Recipe::parse).transpose();
        recipe.with_context(|| format!("cannot read the recipe pkgs/{file}"))
    }

    /// The newest source recipe that fits `spec`. The user's own come before shipped ones.
    pub fn source_recipe(&self, spec: &PackageSpec) -> Result<SourceRecipe> {
        let mut all = Vec::new();
        let own = self.own.iter().map(|(file, text)| (true, (&**file, &**text)));
        for (is_own, (file, text)) in shipped_in("recipes").map(|it| (false, it)).chain(own) {
            if file.ends_with(".toml") && SourceRecipe::describes_a_build(text) {
                match SourceRecipe::parse(text) {
                    Ok(recipe) => all.push((is_own, recipe)),
                    Err(error)
                        if file.starts_with(&*spec.name)
                            || text.contains(&format!("name = \"{}\"", spec.name)) =>
                    {
                        return Err(error.context(format!("cannot read the recipe pkgs/{file}")));
                    }
                    Err(_) => {}
                }
            }
        }
        let fitting =
            all.iter().filter(|(_, it)| it.name == spec.name && spec.version.allows(&it.version));
        if let Some((_, recipe)) = fitting.max_by_key(|(is_own, recipe)| (*is_own, &recipe.version))
        {
            return Ok(recipe.clone());
        }
        let near = closest(&spec.name, all.iter().map(|(_, it)| &*it.name)).unwrap_or(&spec.name);
        let others = all.iter().filter(|(_, it)| &*it.name == near);
        let others: Vec<_> =
            others.map(|(_, it)| format!("`source:{near}@{}`", it.version)).collect();
        Err(anyhow!("no recipe builds `{spec}`").hint(match others.as_slice() {
            [] => "write one in pkgs/ beside the manifest".into(),
            _ => format!("there is {}", others.join(" and ")),
        }))
    }

    pub fn own_recipes(&self) -> &BTreeMap<String, String> {
        &self.own
    }

    /// The file name and text of every recipe.
    pub fn texts(&self) -> BTreeMap<&str, &str> {
        shipped_in("recipes")
            .chain(self.own.iter().map(|(name, text)| (&**name, &**text)))
            .collect()
    }
}

/// What every build's shell, basic commands and glibc come from.
pub const SEED: ShippedProfile = ShippedProfile {
    manifest: include_str!("../../bootstrap/seed.toml"),
    lock: include_str!("../../bootstrap/seed.lock"),
};

pub fn profile_names() -> impl Iterator<Item = &'static str> {
    shipped_in("profiles").filter_map(|(file, _)| file.strip_suffix(".toml"))
}

pub fn profile(name: &str) -> Result<ShippedProfile> {
    let file = |extension| shipped(&format!("profiles/{name}.{extension}"));
    let found =
        file("toml").zip(file("lock")).map(|(manifest, lock)| ShippedProfile { manifest, lock });
    found.ok_or_else(|| {
        anyhow!("the catalog has no profile `{name}`").hint(match closest(name, profile_names()) {
            Some(near) => format!("did you mean `profile:{near}`?"),
            None => format!("it has {}", profile_names().collect::<Vec<_>>().join(", ")),
        })
    })
}

/// For each library that binary wheels take for granted, the specs of the packages that have it.
pub fn wheel_runtime() -> Result<BTreeMap<String, Vec<String>>> {
    Ok(toml::from_str(shipped("wheel-runtime.toml").unwrap_or_default())?)
}

/// What each CUDA release asks of the driver, the card and the host compiler, as TOML.
pub const CUDA_TABLE: &str = include_str!("../../pkgs/cuda-releases.toml");

fn shipped(path: &str) -> Option<&'static str> {
    PKGS.get_file(path)?.contents_utf8()
}

fn shipped_in<'a>(folder: &str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    let files = PKGS.get_dir(folder).into_iter().flat_map(Dir::files);
    files.filter_map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lock::Lock;
    use crate::manifest::Manifest;

    #[test]
    fn every_shipped_recipe_parses() {
        let catalog = Catalog::default();
        for (file, text) in catalog.texts().into_iter().filter(|(file, _)| file.ends_with(".toml"))
        {
            let stem = file.trim_end_matches(".toml");
            if SourceRecipe::describes_a_build(text) {
                let recipe = SourceRecipe::parse(text).unwrap();
                assert_eq!(recipe.label(), stem);
                assert!(!recipe.checks.is_empty() && !recipe.description.is_empty(), "{file}");
                assert!(
                    recipe.build.patches.iter().all(|patch| catalog.patch(patch).is_ok()),
                    "{file}"
                );
            } else {
                assert_ne!(catalog.recipe(stem).unwrap().unwrap().description, "", "{file}");
            }
        }
    }

    #[test]
    fn every_shipped_lock_is_fresh_and_holds_no_address() {
        assert_ne!(profile_names().count(), 0);
        let profiles = profile_names().map(|name| (name, profile(name).unwrap()));
        for (name, shipped) in profiles.chain([("seed", SEED)]) {
            let (manifest, lock) =
                (Manifest::parse(shipped.manifest).unwrap(), Lock::parse(shipped.lock).unwrap());
            for platform in manifest.platforms().unwrap() {
                let outline = Outline::new(&manifest, &Catalog::default(), platform).unwrap();
                for closure in &outline.closures {
                    assert!(closure.fresh_in(&lock).is_some(), "{name}: {}", closure.name);
                }
            }
            assert_eq!(lock.to_toml().unwrap(), shipped.lock);
            assert!(!shipped.lock.contains("://"));
        }
    }
}
