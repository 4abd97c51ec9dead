//! What pip would make of a requirements file.

use toml::{Table, toml};

use super::{assert_says, import, import_text};
use crate::support::World;

#[test]
fn options_become_the_keys_that_do_the_same() {
    let world = World::new();
    world.write("deps/wheels/keep", "");
    let usual = format!("file://{}/pypi/simple/", world.mirror().display());
    let other = "https://host.invalid/simple";
    for (options, expected) in [
        (format!("-i {usual}"), Table::new()),
        (format!("-i {other}"), toml!(indexes = [other] default-index = false)),
        (format!("--extra-index-url {other}"), toml!(indexes = [other] index-strategy = "best")),
        (
            format!("-i {other}\n--extra-index-url {usual}"),
            toml!(indexes = [other] index-strategy = "best"),
        ),
        (
            format!("--no-index\n-i {other}\n-f wheels"),
            toml!(default-index = false find-links = ["deps/wheels"]),
        ),
        (
            format!("--pre\n-f {other}"),
            toml!(index-strategy = "best" find-links = [other] pre-releases = true),
        ),
    ] {
        let (mut manifest, _) = import_text(&world, "deps/r.txt", &format!("{options}\na"));
        manifest.remove("pypi");
        assert_eq!(manifest, expected, "{options}");
    }
}

#[test]
fn markers_that_leave_no_choice_limit_no_python() {
    let world = World::new();
    let text = "a==1; sys_platform == 'darwin'\na==2; sys_platform == 'linux'\nb; python_version < '3.8'\n\
                c; python_version == '3.8'\nc; python_version == '3.9'";
    let expected = toml! {
        [pypi]
        a = "==2; sys_platform == 'linux'"
        b = "*; python_version < '3.8'"
        c = "*; python_version == '3.8' or python_version == '3.9'"
    };
    assert_eq!(import_text(&world, "r.txt", text).0, expected);
}

#[test]
fn python_is_kept_to_those_that_the_remaining_lines_are_for() {
    let world = World::new();
    let text = "a==1; python_version == '3.10'\na==2; python_version == '3.11'";
    let (manifest, said) = import_text(&world, "r.txt", text);
    let expected =
        toml!([packages] python = ">=3.11,<3.12" [pypi] a = "==2; python_version == '3.11'");
    assert_eq!(manifest, expected);
    assert_says(&said, &["r.txt:1: left out `a`", "`--python` picks one"]);
    let (manifest, _) = import(&world, &["r.txt", "--python", "3.10"]);
    assert_eq!(
        manifest,
        toml!([packages] python = "3.10" [pypi] a = "==1; python_version == '3.10'")
    );
}

#[test]
fn the_pins_decide_which_pythons_lines_remain() {
    let world = World::new();
    world.conda("python", "3.9.1").publish();
    world.conda("python", "3.12.1").publish();
    world.wheel("old", "1").tag("cp39-cp39-manylinux2014_x86_64").publish();
    let text = "old==1\na==1; python_version < '3.10'\na==2; python_version >= '3.10'";
    let (manifest, _) = import_text(&world, "r.txt", text);
    assert_eq!(manifest["packages"]["python"].as_str(), Some("<3.10"));
    assert_eq!(manifest["pypi"]["a"].as_str(), Some("==1; python_version < '3.10'"));
}

#[test]
fn a_path_may_start_from_the_current_folder() {
    let world = World::new();
    world.write("setup.py", "NAME = 'real'\nsetup(name=NAME)");
    let (manifest, _) = import_text(&world, "deps/r.txt", "-e .");
    assert_eq!(manifest, toml!([pypi] real = { path = ".", editable = true }));
}

/// The URL of a new repository with one file.
fn repository(world: &World, file: &str, text: &str) -> String {
    world.write(format!("repo/{file}"), text);
    let script =
        "git init -q; git add .; git -c user.name=a -c user.email=a@example.org commit -qm x";
    let folder = world.project().join("repo");
    world.command("sh").args(["-ec", script]).current_dir(&folder).succeeds();
    format!("file://{}", folder.display())
}

#[test]
fn a_repository_gives_its_projects_name() {
    let world = World::new();
    let url = repository(&world, "py/pyproject.toml", "[project]\nname = 'Real_Name'");
    let spec = format!("git+{url}#subdirectory=py");
    let (manifest, _) = import_text(&world, "r.txt", &spec);
    assert_eq!(manifest, toml!([pypi] real-name = { git = url, subdirectory = "py" }));
    world.python().publish();
    world.manifest("");
    // Nothing here can build it, but the name is known by then.
    world.mlpkg(["install", &format!("pypi:{spec}")]).fails().says("real-name");
}

#[test]
fn a_name_that_is_computed_is_asked_for() {
    let world = World::new();
    let url = repository(&world, "setup.py", "setup(name=compute())");
    let (_, said) = import_text(&world, "r.txt", &format!("git+{url}"));
    assert_says(&said, &["taking `repo` for the name", "`NAME @ git+file:"]);
    world.write("r.txt", "./repo");
    world.mlpkg(["init", "--from", "r.txt"]).fails().says("line 1").says("NAME @ LOCATION");
}
