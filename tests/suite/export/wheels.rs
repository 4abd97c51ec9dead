//! Wheels with machine code: what is rewritten in them, and which of their libraries must be there.

use super::{compile, run, unpack};
use crate::support::{Wheel, World};

fn binary_wheel<'w>(world: &'w World, name: &str) -> Wheel<'w> {
    world.wheel(name, "1").tag(&format!("py3-none-linux_{}", std::env::consts::ARCH))
}

/// A library that needs one of the name `needed`, which no package has.
fn needing(world: &World, needed: &str) -> Vec<u8> {
    compile(world, needed, "", &["-shared", &format!("-Wl,-soname,{needed}")]);
    compile(world, "user.so", "", &["-shared", "-Wl,--no-as-needed", needed])
}

#[test]
fn a_plug_in_may_lack_its_library_and_the_main_import_may_not() {
    let world = World::new();
    world.python().publish();
    let publish = |name: &str, main: &str, needed: &str| {
        (binary_wheel(&world, name))
            .file(&format!("{name}/__init__.py"), main)
            .file(&format!("{name}/pool.so"), needing(&world, needed))
            .publish();
        world.install(&format!("[pypi]\n{name} = '*'")).succeeds();
    };
    let export = || world.mlpkg(["export", "--zip", "a.zip"]);

    publish("lazy", "try:\n    from . import pool\nexcept ImportError:\n    pass", "libtbb.so.12");
    world.mlpkg(["check"]).succeeds().prints("optional: libtbb.so.12");
    export().succeeds().says("not included: libtbb.so.12");
    for (name, main, needed) in [
        ("eager", "from . import (\n    pool,\n)", "libmpi.so.40"),
        ("reworded", "try:\n  import reworded.pool\nexcept OSError:\n  raise", "libmpi.so.40"),
        ("loader", "import ctypes\nctypes.CDLL(__path__[0] + '/pool.so')", "libmpi.so.40"),
        ("hidden", "__import__('hidden.pool')", "libgone.so.1"),
    ] {
        publish(name, main, needed);
        world.mlpkg(["check"]).fails().prints(&format!("missing: {needed}"));
        export().fails().says(needed);
    }

    world.write("pkgs/hidden.toml", "optional-libraries = ['libgone.*']");
    world.mlpkg(["install"]).succeeds();
    export().succeeds();
}

#[test]
fn a_program_keeps_the_payload_at_its_end() {
    let world = World::new();
    world.python().publish();
    let source = r#"
        #include <stdio.h>
        int main(void) {
            char tail[8] = {0};
            FILE *self = fopen("/proc/self/exe", "rb");
            fseek(self, -7, SEEK_END);
            return fread(tail, 1, 7, self) != 7 || puts(tail) < 0;
        }"#;
    let program = compile(&world, "tool", source, &["-Wl,--no-as-needed", "-lgcc_s"]);
    binary_wheel(&world, "tool")
        .data("scripts/tool", [&program, &b"PAYLOAD"[..]].concat())
        .publish();
    world.install("optional-libraries = ['libgcc_s.*']\n[pypi]\ntool = '*'").succeeds();
    let installed = fs_err::read(world.profile().join("bin/tool")).unwrap();
    assert!(installed.len() > program.len() + 7, "it should have been rewritten");
    assert_eq!(world.sh("tool"), "PAYLOAD");
    assert_eq!(run(&world, unpack(&world, "a.zip", &[]).join("bin/tool"), &[]), "PAYLOAD");
}

#[test]
fn a_sites_library_overrides_a_runpath_and_a_lost_folder_is_named() {
    let world = World::new();
    world.python().publish();
    let collective = |answer: u8| {
        let source = format!("int version(void) {{ return {answer}; }}");
        compile(&world, "libccl.so", &source, &["-shared", "-Wl,-soname,libccl.so"])
    };
    let site = world.write("site/libccl.so", collective(2));
    let site = site.parent().unwrap();
    let own = collective(1);
    let search = format!("-Wl,--enable-new-dtags,-rpath,$ORIGIN:{}", site.display());
    let source = "int version(void); int ask(void) { return version(); }";
    let user = compile(&world, "user.so", source, &["-shared", "libccl.so", &search]);
    binary_wheel(&world, "a").file("a/libccl.so", own).file("a/user.so", user).publish();
    let installed = world.install("[pypi]\na = '*'").succeeds();
    installed.says(&format!("user.so no longer looks in {}", site.display()));

    let script = "import a, ctypes; print(ctypes.CDLL(a.__path__[0] + '/user.so').ask())";
    let ask = || world.mlpkg(["run", "python", "-c", script]);
    assert_eq!(ask().succeeds().stdout, "1\n");
    assert_eq!(ask().env("LD_LIBRARY_PATH", site).succeeds().stdout, "2\n");
    world.mlpkg(["doctor"]).env("LD_LIBRARY_PATH", site).succeeds().prints("site/libccl.so");
}

#[test]
fn an_extra_may_need_a_newer_glibc_than_its_wheel_asks_for() {
    let world = World::new();
    world.python().publish();
    let source = "#include <sys/random.h>\nlong f(void *out) { return getrandom(out, 1, 0); }";
    let library = compile(&world, "attach.so", source, &["-shared"]);
    let export = |name: &str, main: &str| {
        let wheel = world.wheel(name, "1").file(&format!("{name}/__init__.py"), main);
        wheel.file(&format!("{name}/attach.so"), &library).publish();
        world.install(&format!("target.glibc = '2.17'\npypi.{name} = '*'")).succeeds();
        world.mlpkg(["export", "--zip", "a.zip"])
    };
    export("lazy", "").succeeds().says("not included: glibc 2.25");
    export("eager", "from . import attach").fails().says("needs glibc 2.25");
}

#[test]
fn a_pure_wheels_helper_may_lack_the_cpp_runtime() {
    let world = World::new();
    world.python().publish();
    compile(&world, "runtime.so", "", &["-shared", "-Wl,-soname,libstdc++.so.6"]);
    let helper = compile(&world, "attach.so", "", &["-shared", "-Wl,--no-as-needed", "runtime.so"]);
    let check = |name: &str, main: &str| {
        let wheel = world.wheel(name, "1").file(&format!("{name}/__init__.py"), main);
        wheel.file(&format!("{name}/attach.so"), &helper).publish();
        world.install(&format!("pypi.{name} = '*'")).succeeds();
        world.mlpkg(["check"])
    };
    check("lazy", "").succeeds().prints("optional: libstdc++.so.6");
    check("eager", "from . import attach").fails().prints("missing: libstdc++.so.6");
}
