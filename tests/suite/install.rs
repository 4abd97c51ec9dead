//! Installing, and what a failure leaves behind.

use serde_json::json;

use crate::support::server::Fault;
use crate::support::{PLACEHOLDER, SUBDIR, World, host_python};

#[test]
fn conda_packages_and_wheels_run_together() {
    let world = World::new();
    world.python().publish();
    let hello = world.conda("hello", "1.0").script("bin/hello", &format!("echo {PLACEHOLDER}"));
    hello.placeholder("bin/hello").tar_bz2().publish();
    let greet = world.wheel("greet", "2.0").file("greet.py", "def main(): print('hi')");
    greet.entry_point("greet = greet:main").publish();

    world.install("[packages]\npython = '*'\nhello = '1'\n[pypi]\ngreet = '*'").succeeds();
    assert_eq!(world.sh("greet"), "hi");
    assert_eq!(world.sh("hello"), world.sh("python -c 'import sys; print(sys.prefix)'"));
    assert!(world.profile().join(&host_python().site_packages).join("greet.py").is_file());
    assert!(world.read("mlpkg.lock").contains(SUBDIR));
}

/// Generation 1 has `a` 1, and the mirror also has `a` 2, whose file is returned.
fn with_a_generation(world: &World) -> std::path::PathBuf {
    world.conda("a", "1").script("bin/a", "echo one").publish();
    let newer = world.conda("a", "2").script("bin/a", "echo two").publish();
    world.install("[packages]\na = '1'").succeeds();
    newer
}

#[track_caller]
fn fails_and_changes_nothing(world: &World, manifest: &str, complaint: &str) {
    let before = (world.objects(), world.read("mlpkg.lock"));
    let output = world.install(manifest).fails().says(complaint).says("hint: ");
    assert_eq!(output.stdout, "");
    assert_eq!((world.objects(), world.read("mlpkg.lock")), before);
    assert_eq!(world.sh("a"), "one");
    assert_eq!(world.mlpkg(["generations", "--json"]).succeeds().json()[1], json!(null));
    world.mlpkg(["verify"]).succeeds();
}

#[test]
fn a_failed_download_leaves_the_previous_generation() {
    let world = World::new();
    with_a_generation(&world);
    let (server, path) = (world.serve(), format!("/conda/conda-forge/{SUBDIR}/a-2-0.conda"));
    for fault in [Fault::status(404), Fault::status(503), Fault::Cut(0)] {
        server.always(&path, fault);
        fails_and_changes_nothing(&world, "[packages]\na = '2'", "a-2-0.conda");
    }
}

#[test]
fn a_wrong_hash_leaves_the_previous_generation() {
    let world = World::new();
    let newer = with_a_generation(&world);
    let other = world.conda("b", "1").script("bin/a", "echo other").publish();
    fs_err::copy(other, newer).unwrap();
    fails_and_changes_nothing(&world, "[packages]\na = '2'", "SHA-256");
}

#[test]
fn an_unsolvable_manifest_leaves_the_previous_generation() {
    let world = World::new();
    with_a_generation(&world);
    world.conda("b", "1").depends("a >=2").publish();
    fails_and_changes_nothing(&world, "[packages]\na = '1'\nb = '*'", "cannot share a closure");
    fails_and_changes_nothing(&world, "[packages]\na = '3'", "nothing in conda-forge matches");
}

#[test]
fn a_wheel_with_a_wrong_hash_never_enters_the_store() {
    let world = World::new();
    world.python().publish();
    let wheel = world.wheel("w", "1").publish();
    world.manifest("[pypi]\nw = '*'");
    world.mlpkg(["lock"]).succeeds();
    fs_err::copy(world.wheel("other", "1").publish(), wheel).unwrap();
    world.mlpkg(["install"]).fails().says("w-1-py2.py3-none-any.whl").says("SHA-256");
    assert!(!world.objects().iter().any(|name| name.ends_with("-w-1") || name.starts_with('.')));
}

#[test]
fn the_next_install_clears_up_after_one_that_was_killed() {
    let world = World::new();
    with_a_generation(&world);
    let (server, path) = (world.serve(), format!("/conda/conda-forge/{SUBDIR}/a-2-0.conda"));
    server.script(&path, [Fault::Stall(100)]);
    world.manifest("[packages]\na = '2'");
    let mut child = world.mlpkg(["install"]).spawn();
    while !server.requests().contains(&path) {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let has_debris = || world.objects().iter().any(|name| name.starts_with('.'));
    assert!(has_debris());
    assert_eq!(world.sh("a"), "one");

    world.mlpkg(["install"]).succeeds();
    assert!(!has_debris());
    assert_eq!(world.sh("a"), "two");
}

#[test]
fn a_python_that_cannot_run_here_is_explained() {
    let world = World::new();
    let complaint = "echo GLIBC_2.99 not found >&2; exit 1";
    world.python().script(&format!("bin/python{}", host_python().series), complaint).publish();
    world.install("packages.python = '*'").fails().says("GLIBC_2.99").says("under [target]");
}

#[test]
fn a_second_install_does_nothing_and_asks_nobody() {
    let world = World::new();
    with_a_generation(&world);
    let server = world.serve();
    world.mlpkg(["install"]).succeeds().says("up to date");
    world.mlpkg(["install", "-p", "twin", "-f", "mlpkg.toml"]).succeeds().says("generation 1");
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn locked_refuses_a_stale_lock() {
    let world = World::new();
    with_a_generation(&world);
    world.mlpkg(["install", "--locked"]).succeeds();
    world.manifest("[packages]\na = '2'");
    world.mlpkg(["install", "--locked"]).fails().says("mlpkg lock");
    world.mlpkg(["run", "a"]).succeeds().prints("one").says("differs from what is installed");
}

#[test]
fn a_log_gets_a_few_plain_lines() {
    let world = World::new();
    let mut manifest = String::from("[packages]\n");
    for name in (0..20).map(|number| format!("p{number}")) {
        world.conda(&name, "1").file(&format!("share/{name}"), "").publish();
        manifest += &format!("{name} = '*'\n");
    }
    let output = world.install(&manifest).env("TERM", "xterm").succeeds().says("20 packages");
    assert_eq!(output.stdout, "");
    assert!(output.stderr.lines().count() <= 5, "{}", output.stderr);
    assert!(!output.stderr.contains(['\r', '\x1b']), "{:?}", output.stderr);
}

#[test]
fn a_tool_has_a_closure_of_its_own() {
    let world = World::new();
    world.conda("helper", "1").script("bin/helper", "echo helper 1").publish();
    world.conda("helper", "2").script("bin/helper", "echo helper 2").publish();
    world.conda("private", "1").script("bin/private", "").publish();
    let tool = world.conda("tool", "1").depends("helper 1").depends("private");
    let tool = tool.file("etc/conda/activate.d/tool.sh", "export FROM_TOOL=1");
    tool.script("bin/tool", r#"helper; printf '<%s>' "$@""#).publish();

    world.install("[packages]\nhelper = '2'\n[tools]\ntool = '*'").succeeds();
    assert_eq!(world.sh("helper; tool 'a b' '$c'"), "helper 2\nhelper 1\n<a b><$c>");
    assert_eq!(world.sh("command -v private || echo \"absent${FROM_TOOL-}\""), "absent");
}

#[test]
fn a_tool_wins_a_command_from_the_main_closure_but_not_from_another_tool() {
    let world = World::new();
    for name in ["a", "b", "c"] {
        let package = world.conda(name, "1").script("bin/shared", &format!("echo {name}"));
        package.script(&format!("bin/{name}"), "").publish();
    }
    let base = "[packages]\na = '*'\n[tools]\nb = '*'\n";
    world.install(&format!("{base}c = '*'")).fails().says("`b` and `c`").says("`shared`");
    world.install(&format!("{base}c = {{ commands = ['d'] }}")).fails().says("no command `d`");
    world.install(&format!("{base}c = {{ commands = ['c'] }}")).succeeds();
    assert_eq!(world.sh("a; b; c; shared"), "b");
}

#[test]
fn a_recipe_gives_names_arguments_and_variables() {
    let world = World::new();
    world.conda("real-cc", "7.3").script("bin/triplet-cc", r#"echo "$MODE $*""#).publish();
    world.conda("real-cc", "9.0").publish();
    world.conda("root", "1").file("share/root", "the root").publish();
    let recipe = r#"
        packages = ["real-cc@{version}"]
        command-prefixes = ["", "triplet-"]
        companions = { root = ["root"] }
        files = { specs = "the specs" }
        wrap = [{ commands = ["cc"], args = ["{root}/share/root", "{files}/specs"], env = { MODE = "a b" } }]
        env = { CC = "cc", WHO = "recipe", PKG_CONFIG_PATH = ["/recipe"] }
    "#;
    world.write("pkgs/recipes/cc.toml", recipe);
    let manifest = "[tools]\ncc = '7.3'\n[env]\nWHO = 'user'\nPKG_CONFIG_PATH = '/user'";
    world.install(manifest).succeeds();
    world.mlpkg(["gc"]).succeeds();

    let printed = world.sh("$CC x");
    assert_eq!(world.sh("triplet-cc x"), printed);
    let ["a", "b", root, specs, "x"] = printed.split(' ').collect::<Vec<_>>()[..] else {
        panic!("it printed {printed}")
    };
    assert_eq!([world.read(root), world.read(specs)], ["the root", "the specs"]);
    assert_eq!(world.sh("echo $WHO $PKG_CONFIG_PATH ${MODE-unset}"), "user /user:/recipe unset");
}

#[test]
fn the_driver_stub_is_searched_only_on_request() {
    let world = World::new();
    world.conda("cudatoolkit", "10.1").file("lib/libcudart.so", "runtime").publish();
    let stub = world.conda(&format!("cuda-driver-dev_{SUBDIR}"), "12.0");
    stub.file("targets/lib/stubs/libcuda.so", "stub").publish();
    world.install("[packages]\ncuda = '10.1'").succeeds();
    assert_eq!(world.sh("cat $CUDA_HOME/lib/libcudart.so; echo ${LD_LIBRARY_PATH-}"), "runtime");

    let driver = world.write("driver/libcuda.so.1", "real").with_file_name("");
    let show = ["run", "--driver-stub", "sh", "-c", "cat $LD_LIBRARY_PATH/libcuda.so.1"];
    world.mlpkg(show).env("LD_LIBRARY_PATH", driver).succeeds().prints("real");
    let output = world.mlpkg(show).output();
    assert!(
        output.stdout == "stub" || output.stderr.contains("has an NVIDIA driver"),
        "{output:?}"
    );
}

#[test]
fn a_recipe_is_read_as_a_manifest_is() {
    let world = World::new();
    world.conda("a", "1").publish();
    world.write("pkgs/a.toml", "[files]\r\n'bin/hi' = '''\r\n#!/bin/sh\r\necho hi\r\n'''\r\n");
    world.install("packages.a = '*'").succeeds();
    assert_eq!(world.sh("hi"), "hi");
    world.write("pkgs/a.toml", "companions.host = ['a']\nenv.OWN = '{host}'");
    world.install("packages.a = '*'\nenv.USERS = '{host}'").succeeds();
    assert_eq!(world.sh("test -d $OWN; echo $USERS"), "{host}");
    world.write("pkgs/a.toml", "\npackges = []");
    world.mlpkg(["install"]).fails().says("line 2").says("did you mean `packages`?");
    world.write("pkgs/a.toml", "env.PATH = '$PATH:/more'");
    world.mlpkg(["install"]).fails().says("in front of `PATH`");
}
