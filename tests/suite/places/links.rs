//! `find-links`: pages and folders that list the files of many projects.

use super::{Vendor, imported, install_from_a_mirror, publish, world};
use crate::support::World;

#[test]
fn a_page_stands_beside_the_index_and_is_fetched_once() {
    let world = world();
    let vendor = Vendor::new();
    let files = [("a", "1+cu110"), ("b", "1"), ("c", "1")];
    let links =
        files.map(|(name, version)| format!("<a href='{}'>", vendor.publish(name, version)));
    vendor.world.write(vendor.world.mirror().join("stable.html"), links.concat());
    publish(&world, "a", "1", "public");
    publish(&world, "b", "2", "public");
    let page = vendor.server.url_of("stable.html");
    world
        .install(&format!("find-links = ['{page}']\n[pypi]\na = '1'\nb = '*'\nc = '*'"))
        .succeeds();
    assert_eq!(imported(&world, "a, b, c"), "vendor 1+cu110\npublic 2\nvendor 1");
    assert_eq!(vendor.requests_for("stable.html"), 1);
    assert!(!world.read("mlpkg.lock").contains("127.0.0.1"));
    install_from_a_mirror(&world);
}

#[test]
fn a_folder_is_relative_to_the_manifest_and_may_hold_pages() {
    let world = world();
    let maker = World::new();
    let file = publish(&maker, "a", "1", "local");
    let bytes = fs_err::read(maker.mirror().join("pypi/files").join(&file)).unwrap();
    world.write(format!("my wheels/{file}"), bytes);
    let vendor = Vendor::new();
    world.write("my wheels/more.html", format!("<a href='{}'>", vendor.publish("b", "1")));
    let below = world.write("below/README", "");
    world.manifest("find-links = ['./my wheels']\ndefault-index = false\n[pypi]\na = '*'\nb = '*'");
    world.mlpkg(["install"]).current_dir(below.parent().unwrap()).succeeds();
    assert_eq!(imported(&world, "a, b"), "local 1\nvendor 1");
    install_from_a_mirror(&world);
}

#[test]
fn an_entry_may_be_one_file() {
    let world = world();
    let vendor = Vendor::new();
    let file = vendor.publish("a", "1");
    world.install(&format!("find-links = ['{file}']\n[pypi]\na = '*'")).succeeds();
    assert_eq!(imported(&world, "a"), "vendor 1");
}

#[test]
fn a_missing_page_or_folder_is_an_error() {
    let world = world();
    publish(&world, "a", "1", "public");
    let vendor = Vendor::new();
    for entry in [vendor.server.url_of("gone").as_str(), "gone"] {
        let run = world.install(&format!("find-links = ['{entry}']\n[pypi]\na = '*'"));
        run.fails().says("`find-links`").says("/gone");
    }
}

#[test]
fn a_build_takes_its_requirements_from_the_same_places() {
    let world = crate::sdist::world();
    let vendor = Vendor::new();
    let helper = vendor.publish("helper", "1");
    crate::sdist::publish_sdist(&world, "1.0", "[]", "['helper']");
    world.install(&format!("find-links = ['{helper}']\n[pypi]\ndemo = '*'")).succeeds();
    install_from_a_mirror(&world);
}
