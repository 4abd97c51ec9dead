//! A project as lock format 2 first left it. Its files are never made anew.
//!
//! The variant `built` has a wheel, an sdist and a patched recipe. Their Python and their seed were
//! made of a host's programs and are left out, so that variant can be planned but not installed.

use std::path::Path;

use walkdir::WalkDir;

use crate::support::World;

/// The mirror has the packages and no index, so nothing can be solved again.
fn unpacked() -> World {
    let world = World::new();
    mlpkg::disk::remove_tree(&world.mirror().join("conda")).unwrap();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-2");
    for (from, to) in [("project", world.project()), ("conda", world.mirror().join("conda"))] {
        let from = fixture.join(from);
        let entries = WalkDir::new(&from).into_iter().map(Result::unwrap);
        for file in entries.filter(|entry| entry.file_type().is_file()) {
            let relative = file.path().strip_prefix(&from).unwrap();
            world.write(to.join(relative), fs_err::read(file.path()).unwrap());
        }
    }
    world
}

#[test]
fn its_lock_installs_as_it_is() {
    let world = unpacked();
    let lock = world.read("mlpkg.lock");
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(world.sh("app; hammer"), "app 1 café\nhammer");
    world.mlpkg(["install", "--locked", "--variant", "gpu"]).succeeds();
    world.mlpkg(["run", "--variant", "gpu", "app"]).succeeds().prints("app 2 café");
    world
        .mlpkg(["install", "--locked", "--dry-run", "--variant", "built"])
        .succeeds()
        .prints("+ demo 1.0\n")
        .prints("+ made 1\n")
        .prints("+ outer 1\n");
    world.mlpkg(["lock"]).succeeds().says("The lock is up to date");
    assert_eq!(world.read("mlpkg.lock"), lock);
}
