//! The binary cache: what one store pushes, another takes, and only if it is signed and whole.

use std::path::{Path, PathBuf};

use mlpkg::formats::digest::Blake3;
use mlpkg::formats::listing::{Entry, Listing};
use mlpkg::formats::pack;

use crate::support::server::{Fault, Server};
use crate::support::{PLACEHOLDER, Run, World};

const MANIFEST: &str = "[packages]\na = '1'\nb = '1'\n";
const RECIPE: &str =
    "name = 'made'\nversion = '1'\n[build]\nscript = 'echo $PREFIX > $PREFIX/made'";

/// A world that has installed `MANIFEST` and pushed it, and has since moved to an empty store.
fn pushed() -> World {
    let world = World::new();
    world.conda("a", "1").script("bin/a", "echo a").publish();
    world.conda("b", "1").script("bin/b", "echo b").publish();
    world.install(MANIFEST).succeeds();
    world.push().succeeds().says("Pushed 2 objects");
    world.use_new_store();
    world
}

impl World {
    fn cache(&self) -> PathBuf {
        self.path("cache")
    }

    fn public_key(&self) -> String {
        if !self.path("key").exists() {
            let key = self.mlpkg(["cache", "keygen"]).args([self.path("key")]).succeeds().stdout;
            self.write("key.pub", key);
        }
        self.read("key.pub").trim().into()
    }

    fn push(&self) -> Run {
        self.public_key();
        self.mlpkg(["cache", "push", "../cache", "--key", "../key"])
    }

    fn trust(&self, url: &str) -> Run {
        self.mlpkg(["cache", "add", url, "--trust", &self.public_key()])
    }

    fn use_new_store(&self) {
        self.set_env("MLPKG_HOME", self.store().join("at/a/longer/path"));
    }

    /// The pack and the record of the object with this label.
    fn cached(&self, label: &str) -> (PathBuf, PathBuf) {
        let files = fs_err::read_dir(self.cache()).unwrap().map(|entry| entry.unwrap().path());
        let mut records =
            files.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        let record = records.find(|path| self.read(path).contains(&format!("-{label}\""))).unwrap();
        (self.cache().join(format!("{}.zst", &object_in(&record)[..32])), record)
    }
}

fn object_in(record: &Path) -> String {
    let record: serde_json::Value = serde_json::from_slice(&fs_err::read(record).unwrap()).unwrap();
    record["object"].as_str().unwrap().into()
}

#[test]
fn another_store_gets_packages_builds_and_bytecode_with_no_mirror() {
    let world = World::new();
    world.seed();
    world.python().publish();
    (world.conda("a", "1").script("bin/a", &format!("echo {PLACEHOLDER}")).placeholder("bin/a"))
        .file("share/one", "same")
        .file("share/two", "same")
        .symlink("share/three", "one")
        .publish();
    world.wheel("w", "1").file("w.py", "print('w')").publish();
    world.write("pkgs/made.toml", RECIPE);
    let manifest = "[packages]\npython = '*'\na = '1'\nmade = { source = true }\n[pypi]\nw = '*'";
    world.install(manifest).succeeds().says("Building made-1");
    let bytecode = world.object("w-1-bytecode");
    world.push().succeeds();
    world.push().succeeds().says("Pushed 0 objects");

    world.use_new_store();
    world.use_mirror("file:///nowhere/");
    world.trust(Server::serve(&world.cache()).url().as_str()).succeeds().never_says("warning");
    let install = world.mlpkg(["install"]).succeeds().never_says("Building").never_says("warning");
    install.says("Took 6 objects from the cache");
    assert_eq!(world.object("w-1-bytecode").file_name(), bytecode.file_name());
    assert!(world.sh("a").starts_with(world.store().to_str().unwrap()));
    assert_eq!(world.sh("python -m w"), "w");
    world.mlpkg(["verify"]).succeeds();
}

#[test]
fn a_forged_or_damaged_entry_never_enters_the_store() {
    type Tamper = fn(&World, &Path, &Path);
    let cases: [(&str, Tamper); 9] = [
        ("damaged or unsigned", |world, _, record| {
            world.write(record, format!("{{\"object\":\"{}\"}}", object_in(record)));
        }),
        ("no valid signature", |world, _, record| {
            let stranger = mlpkg::formats::signing::SecretKey::generate().unwrap();
            let stranger: mlpkg::formats::signing::SecretKey = stranger.parse().unwrap();
            world.write(record, stranger.sign(Blake3::of(""), &object_in(record).parse().unwrap()));
        }),
        ("no valid signature", |world, _, record| {
            fs_err::copy(world.cached("b-1").1, record).unwrap();
        }),
        ("no valid signature", |world, _, record| {
            let other = object_in(&world.cached("b-1").1);
            world.write(record, world.read(record).replace(&object_in(record), &other));
        }),
        ("another object", |world, pack, _| {
            fs_err::copy(world.cached("b-1").0, pack).unwrap();
        }),
        ("cut short", |world, pack, _| {
            let bytes = fs_err::read(pack).unwrap();
            world.write(pack, &bytes[..bytes.len() - 1]);
        }),
        ("bin/a was altered", |world, pack, record| {
            let object = object_in(record).parse().unwrap();
            let (listing, _): (Listing, _) =
                pack::read(&object, fs_err::File::open(pack).unwrap()).unwrap();
            assert!(matches!(listing.entries.values().next(), Some(Entry::File(_))));
            let mut bytes = Vec::new();
            pack::write(&listing, &mut bytes, |_, _, out| {
                Ok(out.write_all(b"#!/bin/sh\necho x\n")?)
            })
            .unwrap();
            world.write(pack, bytes);
        }),
        ("no pack at all", |world, pack, _| drop(world.write(pack, "<html>Please log in</html>"))),
        ("pack is missing", |_, pack, _| fs_err::remove_file(pack).unwrap()),
    ];
    for (complaint, tamper) in cases {
        let world = pushed();
        let (pack, record) = world.cached("a-1");
        tamper(&world, &pack, &record);
        world.trust("../cache").succeeds();

        world.use_mirror("file:///nowhere/");
        world.mlpkg(["install"]).fails().says("not taking a-1").says(complaint);
        assert!(world.objects().iter().all(|name| name.ends_with("-b-1")), "{complaint}");

        world.use_mirror(&format!("file://{}/", world.mirror().display()));
        world.mlpkg(["install"]).succeeds().says(complaint);
        assert_eq!(world.sh("a"), "a");

        world.push().args(["--force"]).succeeds();
        world.use_new_store();
        world.trust("../cache").succeeds();
        world.mlpkg(["install"]).succeeds().says("Took 2 objects").never_says("warning");
    }
}

#[test]
fn only_trusted_keys_count_and_several_can_share_a_cache() {
    let world = pushed();
    let other = world.mlpkg(["cache", "keygen", "other"]).succeeds().stdout;
    world.mlpkg(["cache", "add", "../cache", "--trust", other.trim()]).succeeds();
    world.mlpkg(["install"]).succeeds().never_says("Took");
    world.mlpkg(["cache", "push", "../cache", "--key", "other"]).succeeds().says("Pushed 0");

    for key in [other.trim(), &world.public_key()] {
        world.use_new_store();
        world.mlpkg(["cache", "add", "../cache", "--trust", key]).succeeds();
        world.mlpkg(["install"]).succeeds().says("Took 2 objects");
    }
    assert_eq!(
        world.mlpkg(["cache", "list", "--json"]).succeeds().json()[0]["trust"][0],
        world.public_key()
    );
    world.mlpkg(["cache", "remove", "../cache/"]).succeeds();
    world.mlpkg(["cache", "remove", "../cache"]).fails().says("was not added");
}

#[test]
fn a_cache_that_is_down_costs_one_warning() {
    let world = pushed();
    let server = Server::serve(&world.cache());
    world.trust(server.url().as_str()).succeeds();
    server.always("/mlpkg-cache", Fault::status(503));
    let stderr = world.mlpkg(["install"]).succeeds().says("going on without the cache").stderr;
    assert_eq!(stderr.matches("warning").count(), 1, "{stderr}");
    assert_eq!(world.sh("a"), "a");

    world.use_new_store();
    world.trust(server.url().as_str()).succeeds().says("503");
    let asked = server.requests().len();
    world.mlpkg(["install", "--offline"]).succeeds().never_says("warning");
    assert_eq!(server.requests().len(), asked);
}

#[test]
fn a_cache_of_a_newer_format_is_refused() {
    let world = pushed();
    world.trust("../cache").succeeds();
    world.write("../cache/mlpkg-cache", "2\n");
    world.mlpkg(["install"]).succeeds().says("it has format 2").never_says("Took");
    world.trust("../cache").fails().says("use a newer mlpkg");
    world.push().fails().says("it has format 2");
}

#[test]
fn pushes_at_once_leave_a_whole_cache() {
    let world = pushed();
    world.mlpkg(["install"]).succeeds();
    fs_err::remove_dir_all(world.cache()).unwrap();
    let pushes: Vec<_> = (0..6).map(|_| world.push().args(["--force"]).spawn()).collect();
    for push in pushes {
        let output = push.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(fs_err::read_dir(world.cache()).unwrap().count(), 5);
    world.use_new_store();
    world.trust("../cache").succeeds();
    world.mlpkg(["install"]).succeeds().says("Took 2 objects");
}

#[test]
fn neither_an_impure_build_nor_damage_is_pushed() {
    let world = World::new();
    world.seed();
    world.conda("a", "1").file("a", "sound").publish();
    world.write("pkgs/made.toml", RECIPE);
    world
        .install("[packages]\na = '1'\nmade = { source = true }")
        .args(["--no-sandbox"])
        .succeeds();
    world.push().succeeds().says("not pushing made-1").says("Pushed 1 object ");

    let file = world.object("a-1").join("a");
    world
        .command("/bin/sh")
        .args(["-c", "chmod u+w $0; printf wrong > $0"])
        .args([file])
        .succeeds();
    let before = fs_err::read(world.cached("a-1").0).unwrap();
    world.push().args(["--force"]).fails().says("verify --repair");
    assert_eq!(fs_err::read(world.cached("a-1").0).unwrap(), before);
}

#[test]
fn a_secret_is_never_overwritten_shown_or_saved() {
    let world = pushed();
    let secret = world.read("../key");
    let digits = &secret.trim()[15..];
    world.command("stat").args(["-c%a", "../key"]).succeeds().prints("600");
    world.mlpkg(["cache", "keygen", "../key"]).fails().says(&world.public_key());
    assert_eq!(world.read("../key"), secret);
    let add = world.mlpkg(["cache", "add", "../cache", "--trust", &secret]);
    add.fails().says("that is a secret key").never_says(digits);
    world.mlpkg(["cache", "push", "../cache", "--key", "key.pub"]).fails().says("a public key");
    world.trust("http://me:sesame@127.0.0.1:1/").fails().says(".netrc").never_says("sesame");
}

#[test]
fn a_cache_that_breaks_off_inside_a_pack_is_given_up_and_a_403_is_a_miss() {
    let world = pushed();
    let server = Server::serve(&world.cache());
    let served = |file: PathBuf| format!("/{}", file.file_name().unwrap().display());
    server.always(&served(world.cached("a-1").1), Fault::status(403));
    world.trust(server.url().as_str()).succeeds();
    world.mlpkg(["install"]).succeeds().says("Took 1 object ").never_says("warning");

    server.always(&served(world.cached("b-1").0), Fault::Cut(20));
    world.use_new_store();
    world.trust(server.url().as_str()).succeeds();
    world.mlpkg(["install"]).succeeds().says("going on without").never_says("not taking");
}

#[test]
fn an_address_meant_for_scp_or_a_shell_is_not_taken_for_a_folder() {
    let world = pushed();
    world.trust("gpu10:/srv/cache").fails().says("another host");
    world.trust("~/cache").fails().says("did not expand");
    world.mlpkg(["mirror", "gpu10:/srv/mirror"]).fails().says("another host");
}

#[test]
fn a_mistake_in_the_list_of_caches_has_a_line_and_shows_no_secret() {
    let world = pushed();
    world.trust("../cache").succeeds();
    let (list, secret) = (world.store().join("caches.toml"), world.read("../key"));
    world.write(&list, format!("[[cache]]\nurl = 'file:///a/'\ntrust = '{}'", secret.trim()));
    world.mlpkg(["install"]).fails().says("line 3").never_says(&secret.trim()[15..]);
    world.write(&list, "[[cache]]\nurl = 'file:///a/'\ntrust = []");
    world.mlpkg(["cache", "remove", "/a"]).succeeds();
}
