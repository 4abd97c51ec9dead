//! `-v` says why each version was chosen.

use crate::support::{Output, World};

fn lock_verbosely(world: &World, manifest: &str) -> Output {
    world.manifest(manifest);
    world.mlpkg(["lock", "-v"]).succeeds()
}

#[test]
fn a_conda_package_names_what_held_it_back() {
    let world = World::new();
    for name in ["asked", "needed", "free", "gpu", "late", "elsewhere", "picky"] {
        world.conda(name, "1").publish();
    }
    for name in ["asked", "needed", "free"] {
        world.conda(name, "2").publish();
    }
    world.conda("app", "1").depends("needed <2").publish();
    world.conda("gpu", "2").depends("__cuda >=12").publish();
    world.conda("picky", "2").depends("asked >=2").publish();
    world.conda("late", "2").field("timestamp", 1_700_000_000_000_u64).publish();
    world.conda("elsewhere", "2").channel("other").publish();
    let manifest = "channels = ['conda-forge', 'other']\nexclude-newer = 2021-03-01\n[packages]\n\
        app = '*'\nasked = '<2'\nfree = '*'\ngpu = '*'\nlate = '*'\nelsewhere = '*'\npicky = '*'\n";
    lock_verbosely(&world, manifest)
        .says("main: free 2, the newest\n")
        .says("main: asked 1, not 2, since the manifest asks for asked <2\n")
        .says("main: needed 1, not 2, since app needs needed <2\n")
        .says("main: gpu 1, not 2, since that needs __cuda >=12\n")
        .says("main: picky 1, not 2, since that needs asked >=2\n")
        .says("main: late 1, not 2, since that was published after `exclude-newer`\n")
        .says("main: elsewhere 1, not 2, since that is in other, and conda-forge comes first\n");

    lock_verbosely(&world, manifest).says("main: every version stays as the lock has it\n");
    world.conda("free", "3").publish();
    lock_verbosely(&world, &format!("{manifest}needed = '*'"))
        .says("main: free 2, not 3, since it is pinned already");
}

#[test]
fn a_pypi_project_names_what_held_it_back() {
    let world = World::new();
    world.python().publish();
    for name in ["asked", "needed", "limited", "modern", "withdrawn", "picky"] {
        world.wheel(name, "1").publish();
    }
    for name in ["asked", "needed", "limited"] {
        world.wheel(name, "2").publish();
    }
    world.wheel("app", "1").depends("needed<2").publish();
    world.wheel("modern", "2").requires_python(">=4").publish();
    world.wheel("withdrawn", "2").yanked().publish();
    world.wheel("picky", "2").depends("asked>=2").publish();
    let manifest = "[constraints]\nlimited = '<2'\n[pypi]\n\
        app = '*'\nasked = '<2'\nlimited = '*'\nmodern = '*'\nwithdrawn = '*'\npicky = '*'";
    lock_verbosely(&world, manifest)
        .says("main: pypi:app 1, the newest\n")
        .says("main: pypi:asked 1, not 2, since the manifest asks for asked<2\n")
        .says("main: pypi:needed 1, not 2, since app needs needed<2\n")
        .says("main: pypi:limited 1, not 2, since a constraint allows only limited<2\n")
        .says("main: pypi:modern 1, not 2, since that needs Python >=4\n")
        .says("main: pypi:withdrawn 1, not 2, since that is yanked")
        .says("main: pypi:picky 1, not 2, since that needs asked>=2\n");
    world.mlpkg(["update"]).succeeds().never_says("since");
}

#[test]
fn only_the_versions_that_stand_are_explained() {
    let world = World::new();
    for version in ["1", "2"] {
        world.conda("arrays", version).publish();
    }
    lock_verbosely(&world, "packages.arrays = '*'\n[variants.old]\npackages.arrays = '<2'")
        .says("main of the variant old: arrays 1, not 2, since the manifest asks for")
        .says("main: arrays 1, not 2, since ")
        .never_says("arrays 2");
}
