//! Projects that come from a folder, as a copy or editable.

use crate::sdist::{self, greeting, project};
use crate::support::World;

const GIT: &str = "git init -q .; git config core.excludesFile \"$HOME/ignored\"";

/// `demo` is a folder with a module in `src`, and a backend that knows nothing of PEP 660.
fn editable() -> World {
    let world = sdist::world();
    project(&world, "demo", "1", "[]", "[]");
    world.write("demo/src/demo.py", "print('first draft')");
    world.manifest("");
    world.mlpkg(["install", "-e", "demo @ ./demo"]).succeeds();
    world
}

fn store_holds(world: &World, text: &str) -> bool {
    world.command("grep").args(["-rq", text]).args([world.store()]).output().status == Some(0)
}

#[test]
fn an_editable_project_is_imported_from_its_folder_and_stays_out_of_the_store() {
    let world = editable();
    let lock = world.read("mlpkg.lock");
    assert!(!store_holds(&world, "first draft"));
    world.write("demo/src/demo.py", "print('edited')");
    world.write("demo/slurm-1.out", "");
    let pyproject = world.read("demo/pyproject.toml");
    world.write("demo/pyproject.toml", format!("{pyproject}\n[tool.ruff]\nline-length = 90"));
    world.mlpkg(["install", "--locked"]).succeeds().says("up to date");
    assert_eq!((greeting(&world), world.read("mlpkg.lock")), ("edited".into(), lock));
    let direct_url =
        world.sh("cat \"$CONDA_PREFIX\"/lib/*/site-packages/demo-1.dist-info/direct_url.json");
    assert!(
        direct_url.contains("\"editable\":true") && direct_url.contains("/project/demo\""),
        "{direct_url}"
    );

    world.write("demo/pyproject.toml", format!("{pyproject}\n[project]\nname = 'demo'"));
    world.mlpkg(["install", "--locked"]).fails().says("does not match");
}

#[test]
fn an_export_holds_a_wheel_of_the_folder_as_it_is_then() {
    let world = editable();
    world.write("demo/greeting", "shipped");
    world.mlpkg(["export", "--tar", "a.tar.gz"]).succeeds();
    let packed =
        world.command("sh").args(["-c", "tar xzOf a.tar.gz --wildcards '*/site-packages/demo.py'"]);
    packed.succeeds().prints("shipped");
    assert_eq!(greeting(&world), "first draft");
}

#[test]
fn an_editable_folder_that_is_gone_is_named_and_can_be_removed() {
    let world = editable();
    world.command("mv").args(["demo", "moved"]).succeeds();
    for command in [&["install"][..], &["run", "true"], &["export", "--zip", "a.zip"]] {
        world.mlpkg(command).fails().says("project/demo").says("is gone");
    }
    world.mlpkg(["remove", "demo"]).succeeds();
    world.mlpkg(["run", "true"]).succeeds();
}

#[test]
fn an_import_keeps_what_is_editable() {
    let world = sdist::world();
    world.write("lib/setup.py", "setup(name='lib')");
    world.write("requirements.txt", "-e lib");
    world.mlpkg(["init", "--from", "requirements.txt"]).succeeds();
    assert!(world.read("mlpkg.toml").contains("lib = { path = \"lib\", editable = true }"));
}

#[test]
fn a_copy_warns_once_its_folder_has_changed() {
    let world = sdist::world();
    project(&world, "demo", "1", "[]", "[]");
    world.install("pypi.demo.path = 'demo'").succeeds();
    world.command("touch").args(["demo/greeting"]).succeeds();
    world.mlpkg(["run", "true"]).succeeds().never_says("warning");
    world.write("demo/greeting", "changed");
    world.mlpkg(["run", "true"]).succeeds().says("has changed since `demo` was copied");
}

#[test]
fn what_git_ignores_by_any_rule_and_the_lock_stay_out() {
    let world = sdist::world();
    project(&world, "libs/demo", "1", "[]", "[]");
    world.command("sh").args(["-ec", GIT]).succeeds();
    let rules = [
        world.project().join(".gitignore"),
        world.project().join(".git/info/exclude"),
        world.path("home/ignored"),
    ];
    for (number, file) in rules.iter().enumerate() {
        world.write(file, format!("private-{number}"));
        world.write(format!("libs/demo/private-{number}"), "made-up-secret");
    }
    world.write("libs/demo/gpu.toml", "pypi.demo.path = '.'");
    world.mlpkg(["install", "-f", "libs/demo/gpu.toml"]).succeeds();
    assert!(!store_holds(&world, "made-up-secret"));
    world.mlpkg(["install", "-f", "libs/demo/gpu.toml", "--locked"]).succeeds().says("up to date");
}

#[test]
fn a_build_gets_the_closures_version_of_what_it_imports() {
    let world = sdist::world();
    for version in ["1", "2"] {
        world.wheel("net", version).file("net.py", format!("V = '{version}'")).publish();
    }
    world.wheel("limit", "1").depends("net<2").publish();
    project(&world, "demo", "1", "[]", "[]");
    let settings = world.read("demo/settings.py");
    world.write(
        "demo/settings.py",
        format!("{settings}\nimport net\nopen('greeting', 'w').write(net.V)"),
    );
    world.install("[pypi]\ndemo.path = 'demo'").fails().says("No module named 'net'");
    world.install("[pypi]\ndemo.path = 'demo'\nnet = '*'\nlimit = '*'").succeeds().says("pypi:net");
    assert_eq!(greeting(&world), "1 plain");
}
