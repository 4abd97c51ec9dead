use super::lookup::Catalog;
use super::shipped::{FORMAT_1_RECIPES, FORMAT_1_SEED, SEED, profile, profile_names};
use crate::lock::LockFile;
use crate::manifest::ManifestFile;
use crate::names::digest::short_hash;
use crate::recipes::source_recipe::SourceRecipe;

#[test]
fn every_shipped_recipe_parses() {
    let catalog = Catalog::default();
    for (file, text) in catalog.texts().into_iter().filter(|(file, _)| file.ends_with(".toml")) {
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
        let manifest = ManifestFile::parse(shipped.manifest).unwrap();
        let lock = LockFile::parse(shipped.lock).unwrap();
        lock.check().unwrap();
        let platforms = manifest.platforms().unwrap();
        let today = Catalog::default().complete(&manifest, &lock.pins, &platforms).unwrap();
        assert!(today.to_toml().unwrap() == shipped.lock, "update the lock of {name}");
        assert!(!shipped.lock.contains("://"));
    }
}

#[test]
fn what_format_1_means_never_changes() {
    let frozen = (FORMAT_1_RECIPES, FORMAT_1_SEED.manifest, FORMAT_1_SEED.lock);
    assert_eq!(short_hash(&frozen), "vs74r4nvburdu3ormcy5ind4cbslcw6d");
}
