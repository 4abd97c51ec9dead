//! What works in the folder that an export was unpacked in.

use super::{compile, names_in_zip, remove_store, run, unpack};
use crate::support::{PLACEHOLDER, World, host_python};

const SHOW: &str = r#"
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    const char padding[300000] = {1};
    int main(int count, char **words) {
        printf("%s %s", strrchr(words[0], '/') + 1, getenv(words[1]));
    }"#;

#[test]
fn python_its_scripts_and_its_variables_follow_the_folder() {
    let world = World::new();
    let module = format!("{}/where.py", host_python().site_packages);
    let source = format!(
        "'''Says where.'''\nfrom __future__ import annotations\nLIB = '{PLACEHOLDER}/lib'\n"
    );
    let plain = "#!/usr/bin/env python\nimport sys; print(sys.prefix)";
    world
        .python()
        .file(&module, source)
        .placeholder(&module)
        .executable("bin/plain", plain)
        .publish();
    let polyglot =
        format!("#!/bin/sh\n'''exec' {PLACEHOLDER}/bin/python \"$0\" \"$@\"\n' '''\nprint(7)");
    world
        .conda("a", "1")
        .executable("bin/polyglot", polyglot)
        .placeholder("bin/polyglot")
        .publish();
    let main = "import os, where\ndef main(): print(where.LIB, os.environ['DATA'], __cached__)";
    world.wheel("tool", "1").file("tool.py", main).entry_point("tool = tool:main").publish();
    world
        .install("[packages]\na = '*'\n[pypi]\ntool = '*'\n[env]\nDATA = '{prefix}/两'")
        .succeeds();
    let folders = ["a.zip", "a.tar.gz"].map(|file| unpack(&world, file, &[]));
    remove_store(&world);

    for folder in folders {
        let (top, printed) = (folder.display(), run(&world, folder.join("bin/tool"), &[]));
        let bytecode = printed.strip_prefix(&format!("{top}/lib {top}/两 ")).expect(&printed);
        assert_eq!(fs_err::read(bytecode).unwrap()[4], 3, "it should not depend on an mtime");
        assert_eq!(run(&world, folder.join("bin/plain"), &[]), top.to_string());
        assert_eq!(run(&world, folder.join("bin/polyglot"), &[]), "7");
        let script = "import where; print(where.__doc__)";
        assert_eq!(run(&world, folder.join("bin/python3"), &["-c", script]), "Says where.");
    }
}

#[test]
fn programs_keep_their_names_and_get_the_variables() {
    let world = World::new();
    let show = compile(&world, "show", SHOW, &[]);
    let package = world.conda("a", "1").executable("bin/show", &show).executable("bin/twin", &show);
    let activate = "export FOUND=$CONDA_PREFIX/found";
    package.symlink("bin/alias", "show").file("etc/conda/activate.d/a.sh", activate).publish();
    world.write("pkgs/a.toml", "[export.env]\nMOVED = { default = '{prefix}/moved' }");
    world.install("[packages]\na = '*'").succeeds();
    let folders = ["a.zip", "a.tar.gz"].map(|file| unpack(&world, file, &[]));
    remove_store(&world);

    for folder in folders {
        let top = folder.display();
        for name in ["show", "twin", "alias"] {
            let printed = run(&world, folder.join("bin").join(name), &["FOUND"]);
            assert_eq!(printed, format!("{name} {top}/found"));
        }
        let show = || world.command(folder.join("bin/show")).args(["MOVED"]);
        show().succeeds().prints(&format!("{top}/moved"));
        show().env("MOVED", "mine").succeeds().prints("show mine");
        for shell in ["sh", "bash"] {
            let script = r#". "$0/bin/activate"; command -v show; echo "$FOUND""#;
            let output = world.command(shell).args(["-euc", script]).args([&folder]).succeeds();
            assert_eq!(output.stdout, format!("{top}/bin/show\n{top}/found\n"));
        }
        let files = walkdir::WalkDir::new(&folder).into_iter().flatten();
        assert_eq!(files.filter(|file| file.metadata().unwrap().len() > 300_000).count(), 1);
    }
}

#[test]
fn the_user_site_is_ignored_unless_pythonpath_names_it() {
    let world = World::new();
    world.python().publish();
    world.install("[packages]\npython = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    let site_packages = &host_python().site_packages;
    let stray = world.write(format!("user/{site_packages}/stray.py"), "");
    // The made-up Python never has a user site, so the host's runs the export's .pth file.
    let script = "import site, sys; site.addsitedir(sys.argv[1]); import json, stray";
    let python = || {
        let python =
            world.command("env").args(["-u", "PYTHONNOUSERSITE", &host_python().executable]);
        let python = python.args(["-c", script]).args([folder.join(site_packages)]);
        python.env("PYTHONUSERBASE", world.project().join("user"))
    };
    python().env("PYTHONPATH", stray.parent().unwrap()).succeeds();
    python().fails().says("No module named 'stray'");
    python().env("PYTHONPATH", folder.join(site_packages)).fails().says("No module named 'stray'");
}

#[test]
fn scripts_in_any_language_get_the_variables() {
    let world = World::new();
    let awk = "#!/usr/bin/awk -f\nBEGIN { printf \"%s \", ENVIRON[\"FOO\"]; system(\"helper\") }";
    let polyglot = "#!/bin/sh\nexec sed -n \"2s/^exec.*/$FOO/p\" \"$0\"";
    world
        .conda("a", "1")
        .script("bin/helper", "echo helped")
        .executable("bin/show", "#!/bin/sh -eu\necho \"${0##*/} $FOO $(helper)\"")
        .symlink("bin/alias", "show")
        .script("libexec/deep/far", "echo \"$FOO $(helper)\"")
        .symlink("bin/far", "../libexec/deep/far")
        .executable("bin/other", awk)
        .executable("bin/polyglot", polyglot)
        .publish();
    world.install("[packages]\na = '*'\n[env]\nFOO = 'bar'").succeeds();
    let folders = ["a.zip", "a.tar.gz"].map(|file| unpack(&world, file, &[]));
    remove_store(&world);

    for folder in folders {
        let printed = ["show", "alias", "far", "other", "polyglot"]
            .map(|name| run(&world, folder.join("bin").join(name), &[]));
        assert_eq!(
            printed,
            ["show bar helped", "alias bar helped", "bar helped", "bar helped", "bar"]
        );
        let sourcing = world.command("sh").args(["-euc", r#". "$1/bin/helper""#, "sh"]);
        sourcing.args([folder]).succeeds().prints("helped");
    }
}

#[test]
fn a_prefix_in_quotes_over_several_lines_follows_or_leads_to_the_export() {
    let world = World::new();
    let lines = format!("echo 'a\n{PLACEHOLDER}'");
    let document = format!("xargs readlink <<'EOF'\n{PLACEHOLDER}\nEOF");
    let package = world.conda("a", "1").script("bin/lines", &lines).placeholder("bin/lines");
    package.script("bin/document", &document).placeholder("bin/document").publish();
    world.install("[packages]\na = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    assert_eq!(run(&world, folder.join("bin/document"), &[]), folder.display().to_string());
    assert_eq!(run(&world, folder.join("bin/lines"), &[]), format!("a\n{}", folder.display()));
}

#[test]
fn activate_works_again_after_path_was_reset() {
    let world = World::new();
    world.conda("a", "1").script("bin/a", "true").publish();
    world.install("[packages]\na = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    let script = r#"a=$0/bin/activate; . "$a"; PATH=/bin; . "$a"; . "$a"; echo "$PATH""#;
    let output = world.command("sh").args(["-euc", script]).args([&folder]).succeeds();
    assert_eq!(output.stdout, format!("{}/bin:/bin\n", folder.display()));
}

#[test]
fn a_library_is_stored_once_and_serves_under_each_name() {
    let world = World::new();
    world.write("versions", "V1 { global: *; };");
    let source = "const char big[1 << 20] = {1}; int count; int next(void) { return ++count; }";
    let flags = ["-shared", "-Wl,-soname,libn.so.1,--version-script,versions"];
    let library = compile(&world, "libn.so.1", source, &flags);
    let user = "extern int count; int next(void); int main(void) { next(); return count != 1; }";
    // An absolute search path, and in a folder where the SONAME is a stub.
    let search_path = format!("-Wl,-rpath,{PLACEHOLDER}/lib");
    let program = compile(&world, "user", user, &["libn.so.1", &search_path]);
    let package = world.conda("a", "1").executable("targets/libn.so.1.2", library);
    let names = ["lib/libn.so.1", "lib/libn.so", "lib/libother.so", "targets/libn.so.1"];
    let package =
        names.iter().fold(package, |package, name| package.symlink(name, "../targets/libn.so.1.2"));
    package.executable("bin/user", program).binary_placeholder("bin/user", PLACEHOLDER).publish();
    world.install("[packages]\na = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    remove_store(&world);

    let size = |name: &str| fs_err::symlink_metadata(folder.join(name)).unwrap().len();
    assert_eq!(names.map(|name| size(name) > 1 << 20), [false, false, false, true]);
    world.command(folder.join("bin/user")).succeeds().never_says("version");
    for flag in ["-ln", "-lother", "-l:libn.so.1"] {
        compile(&world, "new", user, &[&format!("-L{}/lib", folder.display()), flag]);
        world.command("./new").env("LD_LIBRARY_PATH", folder.join("targets")).succeeds();
    }
    let script = "import ctypes, sys; print([ctypes.CDLL(it).next() for it in sys.argv[1:]])";
    let python = world.command(&host_python().executable).args(["-c", script]);
    python.args(names.map(|name| folder.join(name))).succeeds().prints("[1, 2, 3, 4]");
}

#[test]
fn no_prefix_is_left_and_text_says_where_it_is() {
    let world = World::new();
    let mut package = world.conda("a", "1");
    for (path, start) in [
        ("bin/a-config", "#!/bin/sh\necho "),
        ("bin/old", "#!/usr/bin/awk -f\n# "),
        ("lib/pkgconfig/a.pc", "prefix="),
        ("share/a.txt", ""),
        ("share/a.own", ""),
    ] {
        package = package.executable(path, format!("{start}'{PLACEHOLDER}/x'")).placeholder(path);
    }
    let data = format!("{PLACEHOLDER}/x\0");
    package.file("share/data", data).binary_placeholder("share/data", PLACEHOLDER).publish();
    world.install("[packages]\na = '*'\n[export.prefix-in]\n'*.own' = '@top@'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);

    assert_eq!(run(&world, folder.join("bin/a-config"), &[]), format!("{}/x", folder.display()));
    assert_eq!(world.read(folder.join("lib/pkgconfig/a.pc")), "prefix='${pcfiledir}/../../x'");
    assert_eq!(world.read(folder.join("share/a.own")), "'@top@/x'");
    assert_eq!(world.read(folder.join("share/a.txt")), "'/proc/self/fd/987/x'");
    let search = world.command("grep").args(["-r", "-e", "placehold", "-e"]);
    search.args([world.store(), folder]).exits(1);
}

#[test]
fn what_a_zip_cannot_hold_is_copied_or_reported() {
    let world = World::new();
    let package = world.conda("a", "1").file("share/real/deep/file", "x").file("share/é", "");
    let package = package.symlink("share/link", "real").symlink("share/real/also", "deep");
    package.symlink("share/real/up", "..").symlink("share/gone", "/etc/passwd").publish();
    world.install("[packages]\na = '*'").succeeds();
    let output = world.mlpkg(["export", "--zip", "a.zip"]).succeeds();
    output.says("or nowhere: share/gone, share/link/up and 1 more").says("keeps: share/é");
    let mut names = names_in_zip(&world, "a.zip");
    names.retain(|name| name.starts_with("share"));
    let folders = ["link/also", "link/deep", "real/also", "real/deep"];
    assert_eq!(names, folders.map(|folder| format!("share/{folder}/file")));

    let folder = unpack(&world, "a.tar.gz", &[]);
    assert!(folder.join("share/link").is_symlink() && folder.join("share/é").exists());
}

#[test]
fn tools_come_only_when_they_are_asked_for() {
    let world = World::new();
    world.conda("root", "1").file("share/root", "the root ").publish();
    world.conda("helper", "1").script("bin/helper", "cat \"$@\"").publish();
    world.conda("impl", "1").depends("helper").script("bin/x-cc", "helper \"$@\"").publish();
    let recipe = r#"
        packages = ["impl"]
        command-prefixes = ["", "x-"]
        companions = { root = ["root"] }
        files = { specs = "the specs" }
        wrap = [{ commands = ["cc"], args = ["{root}/share/root", "{files}/specs"] }]
        env = { CC = "cc" }
    "#;
    world.write("pkgs/cc.toml", recipe);
    world.install("[tools]\ncc = '*'").succeeds();
    let (without, with) =
        (unpack(&world, "a.zip", &[]), unpack(&world, "b.zip", &["--with-tools"]));
    remove_store(&world);

    assert_eq!(run(&world, with.join("bin/cc"), &[]), "the root the specs");
    assert!(!with.join("bin/helper").exists() && !without.join("bin/cc").exists());
    let sets_cc =
        |folder: std::path::PathBuf| world.read(folder.join(".mlpkg/variables.sh")).contains("CC=");
    assert_eq!([without, with].map(sets_cc), [false, true]);
}

#[test]
fn the_launcher_restores_the_modes_that_an_unpacker_dropped() {
    let world = World::new();
    world.python().publish();
    world.install("[packages]\npython = '*'").succeeds();
    let line = "--archives 'Env.zip#Env' --conf spark.pyspark.python=./Env/bin/python";
    world.mlpkg(["export", "--zip", "Env.zip"]).succeeds().prints(line);
    let script = "unzip -q Env.zip -d Env; find Env -type f -exec chmod 644 {} +
                  ./Env.sh -V; Env/bin/python3 -c 'print(6 * 7)'";
    world.command("sh").args(["-ec", script]).succeeds().prints("42");

    world.write("Mine.sh", "mine");
    world.mlpkg(["export", "--zip", "Mine.zip"]).succeeds().says("Mine.sh is in the way");
    assert_eq!(world.read("Mine.sh"), "mine");
}
