//! What an export does about the host that it lands on, and about paths that are compiled in.

use super::{compile, names_in_zip, remove_store, run, unpack};
use crate::support::{PLACEHOLDER, SUBDIR, World};

/// A program that prints the file `share/data` of the prefix that it was built for.
fn reader_of(world: &World, prefix: &str) -> Vec<u8> {
    let source = format!(
        "#include <stdio.h>\n\
         int main(void) {{\n\
             char line[20];\n\
             FILE *data = fopen(\"{prefix}/share/data\", \"r\");\n\
             return !data || puts(fgets(line, 20, data)) < 0;\n\
         }}"
    );
    compile(world, "reader", &source, &[])
}

#[test]
fn a_prefix_that_is_compiled_in_leads_to_the_export() {
    let world = World::new();
    let reader = reader_of(&world, PLACEHOLDER);
    let package = world.python().file("share/data", "found");
    let package = package.executable("bin/reader", &reader).executable("libexec/reader", &reader);
    (package.binary_placeholder("bin/reader", PLACEHOLDER))
        .binary_placeholder("libexec/reader", PLACEHOLDER)
        .script("bin/script", r#"exec "${0%/*}/../libexec/reader""#)
        .publish();
    world.install("[packages]\npython = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    remove_store(&world);

    assert_eq!(run(&world, folder.join("bin/reader"), &[]), "found");
    assert_eq!(run(&world, folder.join("bin/script"), &[]), "found");
    let script = "import os, sys; os.execv(sys.prefix + '/libexec/reader', ['reader'])";
    assert_eq!(run(&world, folder.join("bin/python"), &["-c", script]), "found");
}

#[test]
fn a_file_with_no_room_for_the_path_is_reported() {
    let world = World::new();
    // No store's path is that short, so only an export for another platform gets this far.
    let other = if SUBDIR == "linux-64" { "linux-aarch64" } else { "linux-64" };
    let package = world.conda("a", "1").field("subdir", other).file("data", "/short/prefix1\0");
    package.binary_placeholder("data", "/short/prefix1").publish();
    world.manifest(&format!("platforms = ['{other}']\n[packages]\na = '*'"));
    world.mlpkg(["lock"]).succeeds();
    let export = world.mlpkg(["export", "--platform", other, "--zip", "a.zip"]).succeeds();
    export.says("point at /nonexistent and may fail: data");
}

#[test]
fn env_with_options_starts_the_exports_interpreter() {
    let world = World::new();
    let body = "import os, sys\nprint(sys.prefix, sys.flags.optimize, os.environ.get('A'))";
    (world.python())
        .executable("bin/options", format!("#!/usr/bin/env -S python3 -u -O\n{body}"))
        .executable("bin/variables", format!("#!/usr/bin/env -S -u B A=b python3\n{body}"))
        .publish();
    world.install("[packages]\npython = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    let top = folder.display();
    assert_eq!(run(&world, folder.join("bin/options"), &[]), format!("{top} 1 None"));
    assert_eq!(run(&world, folder.join("bin/variables"), &[]), format!("{top} 0 b"));
}

#[test]
fn caches_get_a_private_folder_where_there_is_no_home() {
    let world = World::new();
    world.python().script("bin/show", "echo ${XDG_CACHE_HOME-None}").publish();
    world.install("[packages]\npython = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    let script = world.write("show.py", "import os; print(os.environ.get('XDG_CACHE_HOME'))");
    for program in ["bin/show", "bin/python"] {
        let show = || world.command(folder.join(program)).args([&script]).env("XDG_CACHE_HOME", "");
        assert_eq!(show().succeeds().stdout.trim(), "");
        let homeless = show().env("HOME", "/nonexistent").env("TMPDIR", world.project());
        homeless.succeeds().prints(&format!("{}/mlpkg-", world.project().display()));
    }
    assert_eq!(world.shell("stat -c %a mlpkg-*"), "700\n");
}

#[test]
fn a_driver_off_the_loaders_path_is_offered_alone() {
    let world = World::new();
    let driver = compile(&world, "driver", "int cuInit(void) { return 7; }", &["-shared"]);
    world.write("nvidia/libcuda.so.1", driver);
    world.write("nvidia/libssl.so.3", "");
    world.python().script("bin/show", "ls $LD_LIBRARY_PATH").publish();
    world.install("[packages]\npython = '*'").succeeds();
    let folder = unpack(&world, "a.zip", &[]);
    world.set_env("MLPKG_DRIVER_PATH", world.project().join("nvidia"));
    world.set_env("TMPDIR", world.project());

    assert_eq!(world.command(folder.join("bin/show")).succeeds().stdout, "libcuda.so.1\n");
    let load = "import ctypes; print(ctypes.CDLL('libcuda.so.1').cuInit())";
    let activated = r#". "$0/bin/activate"; python -c "$1""#;
    world
        .command("bash")
        .args(["-c", activated])
        .args([&folder])
        .args([load])
        .succeeds()
        .prints("7");
}

#[test]
fn licences_go_along_and_the_bill_names_every_package() {
    let world = World::new();
    world.python().file("info/licenses/COPYING", "Terms").publish();
    world.wheel("a-b", "1.0+local").file("a.py", "").publish();
    world.install("[pypi]\na-b = '*'").succeeds();
    world.mlpkg(["export", "--zip", "a.zip", "--slim", "--sbom", "bill.json"]).succeeds();
    let is_licence =
        |name: &String| name.starts_with(".mlpkg/licenses/python-") && name.ends_with("/COPYING");
    assert!(names_in_zip(&world, "a.zip").iter().any(is_licence));

    let bill: serde_json::Value = serde_json::from_str(&world.read("bill.json")).unwrap();
    let [python, wheel] = &bill["components"].as_array().unwrap()[..] else { panic!("{bill:#}") };
    assert!(python["purl"].as_str().unwrap().starts_with("pkg:conda/python@3."));
    assert_eq!([&wheel["purl"], &wheel["version"]], ["pkg:pypi/a-b@1.0%2Blocal", "1.0+local"]);
    world.mlpkg(["export", "--sbom", "alone.json"]).succeeds().says("2 packages");
    assert_eq!(world.read("alone.json"), world.read("bill.json"));
    world.mlpkg(["export", "--zip", "same", "--sbom", "same"]).exits(2);
}
