//! `init`, `install SPEC`, `remove` and `update`.

use std::os::unix::fs::PermissionsExt;

use crate::support::World;

/// `app` needs `base`.
fn world() -> World {
    let world = World::new();
    world.conda("base", "1.0").script("bin/base", "echo base 1").publish();
    world.conda("app", "1.0").depends("base").script("bin/app", "echo app 1").publish();
    world.conda("other", "1.0").script("bin/other", "echo other 1").publish();
    world
}

fn state(world: &World) -> [String; 3] {
    let generations = world.mlpkg(["generations", "--json"]).succeeds().stdout;
    [world.read("mlpkg.toml"), world.read("mlpkg.lock"), generations]
}

#[test]
fn a_new_project_grows_and_shrinks() {
    let world = world();
    world.mlpkg(["init"]).succeeds();
    let blank = world.read("mlpkg.toml");
    assert!(blank.contains("platforms = [\"linux-") && blank.contains("glibc = \"2."), "{blank}");
    world.mlpkg(["init"]).fails().says("exists already");

    let installed = world.mlpkg(["install", "app@1", "tool:other"]).succeeds();
    installed.says("main\n  + app 1.0\n  + base 1.0\ntool:other\n  + other 1.0\n");
    assert_eq!(world.sh("app; other"), "app 1\nother 1");

    world.mlpkg(["remove", "base"]).fails().says("mlpkg why base");
    world.mlpkg(["remove", "ap"]).fails().says("did you mean `app`?");
    world.mlpkg(["remove", "app", "other"]).succeeds().says("  - app 1.0\n  - base 1.0\n");
    assert_eq!(world.read("mlpkg.toml"), blank + "\n[tools]\n");
}

#[test]
fn edits_keep_comments_spelling_and_line_ends() {
    let world = world();
    let text = "# top\n[packages] # main\n# why\nAPP = '>=1'  # pinned\n# kept\nother = '1' # gone\n\n\
                [tools.base] # long\nversion = '*' # any\ncommands = ['base']\n";
    world.manifest(&text.replace('\n', "\r\n"));
    world.mlpkg(["install", "app=1.0", "other", "tool:base@1"]).succeeds();
    world.mlpkg(["remove", "other"]).succeeds();
    let expected = text.replace("'>=1'", "\"1.0\"").replace("'*'", "\"1\"");
    let expected = expected.replace("other = '1' # gone\n", "");
    assert_eq!(world.read("mlpkg.toml"), expected.replace('\n', "\r\n"));
}

#[test]
fn only_the_pins_that_must_move_do() {
    let world = world();
    world.install("[packages]\napp = '*'").succeeds();
    world.conda("base", "2.0").publish();
    world.conda("app", "2.0").depends("base").publish();

    world.mlpkg(["install", "other"]).succeeds().says("main\n  + other 1.0\nInstalled");
    world.mlpkg(["update", "bsae"]).fails().says("did you mean `base`?");
    world.mlpkg(["update", "base"]).succeeds().says("main\n  ~ base 1.0 -> 2.0\nInstalled");
    world.mlpkg(["update"]).succeeds().says("main\n  ~ app 1.0 -> 2.0\nInstalled");
    world.mlpkg(["update"]).succeeds().says("up to date");
}

#[test]
fn a_failed_change_or_a_dry_run_changes_nothing() {
    let world = world();
    world.install("[packages]\napp = '*'\n").succeeds();
    let before = state(&world);
    fs_err::write(world.conda("damaged", "1").publish(), "not a package").unwrap();

    world.mlpkg(["install", "other", "absent"]).fails();
    world.mlpkg(["install", "damaged"]).fails();
    world.mlpkg(["install", "other", "--locked"]).fails().says("lock does not match");
    world.mlpkg(["install", "other", "--dry-run"]).succeeds().prints("+ other 1.0");
    assert_eq!(state(&world), before);

    // The very last step fails, after the manifest and the lock have been written.
    let generations = world.store().join("generations").join(world.profile().file_name().unwrap());
    fs_err::set_permissions(generations, PermissionsExt::from_mode(0o555)).unwrap();
    world.mlpkg(["install", "other"]).fails();
    assert_eq!(state(&world), before);
}

#[test]
fn locked_refuses_a_lock_with_a_closure_too_many() {
    let world = world();
    world.install("[tools]\nother = '*'").succeeds();
    world.manifest("");
    world.mlpkg(["install", "--locked"]).fails().says("mlpkg lock");
}

#[test]
fn a_project_that_is_not_installed_is_only_locked() {
    let world = world();
    world.manifest("[packages]\napp = '*'\nother = '*'\n");
    world.mlpkg(["remove", "other"]).succeeds().says("not installed");
    assert!(world.read("mlpkg.lock").contains("app-1.0") && world.objects().is_empty());
}

#[test]
fn a_named_profile_keeps_its_manifest_in_its_generations() {
    let world = world();
    world.mlpkg(["install", "app", "-p", "mine"]).succeeds();
    world.mlpkg(["install", "other", "-p", "mine"]).succeeds();
    world.mlpkg(["rollback", "-p", "mine"]).succeeds();
    world.mlpkg(["remove", "other", "-p", "mine"]).fails().says("it lists app");
    world.mlpkg(["install", "-p", "mien"]).fails().says("did you mean `mine`?");
    assert_eq!(fs_err::read_dir(world.project()).unwrap().count(), 0);

    world.mlpkg(["init", "--from", "profile:mine"]).succeeds();
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(world.sh("app"), "app 1");
}

#[test]
fn a_catalog_profile_is_copied_with_its_lock() {
    let world = World::new();
    world.mlpkg(["init", "--from", "profile:python37"]).succeeds();
    assert!(world.read("mlpkg.toml").starts_with("name = \"project\"\n"));
    world.mlpkg(["install", "--locked", "--dry-run"]).succeeds().prints("+ python 3.7.5");
    world.mlpkg(["init", "--from", "profile:python73"]).fails().says("`profile:python37`?");
}

#[test]
fn a_project_is_found_by_its_manifests_name() {
    let world = world();
    world.install("name = 'mine'\n[packages]\napp = '*'\n").succeeds();
    world.mlpkg(["install", "other", "-p", "mine"]).current_dir("/").succeeds();
    assert!(world.read("mlpkg.toml").contains("other"));

    world.write("twin/mlpkg.toml", "name = 'mine'");
    world.mlpkg(["install", "-f", "twin"]).succeeds();
    world.mlpkg(["list", "-p", "mine"]).fails().says("several projects are called `mine`");
}

#[test]
fn a_pypi_spec_keeps_its_extras_and_marker() {
    let world = World::new();
    world.python().publish();
    world.wheel("helper", "1").publish();
    let project = world.wheel("my-lib", "1").field("Provides-Extra", "x");
    project.depends("helper; extra == 'x'").publish();
    world.manifest("");
    let spec = "pypi:My_Lib[x] >= 1; python_version > '3'";
    world.mlpkg(["install", spec]).succeeds().says("+ helper 1");
    let entry = "my-lib = { version = \">=1; python_version > '3'\", extras = [\"x\"] }";
    assert_eq!(world.read("mlpkg.toml"), format!("[pypi]\n{entry}\n"));
    world.mlpkg(["remove", "pypi:MY.LIB"]).succeeds().says("- helper 1");
}

#[test]
fn a_wheel_may_come_from_a_path_or_a_url() {
    let (world, other) = (World::new(), World::new());
    world.python().publish();
    let wheel = |name| other.wheel(name, "1").file(&format!("{name}.py"), "").publish();
    world.write("dist/near-1-py3-none-any.whl", fs_err::read(wheel("near")).unwrap());
    let (far, server) = (wheel("far"), other.serve());
    let url = format!("{}pypi/files/{}", server.url(), far.file_name().unwrap().display());
    world.manifest("");

    let specs = ["pypi:./near-1-py3-none-any.whl", &format!("pypi:far @ {url}")];
    world.mlpkg(["install"]).args(specs).current_dir(world.project().join("dist")).succeeds();
    world.sh("python -c 'import near, far'");
    assert!(world.read("mlpkg.toml").contains("{ path = \"dist/near-1-py3-none-any.whl\" }"));

    let rebuilt = World::new();
    let rebuilt = rebuilt.wheel("near", "1").file("near.py", "print('new')").publish();
    world.write("dist/near-1-py3-none-any.whl", fs_err::read(rebuilt).unwrap());
    world.mlpkg(["update", "near"]).succeeds().says("  ~ near 1 ");
    assert_eq!(world.sh("python -c 'import near'"), "new");

    // A named profile has no folder, so it must find the wheel from anywhere.
    world.mlpkg(["install", "-p", "mine", "pypi:dist/near-1-py3-none-any.whl"]).succeeds();
    world.mlpkg(["update", "-p", "mine"]).current_dir("/").succeeds();
}
