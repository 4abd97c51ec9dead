//! A wheel is unpacked as it arrives, yet only the directory at its end says what it holds.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;

use zip::write::{SimpleFileOptions, ZipWriter};

use super::{Carrier, Item, file, find, symlink};
use crate::support::World;
use crate::support::server::Fault;

const PATH: &str = "/pypi/files/a-1-py3-none-any.whl";

fn program(name: &str, contents: &str) -> Item {
    Item { mode: 0o755, ..file(name, contents) }
}

/// Returns how often it was downloaded whole.
fn install(wheel: &[u8]) -> (World, usize) {
    let world = Carrier::Wheel.world();
    let server = world.serve();
    Carrier::Wheel.install(&world, wheel).succeeds();
    world.mlpkg(["verify"]).succeeds();
    let whole = server
        .log()
        .into_iter()
        .filter(|request| request.path == PATH && request.header("range").is_none());
    (world, whole.count())
}

/// Each file's contents, with a `*` if it can be run.
fn installed<const N: usize>(world: &World, names: [&str; N]) -> [String; N] {
    names.map(|name| {
        let path = world.object("a-1").join("site-packages").join(name);
        let runs = fs_err::metadata(&path).unwrap().permissions().mode() & 0o111 != 0;
        world.read(path) + if runs { "*" } else { "" }
    })
}

#[test]
fn an_ordinary_wheel_is_downloaded_once_and_keeps_its_modes() {
    let (world, downloads) = install(&Carrier::Wheel.pack(&[
        program("run", "1"),
        file("text", "2"),
        program("twice", "old"),
        file("./twice", "3"),
        file("moved", "old"),
        program("a-1.data/purelib/moved", "4"),
    ]));
    assert_eq!(installed(&world, ["run", "text", "twice", "moved"]), ["1*", "2", "3", "4*"]);
    assert_eq!(downloads, 1);
}

#[test]
fn what_cannot_be_streamed_is_saved_first() {
    let mut sizes_follow = ZipWriter::new_stream(Vec::new());
    for (name, text) in [("a-1.dist-info/METADATA", "Name: a\nVersion: 1"), ("run", "1")] {
        sizes_follow
            .start_file(name, SimpleFileOptions::default().unix_permissions(0o755))
            .unwrap();
        sizes_follow.write_all(text.as_bytes()).unwrap();
    }
    let run = || program("run", "1");
    let mut wrong_local_crc = Carrier::Wheel.pack(&[run()]);
    wrong_local_crc[14] ^= 1;
    // Twice where its start does not give it away.
    for (wheel, expected) in [
        (sizes_follow.finish().unwrap().into_inner(), 1),
        ([b"#!/bin/sh\n".to_vec(), Carrier::Wheel.pack(&[run()])].concat(), 1),
        (wrong_local_crc, 2),
        (Carrier::Wheel.pack(&[program("real", "1"), symlink("run", "real")]), 2),
        (Carrier::Wheel.pack(&[run(), file("zeros", vec![0; 1 << 20])]), 2),
    ] {
        let (world, downloads) = install(&wheel);
        assert_eq!((installed(&world, ["run"]), downloads), (["1*".into()], expected));
    }
}

#[test]
fn a_member_that_the_directory_does_not_list_is_not_installed() {
    let hidden = super::zip_of(&[file("hidden.py", "")]);
    let member = &hidden[..memchr::memmem::find(&hidden, b"PK\x01\x02").unwrap()];
    let (world, _) = install(&[member, &Carrier::Wheel.pack(&[file("listed.py", "1")])].concat());
    assert_eq!(installed(&world, ["listed.py"]), ["1"]);
    assert_eq!(find(&world, "hidden.py"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_sound_wheel_with_the_wrong_hash_leaves_nothing() {
    let world = Carrier::Wheel.world();
    let server = world.serve();
    world.wheel("a", "1").tag("py3-none-any").publish();
    world.manifest("pypi.a = '*'");
    world.mlpkg(["lock"]).succeeds();
    server.always(PATH, Fault::Body(Carrier::Wheel.pack(&[file("forged.py", "")])));
    world.mlpkg(["install"]).fails().says("wrong SHA-256");
    assert_eq!(find(&world, "forged.py"), Vec::<std::path::PathBuf>::new());
}

#[test]
fn a_wheel_cannot_install_other_metadata_than_it_shows() {
    let wheel = Carrier::Wheel.pack(&[file("a-1.data/purelib/a-1.dist-info/METADATA", "Name: b")]);
    let world = Carrier::Wheel.world();
    Carrier::Wheel.install(&world, &wheel).fails().says("would replace the wheel's metadata");
}

#[test]
fn endless_headers_are_not_kept_in_memory() {
    let folder = Item { name: "d".repeat(4000) + "/", ..file("", "") };
    let zip = super::zip_of(&[folder]);
    let header = &zip[..memchr::memmem::find(&zip, b"PK\x01\x02").unwrap()];
    let headers = header.repeat(10_000);
    let mut rest = headers.as_slice();
    let outcome = mlpkg::formats::archive::stream_zip(&mut rest, 1 << 40, &mut |_, _| Ok(()));
    assert_eq!((outcome.unwrap(), rest.len() > 1 << 20), (None, true));
}
