//! Indexes that give another hash than SHA-256, or none.

use md5::{Digest, Md5};

use super::{Vendor, imported, world};

const PAGE: &str = "pypi/simple/a/index.html";

/// Publishes `a`, and returns its address and its md5.
fn publish_a(vendor: &Vendor) -> (String, String) {
    let url = vendor.publish("a", "1");
    let path = vendor.world.mirror().join("pypi/files").join(url.rsplit('/').next().unwrap());
    (url, data_encoding::HEXLOWER.encode(&Md5::digest(fs_err::read(path).unwrap())))
}

fn manifest(vendor: &Vendor) -> String {
    format!("indexes = ['{}']\n[pypi]\na = '*'\n", vendor.index())
}

#[test]
fn a_file_is_downloaded_once_for_all_purposes() {
    for has_md5 in [true, false] {
        let world = world();
        world.wheel("other", "1").publish();
        let vendor = Vendor::new();
        let (url, md5) = publish_a(&vendor);
        let fragment = if has_md5 { format!("#md5={md5}") } else { String::new() };
        vendor.world.write(vendor.world.mirror().join(PAGE), format!("<a href='{url}{fragment}'>"));
        world.manifest(&manifest(&vendor));
        world.mlpkg(["lock"]).succeeds();
        world.mlpkg(["install"]).succeeds();
        world.install(&(manifest(&vendor) + "other = '*'")).succeeds();
        assert_eq!(imported(&world, "a"), "vendor 1");
        assert_eq!(vendor.requests_for(".whl"), 1);
    }
}

#[test]
fn a_server_without_ranges_sends_a_wheel_once() {
    let world = world();
    let vendor = Vendor::new();
    vendor.publish("a", "1");
    vendor.server.set_ranges(false);
    world.install(&manifest(&vendor)).succeeds();
    let log = vendor.server.log();
    let whole = log.iter().filter(|request| request.header("range").is_none());
    assert_eq!(whole.filter(|request| request.path.ends_with(".whl")).count(), 1);
}

#[test]
fn a_wrong_md5_is_refused() {
    let world = world();
    let vendor = Vendor::new();
    let (url, md5) = publish_a(&vendor);
    let wrong = "0".repeat(32);
    let name = url.rsplit('/').next().unwrap();
    let row = serde_json::json!({ "filename": name, "url": url, "hashes": { "md5": wrong } });
    for page in [format!("<a href='{url}#md5={wrong}'>"), format!("{{\"files\": [{row}]}}")] {
        vendor.world.write(vendor.world.mirror().join(PAGE), page);
        world.install(&manifest(&vendor)).fails().says("has the wrong md5").says(&md5);
    }
    world.install(&format!("pypi.a.url = '{url}#md5={wrong}'")).fails().says("has the wrong md5");
}

#[test]
fn a_damaged_copy_in_the_cache_is_passed_over() {
    let world = world();
    let vendor = Vendor::new();
    world.manifest(&format!("pypi.a.url = '{}'", vendor.publish("a", "1")));
    world.mlpkg(["lock"]).succeeds();
    for entry in fs_err::read_dir(world.store().join("cache/fetch/files-v1")).unwrap() {
        fs_err::write(entry.unwrap().path(), "damaged").unwrap();
    }
    world.mlpkg(["install"]).succeeds();
    assert_eq!(vendor.requests_for(".whl"), 2);
}
