//! `mlpkg mirror`: a folder that replaces every origin.

use mlpkg::disk::remove_tree;
use mlpkg::formats::digest::Sha256;
use serde_json::Value;

use crate::support::World;

/// Leaves the world with an empty store, no origin, and the variables that `printed` sets.
fn cut_off(world: &World, printed: &str) {
    remove_tree(&world.mirror()).unwrap();
    remove_tree(&world.store()).unwrap();
    for line in printed.lines() {
        let (name, value) = line.strip_prefix("export ").unwrap().split_once('=').unwrap();
        world.set_env(name, value.trim_matches('\''));
    }
}

fn records(world: &World, subdir: &str) -> Value {
    let text = world.read(format!("saved/conda/conda-forge/{subdir}/repodata.json"));
    serde_json::from_str::<Value>(&text).unwrap()["packages.conda"].take()
}

#[test]
fn a_lock_installs_and_resolves_from_the_folder_alone() {
    let world = World::new();
    world.python().publish();
    world.conda("a", "1").field("build_number", 7).script("bin/a", "echo a").tar_bz2().publish();
    world.conda("tool", "1").field("build_number", 7).script("bin/tool", "echo tool").publish();
    world.conda("unused", "1").publish();
    world.wheel("demo", "1+x").requires_python(">=3").file("demo.py", "print('demo')").publish();
    world.manifest("[packages]\npython = '*'\na = '*'\n[pypi]\ndemo = '*'\n[tools]\ntool = '*'");
    world.mlpkg(["mirror", "saved"]).fails().says("run `mlpkg lock`");
    world.mlpkg(["lock"]).succeeds();
    let printed = world.mlpkg(["mirror", "saved"]).succeeds().says("Added 4 of 4 files").stdout;
    assert!(world.read("saved/pypi/simple/demo/index.html").contains("python=\"&gt;=3\""));
    let listed = records(&world, mlpkg::formats::platform::Platform::host().unwrap().as_str());
    let tool =
        listed.as_object().unwrap().values().find(|record| record["name"] == "tool").unwrap();
    assert_eq!(tool["build_number"], 7);

    cut_off(&world, &printed);
    let lock = world.read("mlpkg.lock");
    fs_err::remove_file(world.project().join("mlpkg.lock")).unwrap();
    world.mlpkg(["install", "--offline"]).succeeds();
    assert_eq!(world.read("mlpkg.lock"), lock);
    assert_eq!(world.sh("a; tool; python -c 'import demo'"), "a\ntool\ndemo");
}

#[test]
fn every_platform_is_saved() {
    let world = World::new();
    for subdir in ["linux-64", "linux-aarch64"] {
        world.conda("a", "1").field("subdir", subdir).publish();
    }
    world.manifest("platforms = ['linux-64', 'linux-aarch64']\n[packages]\na = '*'");
    world.mlpkg(["lock"]).succeeds();
    world.mlpkg(["mirror", "saved"]).succeeds().says("Added 2 of 2 files");
    for subdir in ["linux-64", "linux-aarch64"] {
        assert_eq!(records(&world, subdir).as_object().unwrap().len(), 1);
    }
}

#[test]
fn a_build_finds_its_seed_its_tools_and_its_sources() {
    let world = World::new();
    world.seed();
    world.conda("helper", "1").script("bin/helper", "cat \"$@\"").publish();
    let (public, private) = (Sha256::of("public\n"), Sha256::of("private\n"));
    world.write(world.mirror().join(format!("sources/{public}")), "public\n");
    let recipe = format!(
        "name = 'a'\nversion = '1'\n\
         [[source]]\nurl = 'http://127.0.0.1:1/a'\nsha256 = '{public}'\npath = 'one'\n\
         [[source]]\nmanual = 'Ask for it.'\nsha256 = '{private}'\npath = 'two'\n\
         [build]\nscript = 'mkdir $PREFIX/share; helper one two > $PREFIX/share/out'\n\
         tools = ['helper']"
    );
    world.write("pkgs/a.toml", recipe);
    world.manifest("[packages]\na = { source = true }");
    world.mlpkg(["lock"]).succeeds();
    world.mlpkg(["mirror", "saved"]).fails().says("a source of a-1").says("mlpkg source add");
    world.mlpkg(["source", "add"]).args([world.write("private", "private\n")]).succeeds();
    let printed = world.mlpkg(["mirror", "saved"]).succeeds().stdout;

    cut_off(&world, &printed);
    world.mlpkg(["install", "--offline", "--locked"]).succeeds().says("Building a-1");
    assert_eq!(world.read(world.profile().join("share/out")), "public\nprivate\n");
}

#[test]
fn what_has_its_own_address_is_found_by_its_hash() {
    let (world, elsewhere) = (World::new(), World::new());
    let server = elsewhere.serve();
    world.python().publish();
    elsewhere.conda("a", "1").channel("private").script("bin/a", "echo a").publish();
    elsewhere.wheel("listed", "1").file("listed.py", "").publish();
    let direct = elsewhere.wheel("direct", "1").file("direct.py", "").publish();
    let direct = direct.file_name().unwrap().display();
    let base = server.url();
    world.manifest(&format!(
        "channels = ['{base}conda/private', 'conda-forge']\nindexes = ['{base}pypi/simple']\n\
         [packages]\npython = '*'\na = '*'\n[pypi]\nlisted = '*'\n\
         direct = {{ url = '{base}pypi/files/{direct}' }}"
    ));
    world.mlpkg(["lock"]).succeeds();
    let printed = world.mlpkg(["mirror", "saved"]).succeeds().stdout;

    cut_off(&world, &printed);
    let before = server.requests();
    world.mlpkg(["install"]).succeeds();
    assert_eq!(world.sh("python -c 'import direct, listed'; a"), "a");
    assert_eq!(server.requests(), before);
}

#[test]
fn a_git_source_is_named_as_not_saved() {
    let world = World::new();
    world.seed();
    let source = format!("git = '/nowhere'\ncommit = '{}'", "0".repeat(40));
    let recipe = format!("name = 'a'\nversion = '1'\n[[source]]\n{source}\n[build]\nscript = ':'");
    world.write("pkgs/a.toml", recipe);
    world.manifest("[packages]\na = { source = true }");
    world.mlpkg(["lock"]).succeeds();
    world.mlpkg(["mirror", "saved"]).succeeds().says("warning: a-1 comes from git");
}

#[test]
fn later_runs_add_and_repair_but_never_replace() {
    let world = World::new();
    let published = world.conda("a", "1").script("bin/a", "echo a").publish();
    let saved = world.project().join("saved").join(published.strip_prefix(world.mirror()).unwrap());
    world.conda("b", "1").script("bin/b", "echo b").publish();
    world.mlpkg(["install", "-p", "first", "a"]).succeeds();
    world.mlpkg(["install", "-p", "second", "b"]).succeeds();
    let mirror = |profile| world.mlpkg(["mirror", "saved", "-p", profile]);
    mirror("first").succeeds().says("Added 1 of 1 file");
    mirror("second").succeeds().says("Added 1 of 1 file");
    mirror("first").succeeds().says("Added 0 of 1 file");
    world.write(&saved, "cut short");
    let printed = mirror("first").succeeds().says("damaged").stdout;

    world.conda("a", "1").script("bin/a", "echo rebuilt").publish();
    world.mlpkg(["install", "-p", "third", "a"]).succeeds();
    mirror("third").fails().says("another file of that name");

    cut_off(&world, &printed);
    world.install("[packages]\na = '*'\nb = '*'").succeeds();
    assert_eq!(world.sh("a; b"), "a\nb");
}

#[test]
fn a_wrong_download_or_a_wrong_name_writes_nothing() {
    let world = World::new();
    let published = world.conda("a", "1").publish();
    world.manifest("[packages]\na = '*'");
    world.mlpkg(["lock"]).succeeds();
    world.write(&published, "something else");
    world.mlpkg(["mirror", "saved"]).fails().says("wrong SHA-256");
    let lock = world.read("mlpkg.lock");
    world.write("mlpkg.lock", lock.replace("file = \"", "file = \"../../../../"));
    world.mlpkg(["mirror", "saved"]).fails().says("not a plain name");
    let found = walkdir::WalkDir::new(world.project().join("saved")).into_iter().flatten();
    let files: Vec<_> = found.filter(|entry| entry.path().is_file()).collect();
    assert_eq!(Vec::from_iter(files.iter().map(|entry| entry.file_name())), [".lock"]);
}
