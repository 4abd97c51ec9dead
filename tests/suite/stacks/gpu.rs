//! A GPU user never gets a CPU stack in silence.

use crate::support::World;

/// `deepnet` has a CPU build and one for CUDA 12, and `vision` a build for each.
fn world() -> World {
    let world = World::new();
    world.conda("cuda-driver-dev_linux-64", "12.0").publish();
    world.conda("deepnet", "1").field("build", "cpu_0").publish();
    let gpu = world.conda("deepnet", "1").field("build", "cuda_0").field("build_number", 200);
    gpu.depends("__cuda >=12").publish();
    for (kind, number) in [("cpu", 0), ("cuda", 200)] {
        let vision = world.conda("vision", "1").field("build", kind).field("build_number", number);
        vision.depends(&format!("deepnet * {kind}*")).publish();
    }
    world.conda("plain", "1").publish();
    world
}

#[test]
fn a_cpu_build_is_announced_once_with_the_line_to_add() {
    let world = world();
    world.locks("packages.vision = '*'").says("a CPU build of deepnet").says("under [target]");
    world.locks("packages = { vision = '*', plain = '*' }").never_says("CPU build");
    world.forget_lock();
    world.locks("packages.deepnet = '* cpu*'").never_says("CPU build");
    world.locks("target.cuda = '11.8'\npackages.deepnet = '*'").says("deepnet = \"* *cuda*\"");
    world.cannot_lock("target.cuda = '11.8'\npackages.deepnet = '* *cuda*'").says("__cuda");
}

#[test]
fn a_new_target_moves_what_it_affects_and_nothing_else() {
    let world = world();
    let packages = "packages = { vision = '*', plain = '*' }";
    world.locks(packages);
    world.conda("plain", "2").publish();
    world.locks(&format!("target.cuda = '12.4'\n{packages}")).never_says("CPU build");
    assert_eq!(world.pinned(), ["deepnet-1-cuda_0", "plain-1-0", "vision-1-cuda"]);
    world.locks(packages).says("a CPU build of deepnet");
    assert_eq!(world.pinned(), ["deepnet-1-cpu_0", "plain-1-0", "vision-1-cpu"]);
}

#[test]
fn a_newer_glibc_moves_what_it_had_held_back() {
    let world = World::new();
    world.conda("held", "1").publish();
    world.conda("held", "2").depends("__glibc >=2.28").publish();
    world.conda("plain", "1").depends("__glibc >=2.17").publish();
    let packages = "packages = { held = '*', plain = '*' }";
    world.locks(&format!("target.glibc = '2.17'\n{packages}"));
    world.conda("plain", "2").depends("__glibc >=2.17").publish();
    world.locks(&format!("target.glibc = '2.28'\n{packages}"));
    assert_eq!(world.pinned(), ["held-2-0", "plain-1-0"]);
}

#[test]
fn wheels_follow_the_major_version_of_the_targets_cuda() {
    let world = world();
    world.python().publish();
    world.wheel("nvidia-cuda-runtime-cu12", "12.6").publish();
    world.wheel("nvidia-cuda-runtime", "13.0").publish();
    world.wheel("net", "2.7").depends("nvidia-cuda-runtime-cu12").publish();
    world.wheel("net", "2.11").depends("nvidia-cuda-runtime").publish();
    let manifest = |cuda| format!("target.cuda = '{cuda}'\npypi.net = '*'");
    world.locks(&manifest("12.2"));
    assert_eq!(world.pinned(), ["pypi:net-2.7", "pypi:nvidia-cuda-runtime-cu12-12.6"]);
    world.locks(&manifest("13.0"));
    assert_eq!(world.pinned(), ["pypi:net-2.11", "pypi:nvidia-cuda-runtime-13.0"]);
    world.cannot_lock(&manifest("11.8")).says("is built for CUDA 12").says("raise `cuda`");
}

#[test]
fn a_local_version_names_its_cuda_and_a_cpu_wheel_is_announced() {
    let world = world();
    world.python().publish();
    for version in ["2+cpu", "2+cu118", "2+cu130"] {
        world.wheel("net", version).publish();
    }
    world.locks("target.cuda = '12.4'\npypi.net = '*'").never_says("CPU build");
    assert_eq!(world.pinned(), ["pypi:net-2+cu118"]);
    world.locks("target.cuda = '10.2'\npypi.net = '*'").says("net 2+cpu, a CPU build");
}

#[test]
fn a_new_target_reaches_through_dependents_and_switches() {
    let world = World::new();
    for (number, device) in ["cpu", "cuda"].into_iter().enumerate() {
        let build =
            |name| world.conda(name, "1").field("build", device).field("build_number", number);
        let needs = |name| format!("{name} 1 {device}");
        build("switch").publish();
        let base = build("base").depends(&needs("switch"));
        if device == "cuda" { base.depends("__cuda") } else { base }.publish();
        build("net").depends(&needs("base")).publish();
        build("app").depends(&needs("net")).publish();
        build("vision").depends(&needs("switch")).publish();
    }
    let manifest = "packages = { app = '*', vision = '*' }";
    world.locks(manifest);
    world.locks(&format!("{manifest}\ntarget.cuda = '12.4'"));
    assert_eq!(
        world.pinned(),
        ["app", "base", "net", "switch", "vision"].map(|name| format!("{name}-1-cuda"))
    );
}

#[test]
fn a_new_target_reaches_every_dependent_of_a_wheel() {
    let world = World::new();
    world.python().publish();
    for (version, cuda) in [("1", "kernels-cu11"), ("2", "kernels-cu12")] {
        world.wheel(cuda, "1").publish();
        world.wheel("net", version).depends(cuda).publish();
        world.wheel("vision", version).depends(&format!("net=={version}")).publish();
    }
    world.locks("pypi.vision = '*'\ntarget.cuda = '11.8'");
    world.locks("pypi.vision = '*'\ntarget.cuda = '12.4'");
    assert_eq!(world.pinned(), ["pypi:kernels-cu12-1", "pypi:net-2", "pypi:vision-2"]);
}

#[test]
fn a_toolkit_that_names_no_driver_is_bounded_too() {
    let world = World::new();
    for (version, toolkit) in [("1", "11.8"), ("2", "12.4")] {
        world.conda("cuda-version", toolkit).publish();
        world.conda("net", version).depends(&format!("cuda-version {toolkit}.*")).publish();
    }
    world.locks("packages.net = '*'\ntarget.cuda = '11.4'");
    assert_eq!(world.pinned(), ["cuda-version-11.8-0", "net-1-0"]);
}
