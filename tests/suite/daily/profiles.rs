//! What other tools and a read-only store mean for a profile.

use super::world;
use crate::support::World;

#[test]
fn a_project_gets_a_link_for_editors_unless_it_has_a_venv() {
    let world = world();
    let link = world.project().join(".venv");
    world.write(".venv/mine", "");
    world.install("packages.python = '*'").succeeds().never_says(".venv");
    assert!(link.join("mine").exists() && !link.is_symlink());
    fs_err::remove_dir_all(&link).unwrap();
    world.mlpkg(["install"]).succeeds();
    assert_eq!(fs_err::read_link(link).unwrap(), world.profile());
}

#[test]
fn a_profile_has_condas_records_and_an_export_has_none() {
    let world = World::new();
    world.conda("app", "1").file("share/app", "").publish();
    world.install("packages.app = '1'").succeeds();
    let record =
        world.mlpkg(["run", "sh", "-c", "cat $CONDA_PREFIX/conda-meta/app-1-0.json"]).succeeds();
    assert_eq!(record.json()["fn"], "app-1-0.conda");
    world.mlpkg(["export", "--tar", "a.tar.gz"]).succeeds();
    assert!(
        !world.command("tar").args(["tf", "a.tar.gz"]).succeeds().stdout.contains("conda-meta")
    );
}

#[test]
fn an_activation_script_gets_the_home_of_whoever_runs_it() {
    let world = World::new();
    let app = world.conda("app", "1").script("bin/app", "echo $CACHE");
    app.file("etc/conda/activate.d/app.sh", "export CACHE=$HOME/.cache/app").publish();
    world.install("packages.app = '1'").succeeds();
    world
        .mlpkg(["run", "app"])
        .env("HOME", "/home/other")
        .succeeds()
        .prints("/home/other/.cache/app");
    world.mlpkg(["export", "--tar", "a.tar.gz"]).succeeds();
    let script = "mkdir out; tar xf a.tar.gz -C out; HOME=/home/third out/bin/app";
    world.command("sh").args(["-ec", script]).succeeds().prints("/home/third/.cache/app");
}

#[test]
fn another_pythons_home_is_hidden_while_a_profile_is_active() {
    let world = world();
    world.install("packages.python = '*'").succeeds();
    let script = "eval \"$(mlpkg hook bash)\"; mlpkg activate; python -c 'print(1)'; mlpkg deactivate; echo $PYTHONHOME";
    world
        .command("bash")
        .args(["-ec", script])
        .env("PYTHONHOME", "/other")
        .succeeds()
        .prints("1\n/other\n");
}

#[test]
fn of_two_wheels_with_one_path_the_one_that_was_asked_for_wins() {
    let world = world();
    for flavour in ["gui", "headless"] {
        world
            .wheel(&format!("vision-{flavour}"), "1")
            .file("vision.py", format!("print('{flavour}')"))
            .publish();
    }
    world.wheel("augment", "1").depends("vision-headless").publish();
    world.install("pypi = { vision-gui = '*', augment = '*' }").succeeds();
    assert_eq!(world.sh("python -c 'import vision'"), "gui");
}

#[test]
fn a_package_that_is_copied_out_runs_its_edits() {
    let world = world();
    world.wheel("model", "1").file("model/__init__.py", "print('original')").publish();
    world.install("pypi.model = '*'").succeeds();
    world.sh("cp -r --no-preserve=mode \"$CONDA_PREFIX\"/lib/*/site-packages/model .");
    world.write("model/__init__.py", "print('modified')");
    assert_eq!(world.sh("python -c 'import model'"), "modified");
}

#[test]
fn a_package_that_writes_into_its_folder_gets_advice_that_works() {
    let world = world();
    let code = "open(__path__[0] + '/generated', 'w').close(); print('written')";
    world.wheel("physics", "1").file("physics/__init__.py", code).publish();
    world.install("pypi.physics = '*'").succeeds();
    let advice = world.mlpkg(["run", "python", "-c", "import physics"]).fails().stderr;
    let [_, command, _, variable, _] = advice.split('`').collect::<Vec<_>>()[..] else {
        panic!("{advice}")
    };
    world.sh(command);
    world.install(&format!("pypi.physics = '*'\n[env]\n{variable}")).succeeds();
    assert_eq!(world.sh("python -c 'import physics'"), "written");
}

#[test]
fn a_library_that_calls_pip_gets_advice() {
    let world = world();
    world.install("packages.python = '*'").succeeds();
    world.mlpkg(["run", "python", "-m", "pip", "install", "x"]).fails().says("mlpkg install pypi:");
}

#[test]
fn gc_removes_a_deleted_project_only_when_told_to() {
    let world = World::new();
    world.conda("app", "1").file("share/app", "").publish();
    world.install("packages.app = '1'").succeeds();
    fs_err::remove_file(world.project().join("mlpkg.toml")).unwrap();
    world.mlpkg(["gc"]).succeeds().says("--missing-projects");
    world.mlpkg(["gc", "--missing-projects", "--dry-run"]).succeeds().prints("-app-1\n");
    assert!(world.object("app-1").exists());
    world.mlpkg(["gc", "--missing-projects"]).succeeds();
    assert_eq!(world.objects(), [""; 0]);
}
