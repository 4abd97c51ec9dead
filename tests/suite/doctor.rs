//! `doctor`, on libraries that the tests compile and on machines that they describe or mock.

use crate::support::{Run, World};

fn library(world: &World, name: &str, source: &str, flags: &[&str]) -> Vec<u8> {
    world.write("source.c", source);
    let soname = format!("-Wl,-soname,{name}");
    let common = ["source.c", "-shared", "-fPIC", &soname, "-o", name];
    world.command("cc").args(common).args(flags).succeeds();
    fs_err::read(world.project().join(name)).unwrap()
}

/// A library with one fat binary, of one image. PTX has the version 7.4.
fn gpu_library(world: &World, name: &str, card: u64, is_ptx: bool) -> Vec<u8> {
    let (kind, code) = if is_ptx { (1, b".entry k") } else { (2, b".text.k\0") };
    let fat_header = [0x0010_0001_ba55_ed50, 72];
    let image =
        [64 << 32 | kind, 8, 0, card << 32 | 7 << 16 | 4, 0, 0, 0, 0, u64::from_le_bytes(*code)];
    let words: Vec<_> = fat_header.iter().chain(&image).map(|word| format!("{word:#x}")).collect();
    let section = "__attribute__((section(\".nv_fatbin\")))";
    let source = format!("{section} const unsigned long fat[] = {{{}}};", words.join(","));
    library(world, name, &source, &[])
}

fn install_library(world: &World, name: &str, contents: Vec<u8>) {
    world.conda("a", "1").file(&format!("lib/{name}"), contents).publish();
    world.install("[packages]\na = '1'").succeeds();
}

fn doctor(world: &World, options: &str) -> Run {
    world.mlpkg(["doctor"]).args(options.split_whitespace())
}

#[test]
fn it_examines_a_machine_without_profiles() {
    let world = World::new();
    doctor(&world, "").succeeds().says("No profile").prints("machine: glibc 2.").prints("store: ");
    doctor(&world, "--gpu a100").exits(2).says("such as `sm_80`");
    doctor(&world, "--driver new").exits(2).says("such as `450.80.02`");
}

#[test]
fn code_for_one_card_is_flagged_for_another() {
    let world = World::new();
    install_library(&world, "libk.so", gpu_library(&world, "libk.so", 50, false));
    doctor(&world, "--gpu sm_52").succeeds().prints("native code for sm_52");
    let output = doctor(&world, "--gpu sm_52,sm_80").fails().prints("no code for sm_80");
    output.prints("lib/libk.so has native code for sm_50, and no PTX").prints("CUDA 11.0 to");

    let report = doctor(&world, "--gpu 8.0 --json").fails().json();
    assert_eq!(report["kernels"]["lib/libk.so"]["native"][0], "sm_50");
    let last = report["findings"].as_array().unwrap().last().unwrap();
    assert_eq!([&last["topic"], &last["status"]], ["kernels", "failed"]);
}

#[test]
fn ptx_needs_a_driver_that_knows_its_version() {
    let world = World::new();
    install_library(&world, "libk.so", gpu_library(&world, "libk.so", 50, true));
    doctor(&world, "--gpu sm_80 --driver 470.57").succeeds().prints("compiled from PTX");
    doctor(&world, "--gpu sm_80 --driver 450.80.02")
        .fails()
        .prints("PTX 7.4, which needs driver 470");
}

#[test]
fn the_driver_must_suit_the_toolkit() {
    let world = World::new();
    world.conda("cudatoolkit", "9.2.148").publish();
    world.install("[packages]\ncudatoolkit = '*'").succeeds();
    for old in ["390.25", "396.26"] {
        doctor(&world, "--driver").args([old]).fails().prints("needs driver 396.37");
    }
    for enough in ["396.37", "396", "1000.1"] {
        doctor(&world, "--driver").args([enough]).succeeds();
    }
}

#[test]
fn nvcc_must_suit_gcc_and_the_run_time() {
    let world = World::new();
    world.conda("cuda-nvcc-tools", "12.0.76").script("bin/nvcc", "").publish();
    for version in ["12.4.0", "13.1.0"] {
        world.conda("gcc_impl_any", version).script("bin/gcc", "").publish();
    }
    world
        .conda("a", "1")
        .file("lib/rt.so", library(&world, "libcudart-1f.so.11.0", "", &[]))
        .publish();
    let tools = "[tools]\ncuda-nvcc-tools = '*'\ngcc_impl_any";
    world.install(&format!("{tools} = '12'")).succeeds();
    doctor(&world, "--driver 535").succeeds().prints("accepts gcc up to 12");
    world.install(&format!("{tools} = '13'\n[packages]\na = '1'")).succeeds();
    let output = doctor(&world, "--driver 535").fails().says("2 problems").prints("tool:gcc@12");
    output.prints("CUDA 11.0: lib/rt.so").prints("CUDA 12.0.76: cuda-nvcc-tools");
}

#[test]
fn it_names_what_the_loader_would_miss() {
    let world = World::new();
    let versioned = |version: &str| {
        world.write("map", format!("{version} {{ global: f; }};"));
        library(&world, "libdep.so", "void f(void) {}", &["-Wl,--version-script=map"])
    };
    let old = versioned("DEP_1");
    versioned("DEP_2");
    library(&world, "libgone.so", "void g(void) {}", &[]);
    let source = "void f(void), g(void); int getentropy(void *, unsigned long);\n\
        void h(void) { f(); g(); getentropy(0, 0); }";
    let user = library(&world, "libuser.so", source, &["-L.", "-ldep", "-lgone"]);
    world.conda("a", "1").file("lib/libdep.so", old).file("lib/libuser.so", user).publish();
    world.install("[packages]\na = '1'").succeeds();
    (doctor(&world, "--glibc 2.17").fails())
        .prints("libgone.so, needed by lib/libuser.so")
        .prints("DEP_2 of libdep.so, needed by lib/libuser.so")
        .prints("lib/libuser.so needs glibc 2.25");
}

#[test]
fn a_recipe_clears_the_executable_stack() {
    let world = World::new();
    install_library(&world, "libs.so", library(&world, "libs.so", "", &["-Wl,-z,execstack"]));
    doctor(&world, "--glibc 2.40").succeeds();
    doctor(&world, "--glibc 2.41").fails().prints("lib/libs.so").prints("clear-executable-stack");
    world.write("pkgs/a.toml", "clear-executable-stack = true");
    world.mlpkg(["install"]).succeeds();
    doctor(&world, "--glibc 2.41").succeeds();
    world.mlpkg(["verify"]).succeeds();
}

#[test]
fn it_names_the_variables_that_leak_in() {
    let world = World::new();
    let own = library(&world, "libown.so", "", &[]);
    world.conda("a", "1").file("lib/libown.so", own).symlink("bin/python", "absent").publish();
    world.install("[packages]\na = '1'").succeeds();
    let with = |name, value: &std::path::Path| doctor(&world, "").env(name, value);
    with("PYTHONHOME", &world.project()).fails().prints("unset PYTHONHOME");
    with("LD_LIBRARY_PATH", &world.path("home")).succeeds().prints("none gets in");
    with("LD_LIBRARY_PATH", &world.project()).succeeds().prints("project/libown.so");
    let stub = world.write("stubs/libcuda.so.1", "");
    with("LD_LIBRARY_PATH", stub.parent().unwrap()).fails().prints("behind a stub");
}

#[test]
fn a_driver_off_the_loaders_path_is_found_and_offered_alone() {
    let world = World::new();
    install_library(&world, "libk.so", gpu_library(&world, "libk.so", 70, false));
    let real = world.write("nvidia/libcuda.so.418.67", "driver");
    fs_err::os::unix::fs::symlink(&real, real.with_file_name("libcuda.so.1")).unwrap();
    world.write("nvidia/libnvidia-ml.so.1", "");
    world.write("nvidia/libssl.so.3", "");
    world.set_env("MLPKG_DRIVER_PATH", real.parent().unwrap());
    // One of this age cannot be asked for the compute capability.
    let smi = "[ $1 = --query-gpu=name ] && echo Tesla V100-SXM2-16GB";
    world.write_script(world.path("bin/nvidia-smi"), smi);

    doctor(&world, "").succeeds().prints("driver 418.67, sm_70").prints("`run`, `shell`");
    let offered = "libcuda.so.1\nlibcuda.so.418.67\nlibnvidia-ml.so.1";
    assert_eq!(world.sh("ls $LD_LIBRARY_PATH"), offered);
    assert_eq!(world.sh("mlpkg run sh -c 'cat $LD_LIBRARY_PATH/libcuda.so.1'"), "driver");
    let show = "ls $LD_LIBRARY_PATH";
    let activated = format!("eval \"$(mlpkg hook bash)\"; mlpkg activate; {show}");
    assert_eq!(world.command("bash").args(["-ec", &activated]).succeeds().stdout.trim(), offered);
    assert_eq!(world.shell(&format!("echo '{show}' | SHELL=/bin/sh mlpkg shell")).trim(), offered);
}

#[test]
fn an_extension_for_another_version_of_its_framework_is_named() {
    let world = World::new();
    world.python().publish();
    let tag = format!("py3-none-linux_{}", std::env::consts::ARCH);
    let old = library(&world, "libnet.so", "void old_api(void) {}", &[]);
    let source = "void old_api(void), absent(void) __attribute__((weak));\n\
        int puts(const char *); void f(void) { old_api(); absent(); puts(\"\"); }";
    let extension = library(&world, "fast.so", source, &["libnet.so"]);
    let new = library(&world, "libnet.so", "void new_api(void) {}", &[]);
    for (version, net) in [("1", old), ("2", new)] {
        world.wheel("deepnet", version).tag(&tag).file("deepnet/libnet.so", net).publish();
    }
    let fast = world.wheel("fast", "1+deepnet1").tag(&tag).depends("deepnet");
    fast.file("fast.so", extension).publish();

    world.install("[pypi]\nfast = '*'\ndeepnet = '==1'").succeeds();
    doctor(&world, "").succeeds();
    world.install("[pypi]\nfast = '*'\ndeepnet = '==2'").succeeds();
    doctor(&world, "")
        .fails()
        .prints("lacks old_api; it links to deepnet-2, and was built for deepnet1");
}
