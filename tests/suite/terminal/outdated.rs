//! `list --outdated`.

use crate::support::World;

#[test]
fn it_lists_what_has_a_newer_release_where_it_came_from() {
    let world = World::new();
    world.python().publish();
    world.conda("steady", "1").channel("other").publish();
    for name in ["app", "steady", "hammer"] {
        world.conda(name, "1.9").script(&format!("bin/{name}"), "true").publish();
    }
    for name in ["six", "trial", "local"] {
        fs_err::copy(
            world.wheel(name, "1").publish(),
            world.project().join(format!("{name}-1-py3-none-any.whl")),
        )
        .unwrap();
    }
    let manifest = "channels = ['conda-forge', 'other']\n[packages]\napp = '1.9'\nsteady = '*'\n\
        [pypi]\nsix = '*'\ntrial = '*'\nlocal = { path = 'local-1-py3-none-any.whl' }\n\
        [tools]\nhammer = '*'";
    world.install(manifest).succeeds();
    world.mlpkg(["list", "--outdated"]).succeeds().says("No package has a newer version");
    assert_eq!(world.mlpkg(["list", "--outdated", "--json"]).succeeds().stdout, "[]\n");

    world.conda("app", "1.10").publish();
    world.conda("hammer", "2").publish();
    world.conda("steady", "2").channel("other").publish();
    world.wheel("six", "2").publish();
    world.wheel("six", "3").yanked().publish();
    world.wheel("trial", "2rc1").publish();
    world.wheel("local", "2").publish();
    let lock = world.read("mlpkg.lock");
    assert_eq!(
        world.mlpkg(["list", "--outdated"]).succeeds().says("mlpkg update --dry-run").stdout,
        "CLOSURE      NAME    VERSION  NEWEST  ORIGIN\n\
         main         app     1.9      1.10    conda-forge\n\
         main         six     1        2       pypi\n\
         tool:hammer  hammer  1.9      2       conda-forge\n"
    );
    assert_eq!(world.read("mlpkg.lock"), lock);
}

#[test]
fn a_recipe_for_a_newer_version_counts() {
    let world = World::new();
    world.seed();
    let recipe = |version| {
        let text =
            format!("name = 'made'\nversion = '{version}'\nbuild.script = 'touch $PREFIX/a'");
        world.write(format!("pkgs/made-{version}.toml"), text);
    };
    recipe(1);
    world.install("[packages]\nmade = { source = true }").succeeds();
    recipe(2);
    assert_eq!(world.mlpkg(["list", "--outdated", "--json"]).succeeds().json()[0]["newest"], "2");
}
