//! Channels on a bucket, which answers 403 for what it lacks.

use super::world_wanting_a;
use crate::support::server::{Fault, Server};

fn forbid(server: &Server, subdir: &str, with_plain_index: bool) {
    let optional = ["repodata_shards.msgpack.zst", "repodata.json.zst", "repodata.json.bz2"];
    for file in optional.into_iter().chain(with_plain_index.then_some("repodata.json")) {
        server.always(&format!("/conda/conda-forge/{subdir}/{file}"), Fault::status(403));
    }
}

fn own_subdir() -> &'static str {
    mlpkg::formats::platform::Platform::host().unwrap().as_str()
}

#[test]
fn a_forbidden_subdir_is_empty_and_stays_so_offline() {
    let world = world_wanting_a();
    let server = world.serve();
    forbid(&server, "noarch", true);
    forbid(&server, own_subdir(), false);
    world.mlpkg(["lock"]).succeeds().never_says("403");
    fs_err::remove_file(world.project().join("mlpkg.lock")).unwrap();
    world.mlpkg(["lock", "--offline"]).succeeds();
    assert!(world.read("mlpkg.lock").contains("a-1-0.conda"));
}

#[test]
fn an_error_that_may_follow_from_a_403_names_it() {
    let world = world_wanting_a();
    world.conda("b", "1").depends("hidden").publish();
    let server = world.serve();
    forbid(&server, own_subdir(), false);
    world.install("packages.hidden = '*'").fails().never_says("403");
    forbid(&server, "noarch", true);
    for wish in ["hidden = '*'", "a = '2'", "b = '*'"] {
        let output = world.install(&format!("packages.{wish}")).fails();
        output.says("conda-forge/noarch/ answered 403").says(".netrc");
    }
    world.mlpkg(["search", "hidden"]).fails().says("403");
    forbid(&server, own_subdir(), true);
    world.install("packages.a = '*'").fails().says("no conda channel").says("403").says(".netrc");
}
