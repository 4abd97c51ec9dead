//! conda and PyPI are solved together.

use crate::support::World;

/// conda has `arrays` in three versions, and a `plots` that is built for each.
fn world() -> World {
    let world = World::new();
    world.python().publish();
    for version in ["1.24", "1.26", "2.1"] {
        world.publish_holding("arrays", version, &["arrays"]);
        world.conda("plots", version).depends(&format!("arrays {version}.*")).publish();
    }
    world
}

#[test]
fn conda_gives_way_so_that_a_wheel_stays_new() {
    let world = world();
    world.wheel("trainer", "1").depends("arrays").publish();
    world.wheel("trainer", "2").depends("arrays<2").publish();
    world.wheel("arrays", "1.26").publish();
    for named in ["arrays", "plots"] {
        world.locks(&format!("packages.{named} = '*'\npypi.trainer = '*'")).never_says("replaces");
        let pinned = world.pinned();
        assert_eq!(
            [pinned.first().unwrap(), pinned.last().unwrap()],
            ["arrays-1.26-0", "pypi:trainer-2"]
        );
        world.forget_lock();
    }
}

#[test]
fn a_wheel_gives_way_where_conda_cannot() {
    let world = world();
    world.wheel("trainer", "1").depends("arrays").publish();
    world.wheel("trainer", "2").depends("arrays<2").publish();
    world.locks("packages.plots = '2.1'\npypi.trainer = '*'");
    assert_eq!(world.pinned(), ["arrays-2.1-0", "plots-2.1-0", "pypi:trainer-1"]);
    world.cannot_lock("packages.arrays = '2.1'\npypi.trainer = '2'").says("provides arrays 2.1");
}

#[test]
fn conda_gives_the_version_of_a_line_that_could_not_replace_it() {
    let world = world();
    world.wheel("arrays", "1.24").publish();
    world.locks("packages.plots = '*'\npypi.arrays = '==1.24'");
    assert_eq!(world.pinned(), ["arrays-1.24-0", "plots-1.24-0"]);
}

#[test]
fn with_prefer_pypi_a_line_wins_over_condas() {
    let world = world();
    world.wheel("arrays", "1.24").publish();
    let manifest =
        |named| format!("prefer-pypi = true\npackages.{named} = '2.1'\npypi.arrays = '==1.24'");
    world.locks(&manifest("arrays")).says("replaces arrays 2.1 from conda");
    assert_eq!(world.pinned(), ["pypi:arrays-1.24"]);
    world.locks(&manifest("plots")).says("though plots needs arrays 2.1.*");
    assert_eq!(world.pinned(), ["plots-2.1-0", "pypi:arrays-1.24"]);
}

#[test]
fn taking_one_project_over_loses_no_other() {
    let world = world();
    world.publish_holding("bundle", "1", &["first", "second"]);
    world.conda("app", "1").depends("bundle").publish();
    world.wheel("first", "2").publish();
    let manifest = "packages.app = '*'\npypi.first = '==2'";
    world.cannot_lock(manifest).says("bundle also holds second");
    world.wheel("second", "1").publish();
    world.wheel("second", "5").publish();
    world.locks(manifest);
    assert_eq!(world.pinned(), ["app-1-0", "pypi:first-2", "pypi:second-1"]);
}

#[test]
fn with_no_python_named_the_pins_choose_it() {
    let world = World::new();
    for version in ["2.7.18", "3.9.0", "3.11.0", "3.14.0"] {
        world.conda("python", version).publish();
    }
    for tag in ["cp39-cp39", "cp311-cp311"] {
        world
            .wheel("kernels", "1")
            .tag(&format!("{tag}-linux_{}", std::env::consts::ARCH))
            .publish();
    }
    // It could not be built, and must not be tried while another Python has a wheel.
    world.publish_on_pypi("kernels", "kernels-1.tar.gz", b"no archive", "");
    world.wheel("net", "1").depends("kernels").publish();
    world.wheel("older", "1").requires_python("<3.10").publish();
    world.wheel("pure", "1").publish();
    let python = || world.pinned_with_python()[0].clone();

    world.locks("pypi.pure = '*'").never_says("Taking Python");
    assert_eq!(python(), "python-3.14.0-0");
    world.forget_lock();
    world.locks("pypi.net = '*'").says("Taking Python 3.11");
    assert_eq!(python(), "python-3.11.0-0");
    world.locks("pypi = { net = '*', pure = '*' }").never_says("Taking Python");
    world.locks("pypi = { net = '*', older = '*' }").says("Taking Python 3.9");
    world.cannot_lock("packages.python = '>=3.11'\npypi.older = '*'").says("needs Python <3.10");
}

#[test]
fn with_prefer_pypi_a_lines_own_needs_win_too() {
    let world = world();
    world.wheel("arrays", "3").publish();
    world.wheel("trainer", "1").depends("arrays<3").publish();
    world.wheel("trainer", "2").depends("arrays>=3").publish();
    world.locks("prefer-pypi = true\npackages.arrays = '*'\npypi.trainer = '*'").says("replaces");
    assert_eq!(world.pinned(), ["pypi:arrays-3", "pypi:trainer-2"]);
}

#[test]
fn conda_gives_way_though_it_numbers_a_project_otherwise() {
    let world = world();
    for (version, held) in [("3.20", "3.20.post1"), ("3.21", "4.21"), ("3.22", "4.22")] {
        let package = world.conda("libproto", version).noarch().depends("python");
        package.file(&format!("site-packages/proto-{held}.dist-info/METADATA"), "").publish();
    }
    world.wheel("client", "1").depends("proto<4").publish();
    world.locks("packages.libproto = '*'\npypi.client = '*'");
    assert_eq!(world.pinned(), ["libproto-3.20-0", "pypi:client-1"]);
}

#[test]
fn a_takeover_leaves_what_only_conda_has() {
    let world = world();
    world.publish_holding("only", "1", &["only"]);
    world.conda("app", "1").depends("arrays").depends("only").publish();
    world.wheel("arrays", "3").publish();
    world.wheel("trainer", "1").depends("only").depends("arrays>=3").publish();
    world.locks("packages.app = '*'\npypi.trainer = '*'");
    assert_eq!(world.pinned(), ["app-1-0", "only-1-0", "pypi:arrays-3", "pypi:trainer-1"]);
}

#[test]
fn conda_may_give_way_through_another_python() {
    let world = World::new();
    for (python, arrays) in [("3.11", "1.26"), ("3.14", "2.1")] {
        world.conda("python", &format!("{python}.0")).publish();
        let package = world.conda("arrays", arrays).noarch().depends(&format!("python {python}.*"));
        package.file(&format!("site-packages/arrays-{arrays}.dist-info/METADATA"), "").publish();
    }
    world.wheel("trainer", "1").depends("arrays<2").publish();
    world.locks("packages.arrays = '*'\npypi.trainer = '*'").says("Taking Python 3.11");
    assert_eq!(world.pinned(), ["arrays-1.26-0", "pypi:trainer-1"]);
}
