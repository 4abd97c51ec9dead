//! Several indexes: which one serves a project, and how a lock remembers it.

use super::{Vendor, imported, install_from_a_mirror, publish, start_afresh, world};
use crate::support::server::Fault;

#[test]
fn a_projects_own_index_serves_it_and_no_other() {
    let world = world();
    let vendor = Vendor::new();
    vendor.publish("a", "1");
    vendor.publish("b", "9");
    publish(&world, "a", "9", "public");
    publish(&world, "b", "1", "public");
    let manifest = |version| {
        let index = vendor.index();
        format!(
            "index-strategy = 'best'\n[pypi]\nb = '*'\na = {{ version = '{version}', index = '{index}' }}"
        )
    };
    world.install(&manifest("9")).fails().says("the index has only a 1");
    world.install(&manifest("*")).succeeds();
    assert_eq!(imported(&world, "a, b"), "vendor 1\npublic 1");
    assert_eq!(vendor.requests_for("/b/"), 0);
    assert_eq!(
        world.mlpkg(["search", "pypi:a", "--json"]).succeeds().json()[0]["versions"][0],
        "1"
    );
    install_from_a_mirror(&world);
}

#[test]
fn best_takes_the_newest_from_all_and_the_earliest_of_equals() {
    let vendor = Vendor::new();
    vendor.publish("a", "1");
    vendor.publish("b", "1");
    for (strategy, expected) in [("first", "vendor 1\nvendor 1"), ("best", "public 2\nvendor 1")] {
        let world = world();
        publish(&world, "a", "2", "public");
        publish(&world, "b", "1", "public");
        let places = format!("indexes = ['{}']\nindex-strategy = '{strategy}'", vendor.index());
        world.install(&format!("{places}\n[pypi]\na = '*'\nb = '*'")).succeeds();
        assert_eq!(imported(&world, "a, b"), expected);
    }
}

#[test]
fn the_configured_index_can_be_left_out() {
    let world = world();
    let server = world.serve();
    let vendor = Vendor::new();
    vendor.publish("a", "1");
    publish(&world, "b", "1", "public");
    let places = format!("indexes = ['{}']\ndefault-index = false", vendor.index());
    world.install(&format!("{places}\n[pypi]\nb = '*'")).fails().says("no project called b");
    world.install(&format!("{places}\n[pypi]\na = '*'")).succeeds();
    assert!(!server.requests().iter().any(|path| path.contains("pypi")));
}

#[test]
fn a_403_means_not_there_and_is_told_once() {
    let world = world();
    let vendor = Vendor::new();
    for name in ["a", "b", "lost"] {
        vendor.server.always(&format!("/pypi/simple/{name}/"), Fault::status(403));
    }
    publish(&world, "a", "1", "public");
    publish(&world, "b", "1", "public");
    let manifest = |projects| format!("indexes = ['{}']\n[pypi]\n{projects}", vendor.index());
    world.install(&manifest("lost = '*'")).fails().says("403 Forbidden for lost").says(".netrc");
    world.install(&manifest("a = '2'")).fails().says("403 Forbidden for a");
    world.mlpkg(["search", "pypi:lost"]).fails().says("403");

    let output = world.install(&manifest("a = '*'\nb = '*'")).succeeds();
    assert_eq!(output.says("403 Forbidden for a, b,").stderr.matches("403 Forb").count(), 1);
    fs_err::remove_file(world.project().join("mlpkg.lock")).unwrap();
    world.mlpkg(["lock", "--offline"]).succeeds().says("403 Forbidden for a, b,");
}

#[test]
fn a_403_at_install_is_named() {
    let world = world();
    let vendor = Vendor::new();
    vendor.publish("a", "1");
    world.manifest(&format!("indexes = ['{}']\n[pypi]\na = '*'", vendor.index()));
    world.mlpkg(["lock"]).succeeds();
    vendor.server.always("/pypi/simple/a/", Fault::status(403));
    world.mlpkg(["install"]).fails().says("403 Forbidden").says(".netrc");
}

#[test]
fn a_forbidden_metadata_file_is_done_without() {
    let world = world();
    let server = world.serve();
    let file = publish(&world, "a", "1", "public");
    let bytes = fs_err::read(world.mirror().join("pypi/files").join(&file)).unwrap();
    world.publish_on_pypi("a", &file, &bytes, " data-core-metadata=true");
    server.always(&format!("/pypi/files/{file}.metadata"), Fault::status(403));
    world.install("[pypi]\na = '*'").succeeds();
    assert!(server.requests().iter().any(|path| path.ends_with(".metadata")));
}

#[test]
fn a_lock_outlives_an_earlier_index_gaining_the_project() {
    let world = world();
    let vendor = Vendor::new();
    publish(&world, "a", "1", "public");
    world.install(&format!("indexes = ['{}']\n[pypi]\na = '*'", vendor.index())).succeeds();
    let lock = world.read("mlpkg.lock");
    let remembered = "found = \"default\"\n";
    assert!(lock.contains(remembered) && !lock.contains("127.0.0.1"), "{lock}");
    vendor.publish("a", "1");
    vendor.publish("a", "2");

    let asked = vendor.server.requests();
    start_afresh(&world);
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(vendor.server.requests(), asked);

    // Format 1 does not say where a file was found, and an edit may say anything.
    let stranger = Vendor::new();
    for found in [String::new(), format!("found = \"{}\"\n", stranger.index())] {
        world.write("mlpkg.lock", lock.replace(remembered, &found));
        start_afresh(&world);
        world.mlpkg(["install", "--locked"]).succeeds();
        assert_eq!(imported(&world, "a"), "public 1");
    }
    assert!(stranger.server.requests().is_empty());
}

#[test]
fn a_lock_is_the_same_through_every_mirror() {
    let world = world();
    let vendor = Vendor::new();
    vendor.publish("a", "1");
    publish(&world, "b", "1", "public");
    world.manifest(&format!("indexes = ['{}']\n[pypi]\na = '*'\nb = '*'", vendor.index()));
    world.mlpkg(["lock"]).succeeds();
    let lock = world.read("mlpkg.lock");
    fs_err::remove_file(world.project().join("mlpkg.lock")).unwrap();
    let _server = world.serve();
    world.mlpkg(["lock"]).succeeds();
    assert_eq!(world.read("mlpkg.lock"), lock);
}

#[test]
fn pips_extra_indexes_stand_beside_its_own() {
    let world = world();
    let vendor = Vendor::new();
    vendor.publish("a", "1");
    vendor.publish("b", "2");
    publish(&world, "a", "2", "public");
    publish(&world, "b", "1", "public");
    world.unset_env("MLPKG_PYPI_INDEX");
    world.set_env("PIP_INDEX_URL", format!("file://{}/pypi/simple", world.mirror().display()));
    world.set_env("PIP_EXTRA_INDEX_URL", vendor.index());
    world.install("[pypi]\na = '*'\nb = '*'").succeeds();
    assert_eq!(imported(&world, "a, b"), "public 2\nvendor 2");
    assert!(!world.read("mlpkg.lock").contains("found ="));
}
