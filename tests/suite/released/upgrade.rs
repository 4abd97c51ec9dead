//! Whoever upgrades keeps their lock, their builds, their team's cache and their trust.
//!
//! The builds cannot be redone, so "cannot build" here means that a derivation has changed.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use mlpkg::disk::remove_tree;

use super::fixture::{PROFILE, in_place, unpacked};
use crate::support::World;

/// Uses every package of the fixture, and the variables of its manifest and its recipes.
const USE_EVERYTHING: &str = "made; wheeled; packed; nearby; greet; test -d $(library); \
    echo $FROM_MANIFEST $FROM_RECIPE $PYTHONNOUSERSITE; plain";

fn output_of_generation(number: u32) -> String {
    format!("salut mint welcome!\nwheeled\npacked\nnearby\nwelcome!\nmanifest recipe 1\n{number}\n")
}

/// Asserts that everything works in the profile that `choice` selects.
#[track_caller]
fn assert_runs(world: &World, choice: &[&str], generation: u32) {
    let run = world.mlpkg(["run"]).args(choice).args(["sh", "-ec", USE_EVERYTHING]);
    assert_eq!(run.succeeds().stdout, output_of_generation(generation));
}

fn trust_cache(world: &World) {
    let key = world.read(world.path("key.pub"));
    world.mlpkg(["cache", "add", "../cache", "--trust", key.trim()]).succeeds();
}

fn repair(world: &World) {
    world.mlpkg(["verify", "--repair"]).succeeds().says("Repaired").never_says("Building");
    world.mlpkg(["verify"]).succeeds();
}

/// Changes a file of the object with this label, and returns its path and what it held.
fn damage(world: &World, label: &str, file: &str) -> (std::path::PathBuf, String) {
    let path = world.object(label).join(file);
    let sound = world.read(&path);
    let permissions = fs_err::metadata(&path).unwrap().permissions();
    fs_err::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
    world.write(&path, "damaged");
    fs_err::set_permissions(&path, permissions).unwrap();
    (path, sound)
}

#[test]
fn the_lock_installs_unchanged_and_finds_its_builds_in_the_store() {
    let world = unpacked();
    let lock = world.read("mlpkg.lock");
    for command in ["install --locked", "install"] {
        let output = world.mlpkg(command.split(' ')).succeeds();
        output.never_says("Building").never_says("Examining").never_says("warning");
        assert_eq!(world.read("mlpkg.lock"), lock, "`{command}` changed the lock");
    }
    assert_runs(&world, &[], 2);
}

#[test]
fn lock_brings_it_to_format_2_and_moves_nothing() {
    let world = unpacked();
    remove_tree(&world.mirror()).unwrap();
    world.mlpkg(["install"]).succeeds();
    world.mlpkg(["lock"]).succeeds().says("now has format 2").never_says("Resolving");
    world.unset_env("MLPKG_SEED");
    world.mlpkg(["install", "--locked"]).succeeds().never_says("Building").never_says("warning");
    assert_eq!(world.mlpkg(["diff"]).succeeds().stdout, "");
    assert_runs(&world, &[], 2);
}

#[test]
fn its_lock_is_refused_once_a_pin_is_cut_off() {
    let world = unpacked();
    let lock = world.read("mlpkg.lock");
    let pins = lock.match_indices("\n[[").map(|(start, _)| start);
    assert!(pins.clone().count() > 10);
    for start in pins {
        world.write("mlpkg.lock", &lock[..start]);
        world.mlpkg(["install", "--locked", "--dry-run"]).fails().says("mlpkg lock");
    }
}

#[test]
fn an_empty_store_finds_everything_in_the_cache_with_no_mirror() {
    let world = unpacked();
    let labels = ["made-1", "packed-1", "nearby-1", "wheeled-1", "library-1"];
    let objects = labels.map(|label| world.object(label));
    let lock = world.read("mlpkg.lock");
    remove_tree(&world.store()).unwrap();
    remove_tree(&world.mirror()).unwrap();
    trust_cache(&world);
    world.mlpkg(["install", "--locked"]).succeeds().never_says("Building").never_says("warning");
    assert_eq!(labels.map(|label| world.object(label)), objects);
    assert_eq!(world.read("mlpkg.lock"), lock);
    assert_runs(&world, &[], 2);
}

#[test]
fn a_store_that_stays_in_place_is_sound_and_both_generations_run() {
    let world = unpacked();
    let objects = world.objects();
    in_place(&world, "mlpkg gc; mlpkg verify").succeeds().never_says("warning");
    assert_eq!(world.objects(), objects);
    let run = format!("mlpkg run sh -ec '{USE_EVERYTHING}'");
    assert_eq!(in_place(&world, &run).succeeds().stdout, output_of_generation(2));
    in_place(&world, "mlpkg rollback").succeeds();
    assert_eq!(in_place(&world, &run).succeeds().stdout, output_of_generation(1));
}

#[test]
fn a_moved_store_is_relinked_and_both_generations_run() {
    let world = unpacked();
    remove_tree(&world.mirror()).unwrap();
    world.mlpkg(["verify"]).fails().says("2 faults");
    repair(&world);
    assert_runs(&world, &["-p", PROFILE], 2);
    world.mlpkg(["rollback", "-p", PROFILE]).succeeds();
    assert_runs(&world, &["-p", PROFILE], 1);
}

#[test]
fn damaged_packages_are_repaired_from_the_mirror_under_their_old_names() {
    let world = unpacked();
    let damaged = [
        damage(&world, "wheeled-1", "site-packages/wheeled.py"),
        // Only the older generation has this one.
        damage(&world, "plain-1", "bin/plain"),
    ];
    in_place(&world, "mlpkg verify").fails().prints("wheeled.py").prints("bin/plain");
    in_place(&world, "mlpkg verify --repair; mlpkg verify").succeeds().never_says("Building");
    for (path, sound) in damaged {
        assert_eq!(world.read(path), sound);
    }
}

#[test]
fn a_damaged_build_is_repaired_from_the_cache() {
    let world = unpacked();
    let (path, sound) = damage(&world, "made-1", "greeting");
    trust_cache(&world);
    repair(&world);
    assert_eq!(world.read(path), sound);
    assert_runs(&world, &["-p", PROFILE], 2);
}

#[test]
fn an_allowed_project_stays_allowed_until_it_changes() {
    let world = unpacked();
    let enter =
        r#"eval "$(mlpkg hook bash)"; eval "$PROMPT_COMMAND"; echo "${FROM_MANIFEST-unset}""#;
    let output = in_place(&world, enter).succeeds();
    assert_eq!(output.stdout, "manifest\n", "{}", output.stderr);

    world.manifest(&(world.read("mlpkg.toml") + "# Nobody allowed this line.\n"));
    let output = in_place(&world, enter).succeeds().says("changed since you allowed it");
    assert_eq!(output.stdout, "unset\n");
}
