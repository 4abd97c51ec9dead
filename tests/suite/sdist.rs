//! PyPI projects that are built: sdists, folders and git commits.

use crate::support::World;

/// A PEP 517 backend. Its wheel's one module says what the build saw.
const BACKEND: &str = r#"
import os, zipfile
from settings import NAME, VERSION, REQUIRES, BUILD_REQUIRES

def get_requires_for_build_wheel(config_settings=None):
    return BUILD_REQUIRES

def build_wheel(folder, config_settings=None, metadata_directory=None):
    for name in BUILD_REQUIRES:
        __import__(name)
    library = os.environ["DEPS"] + "/library-version"
    seen = [open("greeting").read().strip(), os.environ.get("FLAVOUR", "plain")]
    seen += [open(library).read()] if os.path.exists(library) else []
    file = f"{NAME}-{VERSION}-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, file), "w") as wheel:
        wheel.writestr(NAME + ".py", f"print({' '.join(seen)!r})\nPREFIX = {os.environ['DEPS']!r}\n")
        fields = [f"Name: {NAME}", f"Version: {VERSION}"] + ["Requires-Dist: " + it for it in REQUIRES]
        wheel.writestr(f"{NAME}-{VERSION}.dist-info/METADATA", "\n".join(fields))
    return file
"#;

pub fn world() -> World {
    let world = World::new();
    world.seed();
    world.python().publish();
    // The tests' Python is the host's, which a sandbox would hide. The real stacks cover the sandbox.
    world.set_env("MLPKG_NO_SANDBOX", "1");
    world
}

/// Writes the project `demo` into `folder`. The lists are Python's.
pub fn project(world: &World, folder: &str, version: &str, requires: &str, build_requires: &str) {
    let settings = format!(
        "NAME, VERSION, REQUIRES, BUILD_REQUIRES = 'demo', '{version}', {requires}, {build_requires}"
    );
    let system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    for (file, text) in [
        ("backend.py", BACKEND),
        ("settings.py", &settings),
        ("pyproject.toml", system),
        ("greeting", "hello\n"),
    ] {
        world.write(format!("{folder}/{file}"), text);
    }
}

pub fn publish_sdist(world: &World, version: &str, requires: &str, build_requires: &str) {
    let name = format!("demo-{version}");
    project(world, &name, version, requires, build_requires);
    world.command("tar").args(["czf", "sdist.tar.gz", &name]).succeeds();
    let bytes = fs_err::read(world.project().join("sdist.tar.gz")).unwrap();
    world.publish_on_pypi("demo", &format!("{name}.tar.gz"), &bytes, "");
}

pub fn greeting(world: &World) -> String {
    world.sh("python -c 'import demo'")
}

#[test]
fn the_lock_keeps_what_the_backend_said() {
    let world = world();
    world.wheel("needed", "1.0").file("needed.py", "").publish();
    world.wheel("helper", "1.0").file("helper.py", "").publish();
    publish_sdist(&world, "1.0", "['needed']", "['helper']");
    world
        .install("[pypi]\ndemo = '*'")
        .succeeds()
        .says("Examining demo-1.0.tar.gz")
        .says("Building demo-1.0");
    world.sh("python -c 'import demo, needed, sys; assert demo.PREFIX == sys.prefix'");
    world.sh("! python -c 'import helper'");

    let lock: toml::Table = world.read("mlpkg.lock").parse().unwrap();
    let sdist = &lock["closure"][0]["sdist"][0];
    assert_eq!(sdist["metadata"]["core"][2].as_str(), Some("Requires-Dist: needed"));
    assert_eq!(sdist["build"]["closure"][0]["wheel"][0]["name"].as_str(), Some("helper"));

    world.set_env("MLPKG_HOME", world.path("second"));
    world
        .mlpkg(["install", "--locked"])
        .succeeds()
        .never_says("Examining")
        .says("Building demo-1.0");
}

#[test]
fn a_wheel_is_preferred_unless_the_manifest_asks_for_the_source() {
    let world = world();
    publish_sdist(&world, "1.0", "[]", "[]");
    world.wheel("demo", "1.0").file("demo.py", "print('from the wheel')").publish();
    world.install("[pypi]\ndemo = '*'").succeeds();
    assert_eq!(greeting(&world), "from the wheel");
    world.install("[pypi]\ndemo = { source = true }").succeeds();
    assert_eq!(greeting(&world), "hello plain");
}

#[test]
fn a_build_follows_its_inputs_and_nothing_else() {
    let world = world();
    for version in ["1", "2", "3"] {
        world.conda("library", version).file("library-version", version).publish();
    }
    world.conda("unrelated", "1").publish();
    publish_sdist(&world, "1.0", "[]", "[]");
    world.write("french.patch", "--- a/greeting\n+++ b/greeting\n@@ -1 +1 @@\n-hello\n+salut\n");
    let install = |packages: &str, build: &str| {
        let build = format!("[pypi.demo.build]\npackages = ['library']\n{build}");
        world.install(&format!("[packages]\n{packages}\n{build}")).succeeds()
    };
    install("library = '1'", "");
    assert_eq!(greeting(&world), "hello plain 1", "the main closure's version, not the newest");
    install("library = '1'\nunrelated = '*'", "").never_says("Building");
    install("library = '2'", "");
    assert_eq!(greeting(&world), "hello plain 2");
    install("library = '2'", "env = { FLAVOUR = 'a $b' }");
    assert_eq!(greeting(&world), "hello a $b 2");
    install("library = '2'", "patches = ['french.patch']");
    assert_eq!(greeting(&world), "salut plain 2");
    install("library = '1'", "").never_says("Building");
}

#[test]
fn a_shared_project_has_the_main_closures_version_in_the_build() {
    let world = world();
    for version in ["1.0", "2.0"] {
        world.wheel("framework", version).file("framework.py", "").publish();
    }
    world.wheel("user", "1.0").depends("framework<2").publish();
    publish_sdist(&world, "1.0", "[]", "[]");
    world.install("[pypi]\nuser = '*'\ndemo = { build = { pypi = ['framework'] } }").succeeds();
    let lock: toml::Table = world.read("mlpkg.lock").parse().unwrap();
    let in_build = &lock["closure"][0]["sdist"][0]["build"]["closure"][0]["wheel"][0];
    assert_eq!(in_build["version"].as_str(), Some("1.0"));
}

#[test]
fn a_local_project_is_built_again_when_it_changes() {
    let world = world();
    project(&world, ".", "1.0", "[]", "[]");
    world.write(".gitignore", "notes\n");
    world.install("[pypi]\ndemo = { path = '.' }").succeeds();
    assert_eq!(greeting(&world), "hello plain");
    world.write("notes", "ignored");
    world.mlpkg(["install", "--locked"]).succeeds().says("up to date");
    world.write("greeting", "hi");
    world.mlpkg(["install", "--locked"]).fails().says("does not match");
    world.mlpkg(["install"]).succeeds();
    assert_eq!(greeting(&world), "hi plain");
}

#[test]
fn a_branch_keeps_its_commit_until_it_is_updated() {
    let world = world();
    let commit = || {
        let script =
            "git init -q; git add .; git -c user.name=a -c user.email=a@example.org commit -qm x";
        world
            .command("sh")
            .args(["-ec", script])
            .current_dir(world.project().join("repo"))
            .succeeds();
    };
    project(&world, "repo/py", "1.0.dev1", "[]", "[]");
    commit();
    let manifest = format!(
        "[pypi]\ndemo = {{ git = 'file://{}/repo', subdirectory = 'py' }}\n",
        world.project().display()
    );
    world.install(&manifest).succeeds();
    assert!(!world.read("mlpkg.lock").contains("file:"));

    world.write("repo/py/greeting", "newer");
    commit();
    world.wheel("other", "1.0").publish();
    world.set_env("MLPKG_HOME", world.path("second"));
    world.install(&format!("{manifest}other = '*'")).succeeds();
    assert_eq!(greeting(&world), "hello plain");
    world.mlpkg(["update", "demo"]).succeeds();
    assert_eq!(greeting(&world), "newer plain");
}

#[test]
fn a_failed_build_names_its_error_and_changes_nothing() {
    let world = world();
    publish_sdist(&world, "1.0", "[]", "[]");
    world.install("[pypi]\ndemo = '*'").succeeds();
    let lock = world.read("mlpkg.lock");
    (world.install("[pypi]\ndemo = { build = { before = 'rm greeting' } }").fails())
        .says("FileNotFoundError")
        .says("the whole log is");
    assert_eq!((world.read("mlpkg.lock"), greeting(&world)), (lock, "hello plain".into()));
}

#[test]
fn a_project_that_needs_itself_to_build_is_refused() {
    let world = world();
    publish_sdist(&world, "1.0", "[]", "['demo']");
    world.install("[pypi]\ndemo = '*'").fails().says("demo needs itself");
}

#[test]
fn a_project_of_another_name_is_refused() {
    let world = world();
    project(&world, "folder", "1.0", "[]", "[]");
    world
        .install("[pypi]\nother = { path = 'folder' }")
        .fails()
        .says("it holds the project `demo`");
}

#[test]
fn another_platform_is_locked_without_running_its_python() {
    let world = world();
    let foreign = if cfg!(target_arch = "aarch64") { "linux-64" } else { "linux-aarch64" };
    world.python().field("subdir", foreign).publish();
    publish_sdist(&world, "1.0", "[]", "[]");
    world.manifest(&format!("platforms = ['{foreign}']\n[pypi]\ndemo = '*'"));
    world.mlpkg(["lock"]).fails().says("cannot run here");
    world.manifest("platforms = ['linux-64', 'linux-aarch64']\n[pypi]\ndemo = '*'");
    world.mlpkg(["lock"]).succeeds();
    assert_eq!(world.read("mlpkg.lock").matches("[[closure.sdist]]").count(), 2);
}

#[test]
fn an_sdist_may_be_a_path_or_an_address() {
    let world = world();
    publish_sdist(&world, "1.0", "[]", "[]");
    let server = world.serve();
    let url = server.url_of("pypi/files/demo-1.0.tar.gz");
    for place in ["path = 'sdist.tar.gz'".into(), format!("url = '{url}'")] {
        world.install(&format!("[pypi]\ndemo = {{ {place} }}")).succeeds();
        assert_eq!(greeting(&world), "hello plain");
        assert!(!world.read("mlpkg.lock").contains("127.0.0.1"));
    }
    assert!(!server.requests().iter().any(|path| path.contains("simple")));
}

#[test]
fn a_build_requirement_follows_the_main_closure() {
    let world = world();
    for version in ["1.0", "2.0", "3.0"] {
        world
            .wheel("framework", version)
            .file("framework.py", format!("VERSION = '{version}'"))
            .publish();
    }
    project(&world, "demo", "1.0", "['framework==' + __import__('framework').VERSION]", "[]");
    let system = world.read("demo/pyproject.toml");
    world.write("demo/pyproject.toml", system.replace("[]", "['framework']"));
    for version in ["1.0", "2.0"] {
        let manifest = format!("[pypi]\nframework = '{version}'\ndemo = {{ path = 'demo' }}");
        world.install(&manifest).succeeds().says("Building demo-1.0");
        assert!(!world.read("mlpkg.lock").contains("framework-3.0"));
    }

    world.write("demo/pyproject.toml", system.replace("[]", "['framework==9']"));
    world.mlpkg(["list"]).succeeds().says("a local project has changed").says("demo-1.0 is impure");
    world.mlpkg(["install"]).fails().says("framework");
    world
        .install("[pypi]\ndemo = { path = 'demo', build = { requires = ['framework'] } }")
        .succeeds();
}

#[test]
fn projects_that_are_examined_at_once_wait_for_no_other_mlpkg() {
    let world = world();
    let names = ["one", "two", "three"];
    for name in names {
        project(&world, name, "1", "[]", "[]");
        let settings = format!("{name}/settings.py");
        world.write(&settings, world.read(&settings).replace("demo", name));
    }
    let manifest = names.map(|name| format!("pypi.{name}.path = '{name}'\n")).concat();
    world.install(&manifest).succeeds().never_says("Waiting");
}
