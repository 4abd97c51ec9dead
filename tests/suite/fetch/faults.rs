//! A whole install, through a server that misbehaves.

use super::{LOGIN_PAGE, noise};
use crate::support::server::{Fault, Server};
use crate::support::{SUBDIR, World};

const MANIFEST: &str = "packages = { new = '*', old = '*' }\npypi.w = '*'";
const SIZE: usize = 200_000;

/// With the paths of its three packages, each a little larger than [`SIZE`].
fn served() -> (World, Server, [String; 3]) {
    let world = World::new();
    world.python().publish();
    let files = [
        world.conda("new", "1").file("share/new", noise(SIZE)).publish(),
        world.conda("old", "1").file("share/old", noise(SIZE)).tar_bz2().publish(),
        world.wheel("w", "1").data("data/share/w", noise(SIZE)).publish(),
    ];
    let path = |file: std::path::PathBuf| {
        format!("/{}", file.strip_prefix(world.mirror()).unwrap().display())
    };
    let (server, paths) = (world.serve(), files.map(path));
    world.manifest(MANIFEST);
    (world, server, paths)
}

fn indexes() -> [String; 2] {
    [format!("/conda/conda-forge/{SUBDIR}/repodata.json"), "/pypi/simple/w/".into()]
}

#[test]
fn an_install_outlasts_passing_faults() {
    for honours_ranges in [true, false] {
        let (world, server, packages) = served();
        server.set_ranges(honours_ranges);
        world.set_env("MLPKG_RETRIES", "5");
        let busy = |code| Fault::Status(code, vec![("Retry-After", "0".into())]);
        for index in indexes() {
            server.script(&index, [busy(503), Fault::Cut(20)]);
        }
        world.mlpkg(["lock"]).succeeds();
        for package in &packages {
            server.script(package, [busy(429), Fault::Stall(1000), Fault::Cut(SIZE * 9 / 10)]);
        }
        world.mlpkg(["install"]).env("MLPKG_STALL_TIMEOUT", "1").succeeds();
        for name in ["new", "old", "w"] {
            assert!(fs_err::read(world.profile().join("share").join(name)).unwrap() == noise(SIZE));
        }
    }
}

#[test]
fn a_lasting_fault_is_named_and_the_next_install_works() {
    let (world, server, packages) = served();
    let login_page = || Fault::Body(LOGIN_PAGE.into());
    for index in indexes() {
        // Not just once, since the solver asks again for what its prefetcher failed to get.
        server.always(&index, login_page());
        world.mlpkg(["lock"]).fails().says(&index).says("login page");
        server.mend(&index);
    }
    world.mlpkg(["lock"]).succeeds();
    for (number, package) in packages.iter().enumerate() {
        world.set_env("MLPKG_HOME", world.path(format!("store-{number}")));
        for (faults, reason) in [
            (vec![Fault::Cut(SIZE * 9 / 10)], "the connection failed"),
            (vec![Fault::status(500)], "500 Internal Server Error"),
            (vec![login_page()], "login page"),
            (vec![Fault::Cut(1000), Fault::Body(vec![7; SIZE])], "changed on the server"),
        ] {
            let retries = (faults.len() - 1).to_string();
            server.script(package, faults);
            let run = world.mlpkg(["install"]).env("MLPKG_RETRIES", retries);
            run.fails().says(package).says(reason);
            world.mlpkg(["path"]).fails();
        }
        world.mlpkg(["install"]).succeeds();
        world.mlpkg(["verify"]).succeeds();
    }
}
