//! Where a recipe's sources come from.

use std::io::Read;
use std::path::Path;

use mlpkg::formats::digest::Sha256;

use super::builder;
use crate::support::World;

const UPSTREAM: &str = "url = 'http://127.0.0.1:1/a'";

fn fixture(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/archives");
    fs_err::read(folder.join(name)).unwrap()
}

/// Puts a file in the source mirror, and returns the start of its table.
fn mirrored(world: &World, contents: &[u8]) -> String {
    let sha256 = Sha256::of(contents);
    world.write(world.mirror().join(format!("sources/{sha256}")), contents);
    format!("[[source]]\n{UPSTREAM}\nsha256 = '{sha256}'\n")
}

/// Holds `a-1/file`.
fn tarball(text: &str) -> Vec<u8> {
    let (mut builder, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_mode(0o444);
    header.set_size(text.len() as u64);
    builder.append_data(&mut header, "a-1/file", text.as_bytes()).unwrap();
    builder.into_inner().unwrap()
}

#[test]
fn a_tarball_of_any_compression_is_unpacked_without_its_top_folder() {
    let world = builder();
    let plain = tarball("text\n");
    let encoders: [Box<dyn Read>; 5] = [
        Box::new(&*plain),
        Box::new(flate2::read::GzEncoder::new(&*plain, Default::default())),
        Box::new(xz2::read::XzEncoder::new(&*plain, 1)),
        Box::new(bzip2::read::BzEncoder::new(&*plain, Default::default())),
        Box::new(zstd::stream::read::Encoder::new(&*plain, 1).unwrap()),
    ];
    for mut encoder in encoders {
        let mut bytes = Vec::new();
        encoder.read_to_end(&mut bytes).unwrap();
        world.recipe("a", &mirrored(&world, &bytes), "echo more >> file; cp file $PREFIX/out", "");
        assert_eq!(world.out(), "text\nmore\n");
    }
}

#[test]
fn several_sources_go_to_their_paths_and_a_file_may_stay_whole() {
    let world = builder();
    let head = [
        mirrored(&world, &tarball("")),
        mirrored(&world, &fixture("tree.zip")) + "path = 'third party'\n",
        mirrored(&world, &fixture("pax.tar.gz")) + "path = 'x/whole.tgz'\nunpack = false\n",
    ];
    world.recipe("a", &head.concat(), "ls file third*/opt/tool x/* > $PREFIX/out", "");
    assert_eq!(world.out(), "file\nthird party/opt/tool\nx/whole.tgz\n");

    world.recipe("a", &mirrored(&world, b"plain text"), "true", "");
    world.build().fails().says("not an archive");
}

#[test]
fn a_download_comes_from_the_first_address_that_answers_and_must_match() {
    let world = builder();
    let server = world.serve();
    world.unset_env("MLPKG_SOURCE_MIRROR");
    world.write(world.mirror().join("good"), tarball("good"));
    world.write(world.mirror().join("bad"), tarball("bad"));
    let (base, sha256) = (server.url(), Sha256::of(tarball("good")));
    let recipe = |addresses: &str| {
        let head = format!("[[source]]\n{addresses}\nsha256 = '{sha256}'");
        world.recipe("a", &head, "cp file $PREFIX/out", "");
    };
    recipe(&format!("url = '{base}absent'"));
    world.build().fails().says("/absent").says("mlpkg source add").never_says("Building");
    recipe(&format!("url = '{base}bad'"));
    world.build().fails().says(&sha256.to_string());
    recipe(&format!("url = '{base}absent'\nmirrors = ['{base}gone', '{base}good']"));
    assert_eq!(world.out(), "good");
}

#[test]
fn a_git_commit_is_taken_whatever_the_branch_holds_now() {
    let world = builder();
    let script = "git init -q repo; cd repo; git config user.name a; git config user.email a@b
        echo old > file; git add .; git commit -qm old; git rev-parse HEAD
        echo new > file; git commit -qam new";
    let commit = world.command("sh").args(["-ec", script]).succeeds().stdout;
    let recipe = |commit: &str| {
        let head = format!("[[source]]\ngit = 'repo'\ncommit = '{commit}'");
        world.recipe("a", &head, "{ ls -A; cat file; } > $PREFIX/out", "");
    };
    recipe(commit.trim());
    assert_eq!(world.out(), "file\nold\n");
    recipe(&"1".repeat(40));
    world.build().fails().says("cannot get `1111");
}

#[test]
fn a_vendors_file_is_asked_for_taken_in_and_unpacked_without_being_run() {
    let world = builder();
    // The makeself archive would run `false`.
    for name in ["xz.deb", "zstd.deb", "gzdio.rpm", "zstdio.rpm", "appended.run"] {
        let sha256 = Sha256::of(fixture(name)).to_string();
        let head = format!("[[source]]\nmanual = 'Log in, and get {name}.'\nsha256 = '{sha256}'");
        world.recipe("a", &head, "test -x opt/tool; cat opt/link > $PREFIX/out", "");
        let asked = world.build().fails().says(&format!("Log in, and get {name}."));
        asked.says(&sha256).says("mlpkg source add FILE");

        let file = world.write(name, fixture(name));
        world.mlpkg(["source", "add", name]).succeeds().prints(&sha256);
        fs_err::remove_file(file).unwrap();
        world.mlpkg(["gc"]).succeeds();
        assert_eq!(world.out(), "data\n");
    }
}

#[test]
fn a_recipe_given_as_a_file_is_the_one_that_is_built() {
    let world = builder();
    world.script("echo of the project > $PREFIX/out");
    let recipe =
        |name: &str, build: &str| format!("name = '{name}'\nversion = '1'\n[build]\n{build}");
    world
        .write("pkgs/unused.toml", recipe("unused", "script = 'true'\npatches = ['absent.patch']"));
    world.write("0.draft", recipe("a", "script = 'echo of the file > $PREFIX/out'"));
    let object = world.mlpkg(["build", "./0.draft"]).succeeds().stdout;
    assert_eq!(world.read(format!("{}/out", object.trim_end())), "of the file\n");
    world.mlpkg(["build", "source:unused"]).fails().says("absent.patch is missing");
}
