//! A hint that names a command works when it is followed to the letter.

use crate::support::World;

/// Runs `line`, which must fail or warn, then the first command of its last hint, then `line` again.
#[track_caller]
fn follow(world: &World, line: &str) {
    let bash = |script: &str| world.command("bash").args(["-c", script]);
    let said = bash(line).output().stderr;
    let advice =
        said.lines().rfind(|said| said.starts_with("hint: ") || said.starts_with("warning: "));
    let call = advice.and_then(|advice| advice.split('`').find(|part| part.starts_with("mlpkg ")));
    bash(call.unwrap_or_else(|| panic!("`{line}` names no command:\n{said}"))).succeeds();
    bash(line).succeeds().never_says("warning");
}

fn world() -> World {
    let world = World::new();
    world.python().publish();
    world.conda("app", "1").script("bin/app", "true").publish();
    world
}

#[test]
fn the_command_is_for_the_manifest_that_was_named() {
    let world = world();
    world.manifest("");
    world.write("my files/other.toml", "[variants.dev]");
    for options in ["-f 'my files/other.toml'", "-f 'my files/other.toml' --variant dev"] {
        follow(&world, &format!("mlpkg list {options}"));
    }
    world.write("my files/other.toml", "[packages]\napp = '*'");
    follow(&world, "mlpkg list -f 'my files/other.toml'");
    world.write("my files/other.toml", "[packages]\npython = '*'");
    follow(&world, "mlpkg install --locked -f 'my files/other.toml'");
    world.write("my files/other.lock", "format = 2\n");
    follow(&world, "mlpkg install --locked -f 'my files/other.toml'");
    assert!(!world.project().join("mlpkg.lock").exists());
}

#[test]
fn the_command_is_for_the_profile_that_was_named() {
    let world = world();
    world.manifest("");
    world.mlpkg(["install", "-p", "lab", "app"]).succeeds();
    world.write("hello.py", "");
    follow(&world, "mlpkg run -p lab hello.py");
    world.mlpkg(["why", "-p", "lab", "unheard-of"]).fails().says("`mlpkg list -p lab`");
    assert_eq!(world.read("mlpkg.toml"), "");
}

#[test]
fn a_taken_name_and_a_damaged_store_are_mended() {
    let world = world();
    world.mlpkg(["init", "-p", "lab"]).succeeds();
    follow(&world, "mlpkg init -p lab");
    world.install("[packages]\napp = '*'").succeeds();
    mlpkg::disk::remove_tree(&world.object("app-1")).unwrap();
    follow(&world, "mlpkg verify");
}

#[test]
fn a_file_of_packages_can_be_imported_beside_a_manifest() {
    let world = world();
    world.manifest("");
    world.wheel("six", "1").publish();
    world.write("requirements.txt", "six");
    let call = "mlpkg init --from requirements.txt -f imported.toml";
    world.mlpkg(["install", "requirements.txt"]).fails().says(&format!("`{call}`"));
    world.shell(call);
    assert!(world.read("imported.toml").contains("six"));
}
