//! Fixed inputs give fixed objects, so a transform cannot change and keep its `REVISION`.
//!
//! A name covers only an object's contents. The seed and the test Python come from the host, so
//! nothing that they write here may tell which host that was.

use mlpkg::formats::archive::Entry;
use mlpkg::formats::folder::{self, Select};
use mlpkg::formats::relpath::RelPath;
use serde_json::Value;

use crate::support::{PLACEHOLDER, World, host_python};

/// Answers as `compile.py` does, with all that could sway a real compiler in place of bytecode.
const FAKE_PYTHON: &str = r#"#!/bin/bash
frame() { printf '%s\n%s' "${#1}" "$1"; }
while [ "$1" != -c ]; do options="$options $1"; shift; done
modified=$3
frame fake-37
while read -r length; do
    if [ "$length" = 0 ]; then
        printf %s "$answers"
        answers= place_in_batch=
        continue
    fi
    read -r -N "$length" path
    read -r length
    read -r -N "$length" source
    place_in_batch=$((place_in_batch + 1))
    code="$path $place_in_batch $modified$options $PYTHONHASHSEED $PYTHONUTF8 $PYTHONOPTIMIZE $LC_ALL"
    if [ "$source" = $'broken\n' ]; then code=; fi
    answers+=${#code}$'\n'$code
done"#;

/// Prints a .pyc's flags, and then compares it with what the standard library makes of its source.
const COMPARE_BYTECODE: &str = r#"
import marshal, py_compile, sys
source, compiled = sys.argv[1:]
mode = py_compile.PycInvalidationMode.CHECKED_HASH
reference = py_compile.compile(source, "reference.pyc", invalidation_mode=mode, optimize=0)
ours, theirs = (open(path, "rb").read() for path in (compiled, reference))
code = marshal.loads(ours[16:])
print("flags:", int.from_bytes(ours[4:8], "little"))
print("file:", code.co_filename)
print("same header:", ours[:16] == theirs[:16])
print("same code:", code == marshal.loads(theirs[16:]))
"#;

/// This text is itself among the pinned sources.
const BACKEND: &str = r##"
import os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    file = "packed-1-py3-none-any.whl"
    with zipfile.ZipFile(os.path.join(folder, file), "w") as wheel:
        wheel.write("packed.py")
        wheel.writestr("packed-1.data/scripts/script", "#!python\nimport packed\n")
        wheel.writestr("packed-1.dist-info/entry_points.txt", "[console_scripts]\npacked = packed:main\n")
        wheel.writestr("packed-1.dist-info/METADATA", "Name: packed\nVersion: 1\n")
    return file
"##;

/// `PATH` is not recorded, because it holds the name of an object that depends on the seed.
const BUILD_SCRIPT: &str = r#"
mkdir -p $PREFIX/{bin,empty,lib/python3.7/__pycache__}
cp greeting $PREFIX
printf '#!/bin/sh\necho %s %s\n' $PREFIX $DEPS >$PREFIX/bin/made
chmod +x $PREFIX/bin/made
ln -s $PREFIX/bin/made $PREFIX/lib/link
printf '\0%s/lib\0' $DEPS >$PREFIX/lib/binary
printf '!<arch>\n%-16s%-12s%-6s%-6s%-8s%-10s`\nab' a.o/ 1700000000 7 7 644 2 >$PREFIX/lib/liba.a
touch $PREFIX/lib/python3.7/{a.py,a.pyc,__pycache__/a.cpython-37.pyc}
{ pwd; umask; id -u; uname -n; env | grep -v -e ^PATH= -e ^SHLVL= -e ^_= | sort; } >$PREFIX/seen
"#;

/// Asserts that the store has made the object `name`, at `revision` of the code in `module`.
#[track_caller]
fn assert_made(world: &World, module: &str, revision: u64, name: &str) {
    let (_, label) = name.split_once('-').unwrap();
    let mut made = Vec::new();
    for entry in fs_err::read_dir(world.store().join("derivations")).unwrap() {
        let record: Value = serde_json::from_str(&world.read(entry.unwrap().path())).unwrap();
        if record["derivation"]["label"] == label {
            let revision = record["derivation"]["revision"].as_u64().unwrap();
            made.push((revision, record["object"].as_str().unwrap().to_string()));
        }
    }
    assert!(
        made.contains(&(revision, name.into())),
        "revision {revision} of `{module}` gave {name}, and now the revisions and names are {made:?}\n\
         hint: stores and caches hold the old object, so if the change is meant, raise the REVISION \
         of `{module}`, and then update the revision and the name in this test"
    );
}

/// The least that passes for an ELF library which needs another and has a path to search for it.
/// A compiler's output would differ from host to host.
fn elf_library() -> Vec<u8> {
    let strings = b"\0libother.so\0/host/lib:$ORIGIN/own\0";
    let dynamic_at = 64 + 2 * 56;
    let dynamic_size = 5 * 16;
    let strings_at = dynamic_at + dynamic_size;
    let size = strings_at + strings.len() as u64;
    let header = [
        u64::from_le_bytes(*b"\x7fELF\x02\x01\x01\0"),
        0,
        1 << 32 | 62 << 16 | 3, // It is a shared object for x86-64.
        0,
        64, // The segments follow the header.
        0,
        56 << 48 | 64 << 32, // These are the sizes of a segment and of the header.
        2,                   // There are two segments, and no sections.
    ];
    let load = [6 << 32 | 1, 0, 0, 0, size, size, 4096];
    let dynamic = [6 << 32 | 2, dynamic_at, dynamic_at, dynamic_at, dynamic_size, dynamic_size, 8];
    // The tags are NEEDED, RUNPATH, STRTAB, STRSZ and NULL.
    let entries = [1, 1, 29, 13, 5, strings_at, 10, strings.len() as u64, 0, 0];
    let words = [&header[..], &load, &dynamic, &entries].concat();
    words.into_iter().flat_map(u64::to_le_bytes).chain(*strings).collect()
}

fn world_with_fake_python() -> World {
    let world = World::new();
    let python = world.conda("python", "3.7.5").executable("bin/python", FAKE_PYTHON);
    python.file("lib/python3.7/os.py", "").publish();
    world
}

/// The project `packed` is in `folder`. Its build needs the host's Python, and so has no sandbox.
fn world_with_python_project(folder: &str) -> World {
    let world = World::new();
    world.seed();
    world.python().publish();
    world.set_env("MLPKG_NO_SANDBOX", "1");
    let system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    world.write(format!("{folder}/pyproject.toml"), system);
    world.write(format!("{folder}/backend.py"), BACKEND);
    world.write(format!("{folder}/packed.py"), "def main(): pass\n");
    world
}

/// Packs a folder of the project.
fn tarball(world: &World, folder: &str) -> Vec<u8> {
    world.command("tar").args(["czf", "packed.tar.gz", folder]).succeeds();
    fs_err::read(world.project().join("packed.tar.gz")).unwrap()
}

#[test]
fn a_conda_package_keeps_its_name() {
    let world = world_with_fake_python();
    world
        .conda("native", "1")
        .script("bin/native", &format!("echo {PLACEHOLDER}"))
        .placeholder("bin/native")
        .file("lib/binary", format!("\0{PLACEHOLDER}/lib\0"))
        .binary_placeholder("lib/binary", PLACEHOLDER)
        .file("lib/libnative.so.1", elf_library())
        .symlink("lib/libnative.so", "libnative.so.1")
        .publish();
    world
        .conda("portable", "1")
        .noarch()
        .file("site-packages/portable.py", "def main(): pass\n")
        .file("site-packages/portable.pyc", "stale")
        .file("site-packages/__pycache__/portable.cpython-36.pyc", "stale")
        .script("python-scripts/script", "true")
        .entry_point("portable = portable:main")
        .publish();
    world.install("[packages]\nnative = '1'\nportable = '1'").succeeds();
    assert_made(&world, "unpack_conda", 2, "gfeb7jr5iy6xu66ul3fyl7posq4hwn33-native-1");
    assert_made(&world, "unpack_conda", 2, "mzcn7xprd2cnfdydsjxiuk7ygmoreyz7-portable-1");
}

#[test]
fn a_wheel_keeps_its_name() {
    let world = world_with_fake_python();
    world
        .wheel("wheeled", "1")
        .file("wheeled/__init__.py", "def main(): pass\n")
        .file("wheeled/__pycache__/__init__.cpython-36.pyc", "stale")
        .file("wheeled/native.so", elf_library())
        .data("scripts/in-python", "#!python -u\nimport wheeled\n")
        .data("scripts/in-sh", "#!/bin/sh\n")
        .data("headers/wheeled.h", "")
        .data("data/share/wheeled.txt", "data\n")
        .data("platlib/beside.py", "")
        .entry_point("wheeled = wheeled:main")
        .publish();
    world.install("[pypi]\nwheeled = '*'").succeeds();
    let library = world.object("wheeled-1").join("site-packages/wheeled/native.so");
    assert_ne!(fs_err::read(library).unwrap(), elf_library(), "its search path was not rewritten");
    assert_made(&world, "unpack_wheel", 2, "ubx2oatfwasscak4dsa5pn4nnlyb64bc-wheeled-1");
}

#[test]
fn bytecode_keeps_its_name() {
    let world = world_with_fake_python();
    let mut wheel = world.wheel("modules", "1").file("modules/template.py", "broken\n");
    // A real compiler's output depends on what it compiled before, so there are two batches.
    for number in 0..210 {
        wheel = wheel.file(&format!("modules/number_{number}.py"), "pass\n");
    }
    wheel.publish();
    world.install("[pypi]\nmodules = '*'").succeeds();
    assert_made(&world, "bytecode", 3, "bryefawvgqolccuzcn5d6g62xuwhppx5-modules-1-bytecode");
}

/// The fake Python never runs `compile.py`, and the bytes from a real one depend on its version.
#[test]
fn real_bytecode_is_unoptimised_with_a_checked_hash_and_a_relative_path() {
    let world = World::new();
    world.python().publish();
    world.wheel("real", "1").file("real.py", "'A docstring.'\nassert __name__\n").publish();
    world.install("[pypi]\nreal = '*'").succeeds();
    let tag = host_python().tag.replace("cp", "cpython-");
    let source = world.object("real-1").join("site-packages/real.py");
    let cached = format!("site-packages/__pycache__/real.{tag}.pyc");
    let compiled = world.object("real-1-bytecode").join(cached);
    let python = world.command(&host_python().executable).args(["-c", COMPARE_BYTECODE]);
    assert_eq!(
        python.args([source, compiled]).succeeds().stdout,
        "flags: 3\nfile: site-packages/real.py\nsame header: True\nsame code: True\n",
        "if the change is meant, raise the REVISION of `bytecode` and of `environment`"
    );
}

#[test]
fn an_sdist_and_its_build_keep_their_names() {
    let world = world_with_python_project("packed-1");
    world.publish_on_pypi("packed", "packed-1.tar.gz", &tarball(&world, "packed-1"), "");
    world.install("[pypi]\npacked = '*'").succeeds();
    assert_made(&world, "sources", 1, "qmgpma7ig6qkncqfzw76im3yl2hlx6oq-source");
    assert_made(&world, "build", 1, "cxls3d5bh54htqis5cznscerjjzllwji-packed-1");
}

#[test]
fn a_patched_source_build_keeps_its_name() {
    let world = World::new();
    world.seed();
    world.write("made-1/greeting", "hello\n");
    world.write_script("made-1/configure", "true");
    let archive = world.write("made-1.tar.gz", tarball(&world, "made-1"));
    let sha256 = mlpkg::formats::digest::Sha256::of_file(&archive).unwrap();
    world.mlpkg(["source", "add", "made-1.tar.gz"]).succeeds();
    world.write(
        "pkgs/french.patch",
        "--- a/greeting\n+++ b/greeting\n@@ -1 +1 @@\n-hello\n+salut\n",
    );
    let recipe = format!(
        "name = 'made'\nversion = '1'\n\
         [[source]]\nmanual = 'The test adds it.'\nsha256 = '{sha256}'\n\
         [build]\npatches = ['french.patch']\nscript = '''{BUILD_SCRIPT}'''"
    );
    world.write("pkgs/made.toml", recipe);
    let manifest = "[packages]\nmade = { version = '1', source = true }";
    world.install(manifest).args(["--jobs", "1"]).succeeds();
    assert_eq!(world.read(world.object("made-1").join("greeting")), "salut\n");
    assert_made(&world, "sources", 1, "qqw5y26r4nbseeanqfhypnpfckef6bu3-source");
    assert_made(&world, "build", 1, "viga5c2oq7t3y3yie3o7stt2xx7lqmtg-made-1");
}

#[test]
fn a_local_folder_keeps_its_hash_in_the_lock() {
    let world = world_with_python_project("local");
    world.write_script("local/executable", "true");
    fs_err::os::unix::fs::symlink("packed.py", world.project().join("local/link")).unwrap();
    fs_err::create_dir(world.project().join("local/empty")).unwrap();
    world.write("local/.gitignore", "*.log\n!kept.log\n/build/\n");
    world.write("local/sub/.gitignore", "nested\n");
    // Only the folder's own `.gitignore` files have a say.
    world.write(".gitignore", "*.txt\n");
    world.write("local/.ignore", "*.txt\n");
    world.write("local/.git/info/exclude", "*.txt\n");
    world.write(world.path("home/.config/git/ignore"), "*.txt\n");
    // `sub/` comes before `sub.txt` in the walk, though not in an order of whole paths.
    let counted = [".hidden", "Upper", "kept.log", "nested", "sub.txt", "sub/build/file"];
    let ignored = ["build/file", "dropped.log", "sub/dropped.log", "sub/nested"];
    let litter = [
        ".mypy_cache/file",
        ".tox/file",
        ".venv/file",
        "mlpkg.lock",
        "mlpkg.toml",
        "packed.egg-info/file",
        "sub/__pycache__/file",
    ];
    for path in [&counted[..], &ignored, &litter].concat() {
        world.write(format!("local/{path}"), path);
    }

    let local = world.project().join("local");
    let mut read = Vec::new();
    let mut note = |path: RelPath, _: Entry| {
        read.push(path.to_string());
        Ok(())
    };
    folder::read(&local, Select::Sources, &mut note).unwrap();
    for path in [&counted[..], &ignored, &litter].concat() {
        assert_eq!(read.contains(&path.into()), counted.contains(&path), "{path}");
    }
    let hash = "9e10a0a24d00a50462f4a3a8aa6e2f04af63c20e9dc64435e28bcf9e8ed2f8f2";
    assert_eq!(
        folder::hash_sources(&local).unwrap().to_string(),
        hash,
        "every format-1 lock with a folder would go stale; a new rule needs a new lock format"
    );

    // Where git has no further rules, format 2 has the same hash.
    mlpkg::disk::remove_tree(&local.join(".git")).unwrap();
    world.manifest("[pypi]\npacked = { path = 'local' }");
    world.mlpkg(["lock"]).succeeds();
    assert!(world.read("mlpkg.lock").contains(hash));
    assert_made(&world, "sources", 1, "gblmc3en7lkokcq6rvi47374besc2fmq-source");
}
