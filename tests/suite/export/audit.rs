//! What an export refuses, and what it leaves out.

use super::{compile, names_in_zip};
use crate::support::{World, host_python};

#[test]
fn a_missing_library_is_refused_unless_it_is_optional_or_the_drivers() {
    let world = World::new();
    let library =
        |name: &str| compile(&world, name, "", &["-shared", &format!("-Wl,-soname,{name}")]);
    let (here, _, _) = (library("libhere.so"), library("libgone.so.1"), library("libcuda.so.1"));
    let flags = ["-shared", "-Wl,--no-as-needed", "libhere.so", "libgone.so.1", "libcuda.so.1"];
    let user = compile(&world, "libuser.so", "", &flags);
    world.conda("a", "1").file("lib/libhere.so", here).file("lib/libuser.so", user).publish();
    let export = || world.mlpkg(["export", "--zip", "a.zip"]);

    world.install("[packages]\na = '*'").succeeds();
    export().fails().says("libgone.so.1, needed by lib/libuser.so").never_says("libcuda");
    assert!(!world.project().join("a.zip").exists());
    world.install("optional-libraries = ['libgone.*']\n[packages]\na = '*'").succeeds();
    export().succeeds().says("not included: libgone.so.1").says("driver (libcuda.so.1)");
    export().args(["--exclude", "libhere.so"]).fails().says("libhere.so, needed by");
}

#[test]
fn a_glibc_newer_than_the_target_is_refused() {
    let world = World::new();
    let source = "#include <sys/random.h>\nlong f(void *out) { return getrandom(out, 1, 0); }";
    world.conda("a", "1").file("lib/liba.so", compile(&world, "a", source, &["-shared"])).publish();
    let export = |glibc| {
        world.install(&format!("[target]\nglibc = '{glibc}'\n[packages]\na = '*'")).succeeds();
        world.mlpkg(["export", "--zip", "a.zip"])
    };
    export("2.17").fails().says("lib/liba.so of a-1 needs glibc 2.25");
    export("2.28").succeeds().says("need glibc 2.25 or newer");
}

#[test]
fn excluded_files_take_their_bytecode_and_symlinks_along() {
    let world = World::new();
    let python = world.python().file("lib/liba.a", "").symlink("lib/alias", "liba.a");
    python.file("include/wanted.h", "").publish();
    let modules = ["p/a.py", "p/b.py", "p/tests/c.py", "p/test/d.py"];
    modules.iter().fold(world.wheel("p", "1"), |wheel, path| wheel.file(path, "x = 1")).publish();
    world.install("[pypi]\np = '*'\n[export]\nkeep = ['wanted.h']").succeeds();
    let export = world.mlpkg(["export", "--zip", "a.zip", "--slim", "--exclude", "b.py"]);
    export.succeeds().never_says("warning");

    let names = names_in_zip(&world, "a.zip");
    let count = |start: &str| names.iter().filter(|name| name.starts_with(start)).count();
    let package = format!("{}/p/", host_python().site_packages);
    assert_eq!(
        [count(&package), count("include/"), count("lib/liba"), count("lib/alias")],
        [4, 1, 0, 0]
    );
}
