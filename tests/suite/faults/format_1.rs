//! What the first release wrote, every later one must read. The fixture is never made anew.
//!
//! It holds a store whose profile `old` has `a` and then `a` and `b`, their project with its lock,
//! a cache of both packages with its public key, and the mirror.

use mlpkg::disk::remove_tree;
use mlpkg::fetch::{Fetcher, Settings};
use mlpkg::store::Store;
use url::Url;

use crate::support::World;

fn unpacked() -> World {
    let world = World::new();
    let archive =
        world.write(world.path("fixture.tar.gz"), include_bytes!("../../fixtures/format-1.tar.gz"));
    let flags = ["--delay-directory-restore", "-xpzf"];
    world.command("tar").args(flags).args([archive]).current_dir(world.path("")).succeeds();
    world
}

#[test]
fn its_store_is_read_collected_and_relinked() {
    let world = unpacked();
    let objects = world.objects();
    world.line("gc").succeeds().never_says("warning");
    assert_eq!(world.objects(), objects);
    let faults = world.line("verify --json").fails().json();
    let faults: Vec<_> = faults.as_array().unwrap().iter().map(|row| &row["fault"]).collect();
    assert_eq!(faults, ["moved", "moved"]);
    world.does(&["verify --repair"]);
    assert_eq!(world.line("run -p old b").succeeds().stdout, "b\n");
    world.does(&["rollback -p old", "run -p old also"]);
    world.line("run -p old b").fails();
}

#[test]
fn its_index_is_migrated() {
    let world = unpacked();
    let index = || rusqlite::Connection::open(world.store().join("index.sqlite")).unwrap();
    let text = |query| index().query_row(query, [], |row| row.get::<_, String>(0)).unwrap();
    let tables = "SELECT group_concat(name ORDER BY name) FROM sqlite_master WHERE type = 'table'";
    assert_eq!(text(tables), "derivations,generations,objects,refs");
    // Its sizes were those that listings state, so the migration has them measured again.
    index().execute("UPDATE objects SET bytes = 7", []).unwrap();
    world.line("generations -p old").succeeds().never_says("warning");
    assert_eq!(text(tables), "objects,refs");
    assert_eq!(text("SELECT iif(min(bytes) > 7, 'measured', 'kept') FROM objects"), "measured");
}

#[test]
fn its_lock_installs_as_it_is() {
    let world = unpacked();
    remove_tree(&world.store()).unwrap();
    let lock = world.read("mlpkg.lock");
    world.does(&["install --locked"]);
    assert_eq!((world.sh("a; b"), world.read("mlpkg.lock")), ("a\nb".into(), lock));
}

#[test]
fn its_cache_gives_the_same_objects() {
    let world = unpacked();
    let [old, new] = [world.store(), world.path("new")].map(|home| Store::open(&home).unwrap());
    let fetcher = Fetcher::new(Settings::from_vars(|_| None).unwrap(), new.download_cache(), true);
    let cache = fetcher.binary_cache(&Url::from_directory_path(world.path("cache")).unwrap());
    assert!(cache.exists().unwrap());
    let key = world.read("key.pub").trim().parse().unwrap();
    for (_, record) in old.realisations().unwrap() {
        assert_eq!(
            cache.find(record.derivation.hash(), &key).unwrap().as_ref(),
            Some(&record.object)
        );
        new.take_pack(&record.object, &mut cache.open(&record.object).unwrap().unwrap().0).unwrap();
    }
    assert_eq!(new.verify().unwrap(), (2, Vec::new()));
}
