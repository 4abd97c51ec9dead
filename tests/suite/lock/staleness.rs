//! Which edits make a lock stale or a generation old, and which change nothing.

use super::*;

const MANIFEST: &str = "[packages]\napp = '*'\n[env]\nA = 'set'\n";

fn installed() -> World {
    let world = World::new();
    world.conda("app", "1").script("bin/app", "echo $FROM_RECIPE").publish();
    world.write("pkgs/app.toml", "[env]\nFROM_RECIPE = 'old'\n");
    world.install(MANIFEST).succeeds();
    world
}

#[track_caller]
fn assert_nothing_changed(world: &World) {
    let lock = world.read(LOCK);
    assert_eq!(world.mlpkg(["run", "true"]).succeeds().stderr, "");
    for command in ["install --locked", "install", "lock"] {
        world.mlpkg(command.split(' ')).succeeds().says("is up to date").never_says("warning");
        assert_eq!(world.read(LOCK), lock);
    }
}

#[test]
fn line_ends_and_blank_lines_in_a_lock_change_nothing() {
    let world = every_kind();
    world.mlpkg(["install"]).succeeds();
    let lock = world.read(LOCK);
    for line_end in ["\r\n", "\n\n", " # A comment.\n"] {
        world.write(LOCK, lock.replace('\n', line_end));
        assert_nothing_changed(&world);
    }
}

#[test]
fn a_comment_in_the_manifest_or_a_recipe_changes_nothing() {
    let world = installed();
    world.manifest(&format!("# A comment.\n\n{MANIFEST}"));
    assert_nothing_changed(&world);
    world.write("pkgs/app.toml", format!("# A comment.\n{}", world.read("pkgs/app.toml")));
    assert_nothing_changed(&world);
}

#[test]
fn an_allowed_project_stays_allowed_once_a_comment_is_installed() {
    let world = installed();
    let enter = || {
        let script = r#"eval "$(mlpkg hook bash)"; eval "$PROMPT_COMMAND"; echo "${A-unset}""#;
        world.command("bash").args(["-c", script]).succeeds().stdout
    };
    world.mlpkg(["allow"]).succeeds();
    world.write(LOCK, world.read(LOCK).replace('\n', "\r\n"));
    assert_eq!(enter(), "set\n");
    world.manifest(&format!("# A comment.\n{MANIFEST}"));
    assert_eq!(enter(), "unset\n");
    world.mlpkg(["install"]).succeeds().says("is up to date");
    assert_eq!(enter(), "set\n");
}

#[test]
fn variables_export_rules_and_checks_never_make_a_lock_stale() {
    let world = installed();
    let lock = world.read(LOCK);
    for more in ["B = 'b'", "[export]\nexclude = ['*.a']", "[checks]\nruns = 'app'"] {
        world.manifest(&format!("{}{more}\n", world.read("mlpkg.toml")));
        world.mlpkg(["install", "--locked"]).succeeds().says("Installed");
        assert_eq!(relock(&world), lock);
    }
    assert_eq!(world.sh("echo $B"), "b");
    world.mlpkg(["check"]).succeeds().prints("runs");
}

#[test]
fn a_changed_or_removed_recipe_of_the_project_makes_its_lock_stale() {
    let world = installed();
    let recipe = world.write("pkgs/app.toml", "[env]\nFROM_RECIPE = 'new'\n");
    refuses(&world, world.read(LOCK)).says("recipes");
    world.mlpkg(["install"]).succeeds().never_says("Resolving");
    assert_eq!(world.sh("app"), "new");

    fs_err::remove_file(recipe).unwrap();
    refuses(&world, world.read(LOCK));
    world.mlpkg(["install"]).succeeds();
    assert_eq!(world.sh("app"), "");
}

#[test]
fn a_changed_patch_or_script_makes_the_lock_stale() {
    let world = every_kind();
    for (file, word) in [("pkgs/fix.patch", "patched"), ("pkgs/made.toml", "out")] {
        world.write(file, world.read(file).replace(word, "other"));
        refuses(&world, world.read(LOCK)).says("recipes and patches");
        relock(&world);
        assert_is_accepted(&world);
    }
}
