//! A lock is complete, and one that is not whole is refused and can be mended.

mod cuts;
mod merges;
mod shipped;
mod staleness;

use crate::support::{Output, World};

const LOCK: &str = "mlpkg.lock";

/// It gives a lock a table of nearly every kind.
const EVERY_KIND: &str = "[packages]\napp = '*'\nmade = { source = true }\n\
    [pypi]\nouter = '*'\n[tools]\nhammer = '*'\n";

const MADE: &str = "name = 'made'\nversion = '1'\n[packages]\nlib = '*'\n\
    [build]\npatches = ['fix.patch']\nscript = '''\ntouch $PREFIX/out\n\ncp new $PREFIX/new\n'''\n";

/// A project that is locked with [`EVERY_KIND`].
fn every_kind() -> World {
    let world = World::new();
    world.seed();
    world.python().publish();
    publish_every_kind(&world, "1");
    world.write("pkgs/app.toml", "[env]\nGREETING = 'café'\n");
    world.write("pkgs/made.toml", MADE);
    world.write("pkgs/fix.patch", "--- a/new\n+++ b/new\n@@ -0,0 +1 @@\n+patched\n");
    lock(&world, EVERY_KIND);
    world
}

fn publish_every_kind(world: &World, version: &str) {
    world.conda("lib", version).publish();
    world.conda("app", version).depends("lib").publish();
    world.conda("hammer", version).script("bin/hammer", "true").publish();
    world.wheel("inner", version).publish();
    world.wheel("outer", version).depends("inner>=1").publish();
}

/// Writes the manifest and locks it. Returns the lock.
#[track_caller]
fn lock(world: &World, manifest: &str) -> String {
    world.manifest(manifest);
    relock(world)
}

#[track_caller]
fn relock(world: &World) -> String {
    world.mlpkg(["lock"]).succeeds();
    world.read(LOCK)
}

/// Asserts that `--locked` refuses `text` as the lock, names the way out, and leaves it alone.
#[track_caller]
fn refuses(world: &World, text: impl AsRef<[u8]>) -> Output {
    let path = world.write(LOCK, &text);
    let output = world.mlpkg(["install", "--locked"]).fails().says("mlpkg lock");
    assert_eq!(fs_err::read(path).unwrap(), text.as_ref());
    output
}

#[track_caller]
fn assert_is_accepted(world: &World) {
    world.mlpkg(["install", "--locked", "--dry-run"]).succeeds();
}

/// What precedes the first table, then each table with its heading.
fn tables(lock: &str) -> Vec<&str> {
    let starts = lock.match_indices("\n[").map(|(start, _)| start + 1);
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([lock.len()]).collect();
    bounds.windows(2).map(|pair| &lock[pair[0]..pair[1]]).collect()
}

/// The first table that pins the package `name`.
#[track_caller]
fn pin<'a>(lock: &'a str, name: &str) -> &'a str {
    let start = format!("]]\nname = \"{name}\"\nversion");
    tables(lock).into_iter().find(|table| table.contains(&start)).unwrap()
}
