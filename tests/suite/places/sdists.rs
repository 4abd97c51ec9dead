//! The kinds of sdist, and what their PKG-INFO spares.

use crate::sdist::{greeting, project, world};
use crate::support::World;

/// Its backend notes each time that it is asked for build requirements, and names `helper`.
fn publish(world: &World, version: &str, suffix: &str, pkg_info: &str) {
    let name = format!("demo-{version}");
    project(world, &name, version, "[]", "['helper']");
    world.wheel("helper", "1").file("helper.py", "").publish();
    let note = format!("open('{}', 'a').write(VERSION + ' ')", world.path("asked").display());
    let backend = format!("{name}/backend.py");
    let noting = format!("{note}\n    return BUILD_REQUIRES");
    world.write(&backend, world.read(&backend).replace("return BUILD_REQUIRES", &noting));
    world.write(format!("{name}/PKG-INFO"), format!("Name: demo\nVersion: {version}\n{pkg_info}"));
    let file = format!("{name}{suffix}");
    world.command("tar").args(["caf", &file, &name]).succeeds();
    let bytes = fs_err::read(world.project().join(&file)).unwrap();
    world.publish_on_pypi("demo", &file, &bytes, "");
}

#[test]
fn an_sdist_may_end_in_tgz_or_xz() {
    let world = world();
    for (version, suffix) in [("1", ".tgz"), ("2", ".tar.xz")] {
        publish(&world, version, suffix, "");
        world.install(&format!("[pypi]\ndemo = '{version}'")).succeeds().says(suffix);
        assert_eq!(greeting(&world), "hello plain");
    }
}

#[test]
fn only_the_chosen_version_costs_a_build() {
    let world = world();
    publish(&world, "2", ".tar.gz", "Metadata-Version: 2.4\nRequires-Dist: missing\n");
    publish(&world, "1", ".tar.gz", "Metadata-Version: 2.2\nDynamic: Summary\n");
    world.manifest("[pypi]\ndemo = '*'");
    world.mlpkg(["lock"]).succeeds().says("demo 1");
    assert_eq!(world.read(world.path("asked")), "1 ");
    world.mlpkg(["install", "--locked"]).succeeds();
}

#[test]
fn pkg_info_is_not_believed_where_it_promises_nothing() {
    let old = "Metadata-Version: 2.1\n";
    let dynamic = "Metadata-Version: 2.2\nDynamic: Requires-Dist\n";
    let changed = "[pypi.demo.build]\nbefore = 'true'";
    let plain = "[pypi]\ndemo = '*'";
    for (header, manifest) in [(old, plain), (dynamic, plain), ("Metadata-Version: 2.2\n", changed)]
    {
        let world = world();
        publish(&world, "1", ".tar.gz", &format!("{header}Requires-Dist: missing\n"));
        world.manifest(manifest);
        world.mlpkg(["lock"]).succeeds();
    }
}
