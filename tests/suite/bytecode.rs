//! Which modules get bytecode, and what it takes to make it.

use crate::support::{PLACEHOLDER, World, host_python};

#[test]
fn bytecode_is_fresh_and_is_what_python_loads() {
    let world = World::new();
    world.python().publish();
    let stale = format!("site-packages/__pycache__/a.cpython-{}.pyc", &host_python().tag[2..]);
    let package = world.conda("a", "1").noarch().file("site-packages/a.py", "").file(&stale, "bad");
    let package = package.file("site-packages/template.py", "{% not python %}");
    let located = format!("prefix = '{PLACEHOLDER}'");
    package.file("site-packages/at.py", located).placeholder("site-packages/at.py").publish();
    world.wheel("w", "1").file("w.py", "").publish();
    world.install("packages.a = '*'\npypi.w = '*'").succeeds();

    let script = "import a, at, w, sys; assert at.prefix == sys.prefix, at.prefix";
    let log = world.mlpkg(["run", "python", "-v", "-c", script]).succeeds().stderr;
    for module in ["a", "at", "w"] {
        let cached = format!("/__pycache__/{module}.cpython-");
        let loads = |line: &str| line.starts_with("# code object from") && line.contains(&cached);
        assert!(log.lines().any(loads), "{module} was compiled again:\n{log}");
    }
}

#[test]
fn a_packages_tests_get_none_but_its_helpers_for_tests_do() {
    let world = World::new();
    world.python().publish();
    let modules = ["w/tests/test_a.py", "w/test/test_b.py", "w/test/client.py", "w/test_c.py"];
    modules.iter().fold(world.wheel("w", "1"), |wheel, path| wheel.file(path, "")).publish();
    world.install("pypi.w = '*'").succeeds();
    let compiled =
        world.sh("find $CONDA_PREFIX -path '*/w/*.pyc' -printf '%f\\n' | cut -d. -f1 | sort");
    assert_eq!(compiled, "client\ntest_c");
}

#[test]
fn a_package_gets_the_same_bytecode_whatever_was_compiled_before_it() {
    let object_among = |others: usize| {
        let world = World::new();
        world.python().publish();
        let mut manifest = "pypi.w = '*'\n".to_owned();
        world
            .wheel("w", "1")
            .file("w.py", "def f(name_of_mine):\n    return 'shared', 1.5")
            .publish();
        for number in 0..others {
            let name = format!("other{number}");
            world
                .wheel(&name, "1")
                .file(&format!("{name}.py"), "shared = name_of_mine = 1")
                .publish();
            manifest += &format!("pypi.{name} = '*'\n");
        }
        world.install(&manifest).env("SLURM_CPUS_PER_TASK", "1").succeeds();
        world.object("w-1-bytecode").file_name().unwrap().to_owned()
    };
    assert_eq!(object_among(0), object_among(20));
}

#[test]
fn one_python_serves_many_packages_and_ends_with_mlpkg() {
    let world = World::new();
    let starts = world.path("starts");
    let real = &host_python().executable;
    let counting = format!("echo $$ >> {}; exec {real} \"$@\"", starts.display());
    let python = world.conda("python", &host_python().version).script("bin/python", &counting);
    python.file(&format!("lib/python{}/os.py", host_python().series), "").publish();
    let mut manifest = String::new();
    for name in (0..20).map(|number| format!("w{number}")) {
        // Each line gives a warning, and together they are more than a pipe holds.
        world.wheel(&name, "1").file(&format!("{name}.py"), "x = 1 is 1\n".repeat(2000)).publish();
        manifest += &format!("pypi.{name} = '*'\n");
    }
    world.install(&manifest).env("SLURM_CPUS_PER_TASK", "1").succeeds();
    let started = world.read(starts);
    assert_eq!(started.lines().count(), 2, "one for the packages, and one for mlpkg's own modules");
    for pid in started.lines() {
        assert!(!std::path::Path::new("/proc").join(pid).exists(), "{pid} still runs");
    }
}

#[test]
fn a_python_that_runs_only_beside_its_dependencies_compiles_all_the_same() {
    let world = World::new();
    let real = &host_python().executable;
    world.conda("runtime", "1").script("bin/runtime", &format!("exec {real} \"$@\"")).publish();
    let python = world.conda("python", &host_python().version).depends("runtime");
    let python = python.script("bin/python", "exec \"${0%/*}/runtime\" \"$@\"");
    python.file(&format!("lib/python{}/os.py", host_python().series), "").publish();
    world.wheel("w", "1").file("w.py", "").publish();
    world.install("pypi.w = '*'").succeeds().says("Getting bytecode for 2 packages");
    assert!(world.object("w-1-bytecode").join("site-packages/__pycache__").is_dir());
}
