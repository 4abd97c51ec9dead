//! Entries that reach outside their object.

use std::os::unix::fs::MetadataExt;

use tar::EntryType;

use super::{Carrier, Item, file, find, item, symlink};
use crate::support::World;

/// A file that the world's user could change, and its folder.
fn victim(world: &World) -> (String, String) {
    let path = world.write(world.path("out/victim"), "machine a password SECRET");
    (path.display().to_string(), world.path("out").display().to_string())
}

#[track_caller]
fn assert_unharmed(world: &World) {
    assert_eq!(find(world, "escaped"), [] as [std::path::PathBuf; 0]);
    let metadata = fs_err::metadata(world.path("out/victim")).unwrap();
    assert_eq!((metadata.nlink(), metadata.mode() & 0o7700), (1, 0o600));
    assert_eq!(world.read(world.path("out/victim")), "machine a password SECRET");
}

#[test]
fn an_escape_is_refused_in_every_kind_of_archive() {
    for carrier in Carrier::ALL {
        let world = carrier.world();
        let (victim, out) = victim(&world);
        let escaped = |folder: &str| file(&format!("{folder}/escaped"), "");
        let mut cases = vec![
            (vec![escaped("a/../../..")], "contains `..`"),
            (vec![escaped(&out)], "is absolute"),
            (vec![symlink("l", &out), escaped("l")], "through the symlink"),
            (vec![symlink("d/l", "../.."), escaped("./d//l/e")], "through the symlink"),
            (vec![file("d/f", ""), symlink("d", &out), escaped("d")], "both a folder and a file"),
            (vec![item(EntryType::Char, "escaped", "")], "not a file, a folder or a link"),
        ];
        if !matches!(carrier, Carrier::Wheel | Carrier::RecipeZip) {
            let link = |original: &str| item(EntryType::Link, "escaped", original);
            cases.extend([
                (vec![link(&victim)], "is absolute"),
                (vec![link("../../../out/victim")], "contains `..`"),
                (vec![symlink("l", &out), link("l/victim")], "there is no file"),
                (vec![symlink("l", &victim), link("l")], "there is no file"),
            ]);
        }
        for (items, reason) in cases {
            carrier.install(&world, &carrier.pack(&items)).fails().says(reason);
            assert_unharmed(&world);
            assert!(world.objects().iter().all(|name| !name.starts_with('.')), "{carrier:?}");
            world.mlpkg(["path"]).fails();
        }
    }
}

#[test]
fn the_last_entry_of_a_name_stays_and_loses_its_special_bits() {
    for carrier in Carrier::ALL {
        let world = carrier.world();
        let (victim, _) = victim(&world);
        let last = Item { mode: 0o7777, ..file("./tool", "last") };
        let items = [file("tool", "first"), symlink("tool", &victim), last];
        let run = carrier.install(&world, &carrier.pack(&items));
        // The sdist is unpacked, and then found to hold no project.
        run.exits(i32::from(carrier == Carrier::Sdist));
        assert_unharmed(&world);
        let copies = find(&world, "tool");
        assert!(!copies.is_empty(), "{carrier:?}");
        for path in copies {
            assert_eq!(fs_err::symlink_metadata(&path).unwrap().mode(), 0o100_555, "{path:?}");
            assert_eq!(world.read(path), "last");
        }
    }
}

#[test]
fn a_hard_link_keeps_what_its_file_held_then() {
    let world = World::new();
    let link = |name| item(EntryType::Link, name, "one");
    let items = [file("one", "old"), link("one"), link("two"), file("one", "new")];
    Carrier::Conda.install(&world, &Carrier::Conda.pack(&items)).succeeds();
    assert_eq!(
        ["one", "two"].map(|file| world.read(world.object("a-1").join(file))),
        ["new", "old"]
    );
    world.mlpkg(["verify"]).succeeds();
}

#[test]
fn what_mlpkg_adds_to_a_package_follows_none_of_its_links() {
    let world = Carrier::Wheel.world();
    let (victim, out) = victim(&world);
    let install = |items: &[Item]| Carrier::Wheel.install(&world, &Carrier::Wheel.pack(items));
    let scripts = |line| file("a-1.dist-info/entry_points.txt", format!("[gui_scripts]\n{line}"));
    install(&[symlink("a-1.data/data/bin", &out), scripts("escaped = a:b")])
        .fails()
        .says("through the symlink bin");
    install(&[scripts("../../../escaped = a:b")]).fails().says("not a plain file name");
    install(&[file("a-1.data/data/.mlpkg-listing", "")]).fails().says("reserved");
    let rewritten = ["a-1.dist-info/RECORD", "a-1.dist-info/INSTALLER", "a-1.data/scripts/s"];
    let mut items = rewritten.map(|name| symlink(name, &victim)).to_vec();
    items.push(scripts("s = a:b"));
    install(&items).succeeds();
    assert_unharmed(&world);
}

#[test]
fn a_package_cannot_write_through_its_neighbours_symlink() {
    let world = World::new();
    let (_, out) = victim(&world);
    world.conda("b", "1").file("share/victim", "").publish();
    for (version, target) in [("1", &*out), ("2", "../../../out")] {
        world.conda("a", version).symlink("share", target).publish();
        let run = world.install(&format!("packages = {{ a = '{version}', b = '*' }}"));
        run.fails().says(&format!("share is a file in a-{version}"));
        assert_unharmed(&world);
    }
}

#[test]
fn an_sdist_cannot_have_mlpkg_read_the_users_files() {
    let world = Carrier::Sdist.world();
    let (victim, _) = victim(&world);
    let install = |items: &[Item]| Carrier::Sdist.install(&world, &Carrier::Sdist.pack(items));
    let run = install(&[symlink("a-1/pyproject.toml", &victim)]);
    run.fails().never_says("SECRET").says("pyproject.toml is a link that leads outside");

    // The tests' Python runs only without the sandbox, which a link would cross just as well.
    world.seed();
    world.set_env("MLPKG_NO_SANDBOX", "1");
    let system = "[build-system]\nrequires = []\nbuild-backend = 'b'\nbackend-path = ['.']";
    let backend =
        format!("import os\nos.symlink('{victim}', os.environ['PREFIX'] + '/answer')\nos._exit(0)");
    let run = install(&[file("a-1/pyproject.toml", system), file("a-1/b.py", backend)]);
    run.fails().never_says("SECRET").says("answer is a link that leads outside");
}
