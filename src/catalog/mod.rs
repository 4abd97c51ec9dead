//! The recipes and profiles that ship in the binary, and the user's own recipes on top of them.

mod outline;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

pub use self::outline::{
    ClosureOutline, DEFAULT_CHANNEL, DRIVER_STUB, MAIN, Outline, Role, Wanted,
};
use crate::error::{Hint, closest};
use crate::formats::recipe::Recipe;
use crate::formats::text;

static PKGS: Dir = include_dir!("$CARGO_MANIFEST_DIR/pkgs");

/// A manifest that ships with its lock.
pub struct ShippedProfile {
    pub manifest: &'static str,
    pub lock: &'static str,
}

/// The texts of recipes, by file name. They are parsed when they are needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// The user's, which hide shipped ones of the same name.
    own: BTreeMap<String, String>,
}

impl Catalog {
    /// With the recipes in `pkgs/` or `pkgs/recipes/` of `project`.
    pub fn for_project(project: &Path) -> Result<Self> {
        let mut own = BTreeMap::new();
        for folder in [project.join("pkgs"), project.join("pkgs/recipes")] {
            for entry in
                folder.is_dir().then(|| fs_err::read_dir(folder)).transpose()?.into_iter().flatten()
            {
                let entry = entry?;
                if let Some(name) =
                    entry.file_name().to_str().filter(|name| name.ends_with(".toml"))
                {
                    own.insert(name.to_ascii_lowercase(), text::read(&entry.path())?);
                }
            }
        }
        Ok(Self { own })
    }

    pub fn recipe(&self, name: &str) -> Result<Option<Recipe>> {
        let file = format!("{name}.toml");
        let recipe = self.text(&file).map(toml::from_str).transpose();
        recipe.with_context(|| format!("cannot read the recipe pkgs/{file}"))
    }

    /// The file name and text of every recipe.
    pub fn texts(&self) -> BTreeMap<&str, &str> {
        shipped_in("recipes")
            .chain(self.own.iter().map(|(name, text)| (&**name, &**text)))
            .collect()
    }

    fn text(&self, file: &str) -> Option<&str> {
        self.own.get(file).map(String::as_str).or_else(|| shipped(&format!("recipes/{file}")))
    }
}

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
    use crate::formats::lock::Lock;
    use crate::formats::manifest::Manifest;

    #[test]
    fn every_shipped_recipe_parses() {
        let catalog = Catalog::default();
        for file in catalog.texts().keys() {
            let recipe = catalog.recipe(file.trim_end_matches(".toml")).unwrap().unwrap();
            assert_ne!(recipe.description, "", "{file}");
        }
    }

    #[test]
    fn every_shipped_lock_is_fresh_and_holds_no_address() {
        assert_ne!(profile_names().count(), 0);
        for name in profile_names() {
            let shipped = profile(name).unwrap();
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
