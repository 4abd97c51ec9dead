//! Channels that conda's config places.

use super::{install_afresh, world_wanting_a};
use crate::support::World;
use crate::support::server::{Fault, Server};

/// A user with no conda mirror of mlpkg's. The alias, which has no channels, stands in for the
/// public registry, so that no fault can lead there.
fn conda_user() -> (World, Server) {
    let world = world_wanting_a();
    let server = world.serve();
    world.unset_env("MLPKG_CONDA_MIRROR");
    world.set_env("CONDA_CHANNEL_ALIAS", server.url_of("alias").as_str());
    world.set_env("SITE", server.url_of("conda").as_str());
    (world, server)
}

fn configure(world: &World, file: &str, text: &str) {
    world.write(world.path("home").join(file), text);
}

#[test]
fn each_key_that_gives_a_channel_an_address_is_followed() {
    let (world, _server) = conda_user();
    install_afresh(&world).fails().says("/alias/conda-forge");
    for text in [
        "channels: [defaults, 's3://bucket/other', '$SITE/conda-forge/']",
        "channels:\n- ${SITE}/conda-forge/noarch\ndefault_channels:",
        "default_channels: [$SITE/main, $SITE/conda-forge]",
        "mirrored_channels:\n  conda-forge: [$SITE/conda-forge]",
    ] {
        configure(&world, ".condarc", text);
        install_afresh(&world).succeeds();
        assert!(!world.read("mlpkg.lock").contains("127.0.0.1"));
    }
}

#[test]
fn condarc_d_is_read_in_order_and_the_users_file_wins() {
    let (world, _server) = conda_user();
    world.set_env("CONDA_EXE", world.path("home/forge/bin/conda"));
    configure(&world, "forge/condarc.d/1.yml", "custom_channels: {conda-forge: /first}");
    configure(&world, "forge/condarc.d/2.yaml", "custom_channels: {conda-forge: $SITE}");
    configure(&world, "forge/condarc.d/3.yml.bak", "custom_channels: {conda-forge: /old}");
    install_afresh(&world).succeeds();
    configure(&world, ".condarc", "custom_channels: {conda-forge: /own}");
    install_afresh(&world).env("CONDA_PREFIX", world.path("home/forge")).fails().says("/own/");
}

#[test]
fn a_mirror_that_fails_gives_way_to_the_next() {
    let (world, server) = conda_user();
    let broken = Server::serve(&world.path("tmp"));
    for subdir in ["noarch", "linux-64", "linux-aarch64", "linux-ppc64le"] {
        broken.always(&format!("/c/{subdir}/repodata_shards.msgpack.zst"), Fault::status(503));
    }
    for first in [broken.url_of("c").as_str(), server.url_of("empty").as_str(), "/absent"] {
        let text = format!("mirrored_channels:\n  conda-forge: ['{first}', $SITE/conda-forge]");
        configure(&world, ".mambarc", &text);
        install_afresh(&world).succeeds();
        mlpkg::disk::remove_tree(&world.store()).unwrap();
        world.mlpkg(["install", "--locked"]).succeeds();
    }
}

#[test]
fn defaults_stands_for_all_of_default_channels() {
    let (world, _server) = conda_user();
    world.conda("b", "1").channel("main").depends("c").publish();
    world.conda("c", "1").channel("extra").publish();
    world.conda("b", "1").channel("extra").depends("c").publish();
    configure(&world, ".condarc", "default_channels: [$SITE/main, $SITE/absent, $SITE/extra]");
    world.install("packages.b = '*'").fails().says("put `channels = [\"defaults\"]`");
    world.install("channels = ['defaults']\npackages.b = '*'").succeeds();
    mlpkg::disk::remove_tree(&world.store()).unwrap();
    world.mlpkg(["install", "--locked"]).succeeds();
    world.object("c-1");
}

#[test]
fn mlpkgs_own_mirror_shuts_every_other_place_out() {
    let (world, server) = conda_user();
    let text = "channels: [$SITE/conda-forge]\ndefault_channels: [$SITE/conda-forge]\n\
        mirrored_channels: {conda-forge: [$SITE/conda-forge]}";
    configure(&world, ".condarc", text);
    world.set_env("MLPKG_CONDA_MIRROR", world.path("tmp"));
    install_afresh(&world).fails().says("no conda channel at file:");
    world.install("channels = ['defaults']\npackages.a = '*'").fails().says("tmp/defaults");
    assert_eq!(server.requests(), [""; 0]);
}

#[test]
fn a_broken_file_stops_nothing_where_mlpkg_has_its_own_mirror() {
    let world = world_wanting_a();
    let _server = world.serve();
    configure(&world, ".condarc", "channels: [s3cret");
    install_afresh(&world).succeeds().says(".condarc: line").never_says("s3cret");
}
