//! How packages become a prefix.

use crate::support::{PLACEHOLDER, World, host_python};

const PREFIX: &str = "\n[env]\nPREFIX = '{prefix}'";

/// Compiles C with the host's compiler.
fn compile(world: &World, output: &str, source: &str, flags: &[&str]) -> Vec<u8> {
    world.write("source.c", source);
    world.command("cc").args(["source.c", "-fPIC", "-o", output]).args(flags).succeeds();
    fs_err::read(world.project().join(output)).unwrap()
}

#[test]
fn both_formats_give_the_same_object() {
    let world = World::new();
    let package = |version| {
        let package = world.conda("a", version).script("bin/a", "").file("share/é x", PLACEHOLDER);
        package.placeholder("share/é x").symlink("share/dangling", "../lib/later")
    };
    package("1").publish();
    package("2").tar_bz2().publish();
    package("3").tar_bz2().has_prefix().publish();
    let hashes = ["1", "2", "3"].map(|version| {
        world.install(&format!("packages.a = '{version}'")).succeeds();
        let object = world.object(&format!("a-{version}"));
        assert!(!object.join("info").exists());
        object.file_name().unwrap().to_str().unwrap()[..32].to_string()
    });
    assert_eq!([&hashes[0]; 2], [&hashes[1], &hashes[2]]);
}

#[test]
fn placeholders_become_the_prefix_in_the_environment_only() {
    let world = World::new();
    let source = format!(
        "#include <stdio.h>\nint main() {{ puts(\"{PLACEHOLDER}/a:{PLACEHOLDER}/b\"); puts(\"end\"); }}"
    );
    let package = world.conda("a", "1").executable("bin/a", compile(&world, "a", &source, &[]));
    let package = package.binary_placeholder("bin/a", PLACEHOLDER).file("etc/other", PLACEHOLDER);
    package.file("etc/conf", format!("at {PLACEHOLDER}/x")).placeholder("etc/conf").publish();
    world.install(&format!("packages.a = '*'{PREFIX}")).succeeds();

    let prefix = world.sh("echo $PREFIX");
    assert_eq!(world.sh("a"), format!("{prefix}/a:{prefix}/b\nend"));
    assert_eq!(world.sh("cat $PREFIX/etc/conf"), format!("at {prefix}/x"));
    assert_eq!(world.sh("cat $PREFIX/etc/other"), PLACEHOLDER);
    assert_eq!(world.read(world.object("a-1").join("etc/conf")), format!("at {PLACEHOLDER}/x"));
}

#[test]
fn a_prefix_too_long_for_a_binary_placeholder_is_refused() {
    let world = World::new();
    let old = world.conda("old", "1").file("lib/old.so", "/opt/short\0").tar_bz2().has_prefix();
    old.binary_placeholder("lib/old.so", "/opt/short").publish();
    let output = world.install("packages.old = '*'").fails();
    output.says("lib/old.so of old-1").says("set MLPKG_HOME to a path that is at least");
    world.mlpkg(["path"]).fails();
}

#[test]
fn scripts_run_from_a_long_or_spaced_home() {
    for home in ["x".repeat(130), "my store".into()] {
        let world = World::new();
        world.set_env("MLPKG_HOME", world.path(home));
        world.python().publish();
        let body =
            "'''Doc.'''\nfrom __future__ import division\nimport sys\nprint(__doc__, sys.argv[1:])";
        let script = format!("#!{PLACEHOLDER}/bin/python\n{body}");
        let package = world.conda("a", "1").executable("bin/a", script).placeholder("bin/a");
        let package = package.script("bin/own-sh", r#"exec /bin/sh "$@""#);
        let other = format!("#!{PLACEHOLDER}/bin/own-sh\necho other");
        package.executable("bin/other", other).placeholder("bin/other").publish();
        world.conda("tool", "1").script("bin/tool", "echo tool").publish();
        let wheel = world.wheel("w", "1").file("w.py", "def main(): print('w')");
        wheel.entry_point("w = w:main").publish();

        world
            .install(&format!("packages.a = '*'\ntools.tool = '*'\npypi.w = '*'{PREFIX}"))
            .succeeds();
        assert_eq!(world.sh("a 'b c'; w; other; tool"), "Doc. ['b c']\nw\nother\ntool");
        let first_lines = world.sh(r#"cd "$PREFIX/bin"; head -qn1 a w other"#);
        assert!(first_lines.lines().all(|line| line.len() <= 127), "{first_lines}");
    }
}

#[test]
fn noarch_python_lands_in_the_closures_python() {
    let world = World::new();
    world.python().publish();
    let module = "class App:\n    def run():\n        print('ran')\n        return 3";
    let package = world.conda("a", "1").noarch().file("site-packages/a/cli.py", module);
    let package = package.script("python-scripts/helper", "echo helped").file("share/a", "data");
    package.entry_point("a = a.cli:App.run").publish();
    world.install("packages.a = '*'").succeeds();
    world.mlpkg(["run", "a"]).exits(3).prints("ran");
    assert_eq!(world.sh("helper"), "helped");
    assert_eq!(world.read(world.profile().join("share/a")), "data");
}

#[test]
fn a_wheels_data_goes_to_its_places_and_record_follows() {
    let world = World::new();
    world.python().publish();
    let wheel = world.wheel("w", "1").file("w/__init__.py", "def main(): pass");
    let wheel = wheel.data("scripts/s", "#!python\nimport pure, plat; print('script')");
    let wheel = wheel.data("purelib/pure.py", "").data("platlib/plat.py", "");
    let wheel = wheel.data("data/share/w,1.txt", "data").data("headers/w.h", "header");
    wheel.entry_point("w = w:main").publish();
    world.install("pypi.w = '*'").succeeds();

    assert_eq!(world.sh("s"), "script");
    let header = format!("include/python{}/w/w.h", host_python().series);
    assert_eq!(world.read(world.profile().join(header)), "header");
    let script = "
import base64, hashlib, importlib.metadata as metadata
for file in metadata.files('w'):
    digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_binary()).digest())
    assert not file.hash or file.hash.value == digest.decode().rstrip('='), file
    print(file)
print(metadata.distribution('w').read_text('INSTALLER'))";
    let output = world.mlpkg(["run", "python", "-c", script]).succeeds();
    output
        .prints("../../../bin/s\n")
        .prints("../../../bin/w\n")
        .prints("/share/w,1.txt")
        .prints("mlpkg");
}

#[test]
fn a_wheels_libraries_find_the_closures_and_not_the_current_folders() {
    let world = World::new();
    world.python().publish();
    let library = |value| {
        let source = format!("int answer() {{ return {value}; }}");
        compile(&world, "libanswer.so", &source, &["-shared", "-Wl,-soname,libanswer.so"])
    };
    world.conda("answer", "1").file("lib/libanswer.so", library(42)).publish();
    library(0);
    let runpath = format!("-Wl,--enable-new-dtags,-rpath,:{}", world.project().display());
    let source = "int answer(); int ask() { return answer(); }";
    let extension = compile(&world, "ask.so", source, &["-shared", "-L.", "-lanswer", &runpath]);
    world.wheel("w", "1").file("w/deep/ask.so", extension).publish();

    world.install("pypi.w = '*'").succeeds();
    world.mlpkg(["check"]).fails().prints("missing: libanswer.so");
    world.install("packages.answer = '*'\npypi.w = '*'").succeeds();
    world.mlpkg(["check"]).succeeds();
    let ask = "import ctypes, w; print(ctypes.CDLL(w.__path__[0] + \"/deep/ask.so\").ask())";
    assert_eq!(
        world.sh(&format!("python -c '{ask}'; echo ${{LD_LIBRARY_PATH-unset}}")),
        "42\nunset"
    );
}

#[test]
fn activation_gives_variables_and_nothing_else_runs() {
    let world = World::new();
    let trace = world.path("trace");
    let script = "echo noise; words=(a \"$PRESET\"); export WORDS=\"${words[*]}\" LINES_='1\n2'\n\
        export A_HOME=$CONDA_PREFIX/a PATH=$CONDA_PREFIX/opt:$PATH PYTHONPATH=/a:$PYTHONPATH\n\
        export LD_LIBRARY_PATH=$CONDA_PREFIX/lib CONDA_BACKUP_CC=cc; return 1";
    let package = world.conda("a", "1").file("etc/conda/activate.d/a.sh", script);
    let package = package.file("etc/conda/env_vars.d/a.json", r#"{"PRESET": "$(b)"}"#);
    let package = package.script("bin/.a-post-link.sh", &format!("touch {}", trace.display()));
    package.script("opt/extra", "echo extra").publish();
    let output = world.install(&format!("packages.a = '*'{PREFIX}")).succeeds();
    output.says("LD_LIBRARY_PATH").says("install scripts of a-1").never_says("noise");

    world.set_env("PYTHONPATH", "/mine");
    let script = r#"test "$A_HOME" = "$PREFIX/a"; extra
        echo "$WORDS|$LINES_|$PYTHONPATH|${LD_LIBRARY_PATH-}${CONDA_BACKUP_CC-}|""#;
    assert_eq!(world.sh(script), "extra\na $(b)|1\n2|/a:/mine||");
    assert!(!trace.exists());
}

#[test]
fn an_activation_script_that_ends_the_shell_is_named() {
    let world = World::new();
    let package = world.conda("a", "1").file("etc/conda/activate.d/fine.sh", "");
    package.file("etc/conda/activate.d/rude.sh", "echo no licence; exit 1").publish();
    world.install("packages.a = '*'").fails().says("rude.sh").says("no licence").says("hint: ");
}

#[test]
fn a_contested_path_has_a_stated_winner() {
    let world = World::new();
    world.python().publish();
    let package = |name: &str| {
        let package = world.conda(name, "1").noarch().file("share/same", "same");
        package.file("site-packages/both.py", format!("print('{name}')"))
    };
    package("z").publish();
    package("a").depends("z").publish();
    world.wheel("w", "1").file("both.py", "print('w')").publish();

    let output = world.install("packages.a = '*'").succeeds();
    output.says("z-1 and a-1 both have").says("both.py; a-1 wins");
    assert_eq!(world.sh("python -c 'import both'"), "a");
    world.install("packages.a = '*'\npypi.w = '*'").succeeds().says("w-1 wins");
    assert_eq!(world.sh("python -c 'import both'"), "w");
}

#[test]
fn a_file_where_another_package_has_a_folder_is_a_named_conflict() {
    let world = World::new();
    world.conda("a", "1").file("share/x", "").publish();
    world.conda("b", "1").file("share/x/y", "").publish();
    let output = world.install("packages = { a = '*', b = '*' }").fails();
    output.says("share/x is a file in a-1 and a folder in b-1");
}

#[test]
fn symlinks_reach_into_neighbouring_packages() {
    let world = World::new();
    world.conda("a", "1").symlink("lib64", "lib").symlink("lib/b.so", "b.so.1").publish();
    world.conda("b", "1").file("lib64/b.so.1", "library").publish();
    world.conda("empty", "1").publish();
    world.install("packages = { a = '*', b = '*', empty = '*' }").succeeds();
    assert_eq!(world.read(world.profile().join("lib/b.so")), "library");
    world.mlpkg(["verify"]).succeeds();
}

#[test]
fn a_package_cannot_write_through_its_own_symlink() {
    let world = World::new();
    let package = world.conda("a", "1").symlink("out", world.project().to_str().unwrap());
    package.file("out/escaped", "").publish();
    world.install("packages.a = '*'").fails().says("a-1");
    assert!(!world.project().join("escaped").exists());
}
