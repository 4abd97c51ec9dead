//! Overrides, pre-releases, and resolutions that go badly.

use crate::support::World;
use crate::support::server::Fault;

fn world() -> World {
    let world = World::new();
    world.python().publish();
    world
}

#[test]
fn an_override_replaces_or_drops_what_any_project_asks_for() {
    let world = world();
    world.wheel("old", "1").depends("arrays[fast]<2").depends("vision-gui").publish();
    world.wheel("arrays", "1").publish();
    let arrays = world.wheel("arrays", "2").field("Provides-Extra", "fast");
    arrays.depends("blas; extra == 'fast'").publish();
    world.wheel("blas", "1").publish();
    let manifest = "pypi.old = '*'\n[overrides]\nVision_GUI = false\nunused = '1'";
    world.locks(&format!("{manifest}\narrays = '>=2'"));
    assert_eq!(world.pinned(), ["pypi:arrays-2", "pypi:blas-1", "pypi:old-1"]);
    world.locks(&format!("{manifest}\narrays = \">=2; sys_platform == 'win32'\""));
    assert_eq!(world.pinned(), ["pypi:arrays-1", "pypi:old-1"]);
    world.cannot_lock("[overrides]\narrays = true").says("line 2").says("`false` to drop");
}

#[test]
fn pre_releases_compete_only_when_they_are_asked_for() {
    let world = world();
    world.wheel("net", "2.2").depends("kernels").publish();
    world.wheel("net", "2.3.dev1").depends("kernels").publish();
    world.wheel("kernels", "1").publish();
    world.wheel("kernels", "2rc1").publish();
    world.locks("pypi.net = '*'");
    assert_eq!(world.pinned(), ["pypi:kernels-1", "pypi:net-2.2"]);
    world.forget_lock();
    world.locks("pre-releases = true\npypi.net = '*'");
    assert_eq!(world.pinned(), ["pypi:kernels-2rc1", "pypi:net-2.3.dev1"]);
}

#[test]
fn backtracking_asks_for_many_versions_at_once() {
    let world = world();
    for number in 0..30 {
        let version = number.to_string();
        world.wheel("core", &version).publish();
        world.wheel("client", &version).depends(&format!("core>={number}")).publish();
    }
    let server = world.serve();
    let client = |number: u32| format!("/pypi/files/client-{number}-py2.py3-none-any.whl");
    server.always(&client(27), Fault::Await(client(15)));
    world.locks("pypi = { core = '==0', client = '*' }");
    assert_eq!(world.pinned(), ["pypi:client-0", "pypi:core-0"]);
    assert!(server.requests().contains(&client(27)));
}

#[test]
fn a_marker_that_would_blow_up_is_refused() {
    let world = world();
    let pairs = (0..40).map(|number| format!("(extra == 'a{number}' and 'b{number}' in os_name)"));
    let marker = pairs.collect::<Vec<_>>().join(" or ");
    world.wheel("app", "1").depends(&format!("other; {marker}")).publish();
    world.cannot_lock("pypi.app = '*'").says("app-1").says("too many different conditions");
    world
        .cannot_lock(&format!("\npypi.other = \"*; {marker}\""))
        .says("line 2")
        .says("too many different conditions");
}
