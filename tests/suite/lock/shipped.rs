//! A later mlpkg, with other recipes and another seed, installs the same from an old lock.

use std::process::Command;

use mlpkg::disk::remove_tree;
use mlpkg::formats::lock::Lock;

use super::*;

const TK: &str = include_str!("../../../pkgs/recipes/tk.toml");
const PATCH: &str = include_str!("../../../pkgs/recipes/patch-2.7.6.toml");
const FORMAT_1_SEED: &str = include_str!("../../../pkgs/format-1/seed.lock");

/// Gives the world an mlpkg that ships `new` in place of the recipe whose text is `old`.
fn ship(world: &World, old: &str, new: &str) {
    let mut program = fs_err::read(env!("CARGO_BIN_EXE_mlpkg")).unwrap();
    let start = memchr::memmem::find(&program, old.as_bytes()).unwrap();
    let padded = format!("{new:\n<0$}", old.len());
    program[start..start + old.len()].copy_from_slice(padded.as_bytes());
    // A file that this process wrote could still be open in another test's child, and would not run.
    let staged = world.write(world.path("staged"), program);
    fs_err::remove_file(world.binary()).unwrap();
    assert!(Command::new("install").arg(&staged).arg(world.binary()).status().unwrap().success());
    fs_err::remove_file(staged).unwrap();
}

fn in_format_1(lock: &str) -> String {
    Lock::parse(lock).unwrap().to_toml().unwrap()
}

/// Asserts that the lock gives the store's objects again, in a repair and in an empty store.
/// Generation 1 has the object `label`, and is not current.
fn assert_gives_the_same(world: &World, lock: &str, label: &str) {
    let object = world.object(label);
    let objects = world.objects();
    world.mlpkg(["install", "--locked"]).succeeds().says("is up to date");
    world.mlpkg(["install"]).succeeds().says("is up to date");

    remove_tree(&world.store()).unwrap();
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(world.objects(), objects);
    assert_eq!(world.read(LOCK), lock);

    let manifest = world.read("mlpkg.toml");
    world.install("").succeeds();
    world.command("chmod").args(["-R", "u+w"]).args([&object]).succeeds();
    world.write(object.join("out"), "damaged");
    world.mlpkg(["verify", "--repair"]).succeeds().says("Repaired");
    world.mlpkg(["verify"]).succeeds();
    assert_eq!(world.object(label), object);
    world.mlpkg(["rollback"]).succeeds();
    world.manifest(&manifest);
    world.write(LOCK, lock);
}

/// `rewrite` makes the lock under test out of a new one.
fn changed_recipe(rewrite: fn(&str) -> String, update: &[&str]) {
    let world = World::new();
    world.write("empty.c", "");
    world.command("cc").args(["-shared", "-Wl,-z,execstack", "empty.c"]).succeeds();
    let library = fs_err::read(world.project().join("a.out")).unwrap();
    world.conda("tk", "1").file("lib/libtk.so", &library).file("out", "").publish();
    let old = rewrite(&lock(&world, "[packages]\ntk = '*'"));
    world.write(LOCK, &old);
    world.mlpkg(["install", "--locked"]).succeeds();
    let is_unchanged = || fs_err::read(world.profile().join("lib/libtk.so")).unwrap() == library;

    ship(&world, TK, "clear-executable-stack = true\nenv.A = 'new'");
    assert_gives_the_same(&world, &old, "tk-1");
    assert_eq!(world.sh("echo ${A-old}"), "old");
    assert!(is_unchanged());

    // Neither another package nor a new format lets go of the recipe.
    world.conda("other", "1").publish();
    world.mlpkg(["install", "other"]).succeeds();
    world.mlpkg(["update", "other"]).succeeds();
    assert_eq!(world.sh("echo ${A-old}"), "old");

    world.mlpkg(update).succeeds();
    assert_eq!(world.sh("echo $A"), "new");
    assert!(!is_unchanged());
}

#[test]
fn a_changed_recipe_arrives_only_with_an_update() {
    changed_recipe(str::to_string, &["update", "tk"]);
}

#[test]
fn a_changed_recipe_reaches_a_lock_of_format_1_only_with_an_update() {
    changed_recipe(in_format_1, &["update"]);
}

fn recipe_of_patch(script: &str) -> String {
    format!("name = 'patch'\nversion = '2.7.6'\nbuild.script = '({script}) > $PREFIX/out'")
}

fn built_output(world: &World) -> String {
    world.sh("cat $HERE/out")
}

const BUILDS_PATCH: &str = "packages.patch.source = true\nenv.HERE = '{prefix}'";

#[test]
fn a_changed_source_recipe_arrives_only_with_an_update() {
    let world = World::new();
    world.seed();
    ship(&world, PATCH, &recipe_of_patch("echo old"));
    world.install(BUILDS_PATCH).succeeds();

    ship(&world, PATCH, &recipe_of_patch("echo new"));
    assert_gives_the_same(&world, &world.read(LOCK), "patch-2.7.6");
    assert_eq!(built_output(&world), "old");
    world.mlpkg(["update", "patch"]).succeeds();
    assert_eq!(built_output(&world), "new");
}

#[test]
fn a_changed_seed_arrives_only_with_an_update() {
    let world = World::new();
    world.seed();
    world.write("pkgs/patch.toml", recipe_of_patch("extra || echo old"));
    world.install(BUILDS_PATCH).succeeds();

    world.conda("extra", "1").script("bin/extra", "echo new").publish();
    let seed = "channels = ['seed', 'conda-forge']\n[packages]\nseed = '*'\nextra = '*'";
    world.mlpkg(["lock", "-f"]).args([world.write(world.path("seed/seed.toml"), seed)]).succeeds();
    assert_gives_the_same(&world, &world.read(LOCK), "patch-2.7.6");
    assert_eq!(built_output(&world), "old");
    world.mlpkg(["update"]).succeeds();
    assert_eq!(built_output(&world), "new");
}

#[test]
fn a_lock_of_format_1_means_the_seed_of_the_first_release() {
    let world = World::new();
    world.seed();
    world.write("pkgs/patch.toml", recipe_of_patch("true"));
    let old = in_format_1(&lock(&world, "platforms = ['linux-64']\npackages.patch.source = true"));
    world.write(LOCK, old);
    world.unset_env("MLPKG_SEED");
    let hashes = |lock: &str| -> Vec<String> {
        lock.lines().filter(|line| line.starts_with("sha256")).map(String::from).collect()
    };
    assert_eq!(hashes(&relock(&world)), hashes(FORMAT_1_SEED));
}

#[test]
fn mending_a_conflict_keeps_the_recipes_of_both_sides() {
    let world = World::new();
    world.conda("tk", "1").publish();
    let ours = lock(&world, "");
    let theirs = lock(&world, "[packages]\ntk = '*'");
    ship(&world, TK, "env.A = 'new'");
    refuses(&world, format!("<<<<<<< ours\n{ours}=======\n{theirs}>>>>>>> theirs\n"));
    assert_eq!(relock(&world), theirs);
}
