//! Dependencies that a project's metadata gives by URL.

use super::{Vendor, imported, install_from_a_mirror, publish, start_afresh, world};
use crate::sdist;

#[test]
fn the_manifests_location_satisfies_it() {
    let world = world();
    let vendor = Vendor::new();
    let named = vendor.publish("b", "1");
    world.wheel("a", "1").depends(&format!("b @ {named}")).publish();
    for (url, expected) in [(named, "vendor 1"), (vendor.publish("b", "2"), "vendor 2")] {
        world.install(&format!("[pypi]\na = '*'\nb = {{ url = '{url}' }}")).succeeds();
        assert_eq!(imported(&world, "b"), expected);
    }
}

#[test]
fn a_wheels_address_is_followed_and_stays_out_of_the_lock() {
    let world = world();
    let vendor = Vendor::new();
    publish(&world, "b", "9", "public");
    let last = vendor.publish("c", "1");
    let middle = vendor.world.wheel("b", "1").file("b.py", "import c");
    middle.depends(&format!("c @ {last}")).publish();
    let middle = vendor.server.url_of("pypi/files/b-1-py2.py3-none-any.whl");
    world.wheel("a", "1").depends(&format!("b @ {middle} ; python_version > '2'")).publish();
    world.install("[pypi]\na = '*'").succeeds();
    assert!(!world.read("mlpkg.lock").contains("127.0.0.1"));

    start_afresh(&world);
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(imported(&world, "b"), "vendor 1");
    install_from_a_mirror(&world);
}

#[test]
fn an_abandoned_versions_address_is_forgotten() {
    let world = world();
    let vendor = Vendor::new();
    publish(&world, "b", "9", "public");
    let url = vendor.publish("b", "1");
    world.wheel("a", "2").depends(&format!("b @ {url}")).depends("missing").publish();
    world.wheel("a", "1").depends("b").publish();
    world.install("[pypi]\na = '*'").succeeds();
    assert_eq!(imported(&world, "b"), "public 9");
}

#[test]
fn a_version_whose_address_does_not_fit_is_passed_over() {
    let world = world();
    let vendor = Vendor::new();
    publish(&world, "b", "9", "public");
    world.wheel("a", "2").depends(&format!("b @ {}", vendor.publish("b", "1"))).publish();
    world.wheel("a", "1").publish();
    world.install("[pypi]\na = '2'\nb = '9'").fails().never_says("constraint");
    world.install("[pypi]\na = '*'\nb = '9'").succeeds();
    assert_eq!(imported(&world, "b"), "public 9");
}

#[test]
fn an_edited_lock_cannot_take_another_wheels_word() {
    let world = world();
    let vendor = Vendor::new();
    let needs_b = format!("b @ {}", vendor.publish("b", "1"));
    world.wheel("a", "1").depends(&needs_b).publish();
    world.manifest("[pypi]\na = '*'");
    world.mlpkg(["lock"]).succeeds();
    let lock = world.read("mlpkg.lock");
    let (before, after) = lock.rsplit_once("a-1-py2").unwrap();
    world.write("mlpkg.lock", format!("{before}a-2-py2{after}"));
    world.mlpkg(["install", "--locked"]).fails().says("was found through a-2");
}

#[test]
fn two_addresses_for_one_project_are_refused() {
    let world = world();
    let vendor = Vendor::new();
    for (name, version) in [("a", "1"), ("b", "2")] {
        world.wheel(name, "1").depends(&format!("c @ {}", vendor.publish("c", version))).publish();
    }
    let run = world.install("[pypi]\na = '*'\nb = '*'");
    run.fails().says("need c from different URLs").says("c = { url = ");
}

#[test]
fn a_wheel_gets_no_local_file_no_variable_and_no_project_with_an_index() {
    let world = world();
    let vendor = Vendor::new();
    let _server = world.serve();
    let local = world.wheel("b", "1").publish();
    world.wheel("a", "1").depends(&format!("b @ file://{}", local.display())).publish();
    world.install("[pypi]\na = '1'").fails().says("b = { path = ");

    let url = vendor.publish("b", "1");
    world.wheel("a", "2").depends(&format!("b @ {url}")).publish();
    let bound = format!("[pypi]\na = '2'\nb = {{ index = '{}' }}", vendor.index());
    world.install(&bound).fails().says("which the manifest must give too");

    world.wheel("a", "3").depends(&format!("b @ {}", url.replace("files", "${WORD}"))).publish();
    world.install("[pypi]\na = '3'").env("WORD", "hush").fails();
    assert!(!vendor.server.requests().iter().any(|path| path.contains("hush")));
}

#[test]
fn a_wheel_may_name_a_git_repository() {
    let world = sdist::world();
    sdist::project(&world, "repo", "1.0", "[]", "[]");
    let script = "cd repo; git init -q; git add .; \
        git -c user.name=a -c user.email=a@example.org commit -qm x; git tag v1";
    world.command("sh").args(["-ec", script]).succeeds();
    let url = format!("git+file://{}/repo@v1", world.project().display());
    world.wheel("a", "1").depends(&format!("demo @ {url}")).publish();
    world.install("[pypi]\na = '*'").succeeds();
    assert!(!world.read("mlpkg.lock").contains("/repo"));
    start_afresh(&world);
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(sdist::greeting(&world), "hello plain");
}

#[test]
fn an_sdists_address_needs_the_line_that_the_hint_gives() {
    let world = sdist::world();
    let vendor = Vendor::new();
    let needs = |name| format!("['{name} @ {}']", vendor.publish(name, "1"));
    sdist::publish_sdist(&world, "1.0", &needs("b"), "[]");
    let mut manifest = String::from("[pypi]\ndemo = '*'\n");
    let hint = world.install(&manifest).fails().says("demo 1.0 needs b from a URL").stderr;
    manifest += hint.split_once("under [pypi]: ").unwrap().1.lines().next().unwrap();
    world.install(&manifest).succeeds();
    assert_eq!(imported(&world, "b"), "vendor 1");
    assert!(!world.read("mlpkg.lock").contains("127.0.0.1"));

    world.wheel("other", "1").publish();
    world.install(&format!("{manifest}\nother = '*'")).succeeds();
}
