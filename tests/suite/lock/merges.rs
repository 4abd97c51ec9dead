//! What git, or a person who settles its conflicts, can make of two locks.

use super::*;
use crate::support::{Run, host_python};

/// Lines far enough apart that git can merge additions among them.
const BASE: &str =
    "[packages]\nb = '*'\nm = '*'\ny = '*'\n\n[pypi]\npb = '*'\npm = '*'\npy = '*'\n";

fn git(world: &World, words: &str) -> Run {
    let identity = ["-c", "user.name=a", "-c", "user.email=a@localhost"];
    world.command("git").args(identity).args(words.split(' '))
}

/// A repository with [`BASE`] on the branch `base`.
fn repository() -> World {
    let world = World::new();
    world.python().publish();
    for name in ["a", "b", "c", "d", "m", "y", "z"] {
        world.conda(name, "1").script(&format!("bin/{name}"), &format!("echo {name}")).publish();
        world.wheel(&format!("p{name}"), "1").file(&format!("p{name}.py"), "").publish();
    }
    lock(&world, BASE);
    for words in ["init -qb base", "add .", "commit -qm base"] {
        git(&world, words).succeeds();
    }
    world
}

/// Commits `manifest` and its lock to a new branch off `base`.
fn branch(world: &World, name: &str, manifest: &str) {
    git(world, &format!("checkout -qb {name} base")).succeeds();
    lock(world, manifest);
    git(world, "commit -qam change").succeeds();
}

/// [`BASE`] with `name` on the line before `next`.
fn adding(name: &str, next: &str) -> String {
    BASE.replace(&format!("\n{next} ="), &format!("\n{name} = '*'\n{next} ="))
}

#[test]
fn two_branches_that_each_add_a_package_merge() {
    let world = repository();
    branch(&world, "one", &adding("a", "b"));
    branch(&world, "two", &adding("z", "y"));
    git(&world, "merge one").succeeds();
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(world.sh("a; z"), "a\nz");
}

#[test]
fn two_branches_that_each_add_a_project_merge() {
    let world = repository();
    branch(&world, "one", &adding("pa", "pb"));
    branch(&world, "two", &adding("pz", "py"));
    git(&world, "merge one").succeeds();
    world.mlpkg(["install", "--locked"]).succeeds();
    world.sh("python -c 'import pa, pz'");
}

#[test]
fn a_conflict_is_refused_and_mended_with_the_pins_of_both_sides() {
    for style in ["merge", "diff3"] {
        let world = repository();
        branch(&world, "one", &adding("c", "b"));
        branch(&world, "two", &adding("d", "y"));
        git(&world, &format!("-c merge.conflictStyle={style} merge one")).fails();
        world.conda("c", "2").publish();
        world.conda("d", "2").publish();
        assert!(world.read(LOCK).contains("<<<<<<<"));
        refuses(&world, world.read(LOCK)).says("is damaged");
        relock(&world);
        world.mlpkg(["install", "--locked"]).succeeds();
        assert_eq!(world.sh("c; d"), "c\nd");
    }
}

/// Asserts that `merged` is refused for `reason`, and that `mlpkg lock` then makes a sound lock.
#[track_caller]
fn assert_is_bad_merge(world: &World, merged: &str, reason: &str) {
    refuses(world, merged).says(reason);
    relock(world);
    assert_is_accepted(world);
}

/// Has two versions of `lib` and of `inner`. `app` and `outer` need the older ones.
fn versions() -> World {
    let world = World::new();
    world.python().publish();
    for version in ["1", "2"] {
        world.conda("lib", version).publish();
        world.wheel("inner", version).publish();
    }
    world.conda("app", "1").depends("lib <2").publish();
    world.wheel("outer", "1").depends("inner<2").publish();
    world
}

#[test]
fn a_package_pinned_twice() {
    let world = versions();
    let ours = lock(&world, "[packages]\nlib = '*'\n[pypi]\ninner = '*'");
    for name in ["lib", "inner"] {
        let table = pin(&ours, name);
        assert_is_bad_merge(&world, &ours.replace(table, &table.repeat(2)), "is pinned twice");
        assert_eq!(world.read(LOCK), ours);
    }
}

#[test]
fn a_version_that_a_dependent_rules_out() {
    let world = versions();
    let theirs = lock(&world, "[packages]\nlib = '*'\n[pypi]\ninner = '*'");
    let ours = lock(&world, "[packages]\napp = '*'\n[pypi]\nouter = '*'");
    for (name, reason) in [
        ("lib", "app needs lib <2, and the lock has 2"),
        ("inner", "outer needs pypi:inner<2, and the lock has 2"),
    ] {
        assert_is_bad_merge(&world, &ours.replace(pin(&ours, name), pin(&theirs, name)), reason);
        assert_eq!(world.read(LOCK), ours);
    }
}

#[test]
fn a_version_that_the_request_rules_out() {
    let world = versions();
    let theirs = lock(&world, "[packages]\nlib = '2'\n[pypi]\ninner = '==2'");
    let ours = lock(&world, "[packages]\nlib = '1'\n[pypi]\ninner = '==1'");
    for name in ["lib", "inner"] {
        let merged = ours.replace(pin(&ours, name), pin(&theirs, name));
        assert_is_bad_merge(&world, &merged, "the request needs");
    }
}

#[test]
fn a_pin_that_nothing_needs() {
    let world = versions();
    let theirs = lock(&world, "[packages]\nlib = '*'");
    let ours = lock(&world, "[packages]\npython = '*'");
    let python = pin(&ours, "python");
    let merged = ours.replace(python, &format!("{}{python}", pin(&theirs, "lib")));
    assert_is_bad_merge(&world, &merged, "nothing needs lib");
    assert_eq!(world.read(LOCK), ours);
}

#[test]
fn a_pin_that_a_constraint_rules_out() {
    let world = versions();
    let theirs = lock(&world, "[pypi]\ninner = '*'");
    let ours = lock(&world, "[pypi]\ninner = '*'\n[constraints]\ninner = '<2'");
    let merged = ours.replace(pin(&ours, "inner"), pin(&theirs, "inner"));
    assert_is_bad_merge(&world, &merged, "does not match");
    assert_eq!(world.read(LOCK), ours);
}

/// A world with the binary wheel `fast` and the libraries that it takes for granted, and its lock.
fn binary_wheel() -> (World, String) {
    let world = World::new();
    world.python().publish();
    for name in ["libgcc-ng", "libstdcxx-ng", "zlib"] {
        world.conda(name, "1").publish();
    }
    let tag = format!("{0}-{0}-manylinux2014_{1}", host_python().tag, std::env::consts::ARCH);
    world.wheel("fast", "1").tag(&tag).publish();
    let ours = lock(&world, "[pypi]\nfast = '*'");
    (world, ours)
}

#[test]
fn a_wheel_for_another_python() {
    let (world, ours) = binary_wheel();
    let wheel = pin(&ours, "fast");
    let merged = ours.replace(wheel, &wheel.replace(&host_python().tag, "cp36"));
    assert_is_bad_merge(&world, &merged, "is not for Python");
    assert_eq!(world.read(LOCK), ours);
}

#[test]
fn a_lost_library_that_only_a_wheel_needs() {
    let (world, ours) = binary_wheel();
    assert_is_bad_merge(&world, &ours.replace(pin(&ours, "zlib"), ""), "zlib is missing");
    assert_eq!(world.read(LOCK), ours);
}
