//! How the fixture was made, and how a later release can make one to stand beside it.

use mlpkg::formats::digest::Sha256;

use super::fixture::in_place;
use crate::support::{PLACEHOLDER, World};

/// Only sandboxed builds reach a cache, and the sandbox has no Python. There this script answers
/// for the build backend, with files that the project brings along.
const PYTHON: &str = r#"if [ -x /usr/bin/python3 ]; then
    PYTHONPATH=${0%/bin/*}/lib/python3.11/site-packages exec /usr/bin/python3 "$@"
fi
case $2 in
requires) touch "$3/answer" ;;
metadata) cp METADATA "$3/answer" ;;
wheel) cp ./*.whl "$3" ;;
esac"#;

const MANIFEST: &str = r#"platforms = ["linux-64"]

[packages]
python = "3.11"
made = { version = "1", source = true }

[pypi]
wheeled = "*"
packed = "*"
nearby = { path = "nearby" }

[tools]
greeter = "1"
plain = "1"

[env]
FROM_MANIFEST = "manifest"
"#;

const PRESENTING_RECIPE: &str = r#"description = "Presents `greet` with a word from a companion"
packages = ["greeter-impl@{version}"]

[companions]
words = ["words"]

[[wrap]]
commands = ["greet"]
args = ["{words}/share/word"]
env = { MARK = "!" }

[env]
FROM_RECIPE = "recipe"
"#;

/// Its tool makes the presenting recipe a part of the build's derivation.
const SOURCE_RECIPE: &str = r#"name = "made"
version = "1"

[[source]]
url = "file:///nowhere/made-1.tar.gz"
sha256 = "SHA256"

[packages]
library = "1"

[build]
tools = ["greeter@1"]
patches = ["french.patch"]
env = { FLAVOUR = "mint" }
script = '''
mkdir $PREFIX/bin
echo "$(cat greeting) $FLAVOUR $(greet)" >$PREFIX/greeting
printf '#!/bin/sh\ncat %s/greeting\n' $PREFIX >$PREFIX/bin/made
chmod +x $PREFIX/bin/made
'''

[checks]
runs = "made"
"#;

/// The manifest changes after the last install. So only `allow` vouches for it, and the next
/// install has to look for every object. `gc` takes the seed out of the store.
const COMMANDS: &str = r#"
mlpkg lock -f ../seed/seed.toml
mlpkg install
mlpkg install tool:plain@2
mlpkg cache keygen ../key >../key.pub
mlpkg cache push ../cache --key ../key
echo '# This line is in no generation.' >>mlpkg.toml
mlpkg allow
mlpkg gc
rm -r ../mirror/conda/seed ../mlpkg/cache/*
cd ..
tar --owner=0 --group=0 --numeric-owner --sort=name -czf fixture.tar.gz \
    cache key.pub mirror mlpkg project seed
"#;

fn publish_conda_packages(world: &World) {
    let python = world.conda("python", "3.11.2").script("bin/python", PYTHON);
    python.file("lib/python3.11/os.py", "").publish();
    let library = world.conda("library", "1").script("bin/library", &format!("echo {PLACEHOLDER}"));
    library.placeholder("bin/library").publish();
    world.conda("greeter-impl", "1").script("bin/greet", r#"echo "$(cat "$1")$MARK""#).publish();
    world.conda("words", "1").file("share/word", "welcome").publish();
    for version in ["1", "2"] {
        world.conda("plain", version).script("bin/plain", &format!("echo {version}")).publish();
    }
}

/// Its command prints its name.
fn publish_wheel(world: &World, name: &str) -> std::path::PathBuf {
    let module = format!("def main(): print('{name}')\n");
    let wheel = world.wheel(name, "1").file(&format!("{name}.py"), module);
    wheel.entry_point(&format!("{name} = {name}:main")).publish()
}

fn write_python_project(world: &World, name: &str) {
    let elsewhere = World::new();
    let wheel = fs_err::read(publish_wheel(&elsewhere, name)).unwrap();
    world.write(format!("{name}/{name}-1-py3-none-any.whl"), wheel);
    world.write(format!("{name}/METADATA"), format!("Name: {name}\nVersion: 1\n"));
    let system = "[build-system]\nrequires = []\nbuild-backend = 'unused'\n";
    world.write(format!("{name}/pyproject.toml"), system);
}

/// Packs a folder of the project, and removes it.
fn into_tarball(world: &World, folder: &str) -> Vec<u8> {
    let archive = world.path("tmp/packed.tar.gz");
    world
        .command("tar")
        .args(["--remove-files", "-czf"])
        .args([&archive])
        .args([folder])
        .succeeds();
    fs_err::read(archive).unwrap()
}

fn write_recipes(world: &World) {
    world.write("made-1/greeting", "hello\n");
    let source = into_tarball(world, "made-1");
    let sha256 = Sha256::of(&source).to_string();
    world.write(world.mirror().join("sources").join(&sha256), source);
    world.write("pkgs/made.toml", SOURCE_RECIPE.replace("SHA256", &sha256));
    world.write(
        "pkgs/french.patch",
        "--- a/greeting\n+++ b/greeting\n@@ -1 +1 @@\n-hello\n+salut\n",
    );
    world.write("pkgs/greeter.toml", PRESENTING_RECIPE);
}

#[test]
#[ignore = "it writes a fixture to MLPKG_FIXTURE_OUTPUT, with the binary at MLPKG_FIXTURE_BINARY"]
fn write_a_fixture() {
    let binary = std::env::var("MLPKG_FIXTURE_BINARY").expect("MLPKG_FIXTURE_BINARY is not set");
    let output = std::env::var("MLPKG_FIXTURE_OUTPUT").expect("MLPKG_FIXTURE_OUTPUT is not set");
    let world = World::new();
    // The world's binary is a hard link to cargo's, which must not be written through.
    fs_err::remove_file(world.binary()).unwrap();
    fs_err::copy(binary, world.binary()).unwrap();
    world.seed();
    fs_err::remove_file(world.path("seed/seed.lock")).unwrap();

    publish_conda_packages(&world);
    publish_wheel(&world, "wheeled");
    write_python_project(&world, "nearby");
    write_python_project(&world, "packed");
    world.publish_on_pypi("packed", "packed-1.tar.gz", &into_tarball(&world, "packed"), "");
    write_recipes(&world);
    world.manifest(MANIFEST);

    let said = in_place(&world, COMMANDS).succeeds();
    said.says("Building made-1").says("Building packed-1").says("Building nearby-1");
    fs_err::copy(world.path("fixture.tar.gz"), output).unwrap();
}
