//! What the store promises: names, modes, sharing, `verify`, `gc` and the index.

use std::fs::Permissions;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use mlpkg::disk::remove_tree;
use mlpkg::store::MODIFIED;
use walkdir::WalkDir;

use crate::support::{PLACEHOLDER, SUBDIR, World};

/// A manifest whose packages have a placeholder, a symlink, an entry point and modules.
fn varied(world: &World) -> &'static str {
    world.python().publish();
    let package = world.conda("a", "1").script("bin/a", "echo a").symlink("bin/b", "a");
    package.file("etc/conf", PLACEHOLDER).placeholder("etc/conf").publish();
    let module = "def main(x=None): return x in {'a', 'b', 'c', 'd', 'e'}";
    world.wheel("w", "1").file("w.py", module).entry_point("w = w:main").publish();
    "packages.a = '*'\npypi.w = '*'"
}

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs_err::set_permissions(path.as_ref(), Permissions::from_mode(mode)).unwrap();
}

fn has(world: &World, label: &str) -> bool {
    world.objects().iter().any(|name| name.ends_with(&format!("-{label}")))
}

fn forget_every_profile(world: &World) {
    for folder in ["profiles", "generations"].map(|name| world.store().join(name)) {
        remove_tree(&folder).unwrap();
        fs_err::create_dir(folder).unwrap();
    }
}

#[test]
fn two_stores_give_a_package_and_its_bytecode_the_same_names() {
    let world = World::new();
    world.manifest(varied(&world));
    let names = [("one", "022"), ("some/where else", "077")].map(|(home, umask)| {
        world.set_env("MLPKG_HOME", world.path(home));
        world.command("sh").args(["-c", &format!("umask {umask}; mlpkg install")]).succeeds();
        ["a-1", "w-1", "w-1-bytecode"]
            .map(|label| world.object(label).file_name().unwrap().to_owned())
    });
    assert_eq!(names[0], names[1]);
}

#[test]
fn objects_are_read_only_with_canonical_modes_and_times() {
    let world = World::new();
    world.manifest(varied(&world));
    world.command("sh").args(["-c", "umask 077; mlpkg install"]).succeeds();
    for entry in WalkDir::new(world.store().join("store")).min_depth(1) {
        let entry = entry.unwrap();
        let (path, metadata) = (entry.path().display(), entry.metadata().unwrap());
        if !metadata.is_symlink() {
            assert!([0o444, 0o555].contains(&(metadata.mode() & 0o7777)), "{path}");
            assert_eq!(metadata.mtime(), i64::from(MODIFIED), "{path}");
        }
    }
    let change = r#"! (echo >> "$1/etc/conf") && ! touch "$1/etc/new" && ! rm -f "$1/bin/a""#;
    world.command("sh").args(["-c", change, "sh"]).args([world.profile()]).succeeds();
}

#[test]
fn what_two_profiles_share_is_stored_once() {
    let world = World::new();
    world.conda("big", "1").file("lib/big", "contents").publish();
    world.conda("other", "1").publish();
    let inodes = ["packages.big = '*'", "packages = { big = '*', other = '*' }"].map(|manifest| {
        world.install(manifest).succeeds();
        fs_err::metadata(world.profile().join("lib/big")).unwrap().ino()
    });
    assert_eq!(inodes, [fs_err::metadata(world.object("big-1").join("lib/big")).unwrap().ino(); 2]);
}

#[test]
fn parallel_installs_download_a_package_once() {
    let world = World::new();
    world.manifest(varied(&world));
    world.mlpkg(["lock"]).succeeds();
    let server = world.serve();
    let installs = ["x", "y", "y", "z"].map(|name| world.mlpkg(["install", "-f", ".", "-p", name]));
    for child in installs.map(|install| install.spawn()) {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let file = format!("/conda/conda-forge/{SUBDIR}/a-1-0.conda");
    assert_eq!(server.requests().iter().filter(|path| **path == file).count(), 1);
    let generations = world.mlpkg(["generations", "-p", "y", "--json"]).succeeds().json();
    assert_eq!(generations.as_array().unwrap().len(), 1);
    world.mlpkg(["verify"]).succeeds();
}

#[test]
fn verify_names_each_kind_of_damage() {
    let world = World::new();
    let files = ["changed", "gone", "loose"].into_iter();
    let package = files.fold(world.conda("a", "1"), |package, name| package.file(name, name));
    package.symlink("link", "changed").publish();
    world.install("packages.a = '*'").succeeds();
    assert_eq!(world.mlpkg(["verify"]).succeeds().stdout, "");

    let object = world.object("a-1");
    set_mode(&object, 0o755);
    set_mode(object.join("loose"), 0o644);
    let damage = "chmod u+w changed; printf CHANGED > changed; rm gone; touch extra; ln -sf x link";
    world.command("sh").args(["-ec", damage]).current_dir(&object).succeeds();
    set_mode(&object, 0o555);
    let mut output = world.mlpkg(["verify"]).fails();
    for line in [
        "changed has changed",
        "gone is missing",
        "extra does not belong there",
        "loose has the wrong mode",
        "link has changed",
    ] {
        output = output.prints(&format!("-a-1/{line}"));
    }

    remove_tree(&object).unwrap();
    world.mlpkg(["verify"]).fails().prints("-a-1 is missing");
}

#[test]
fn repair_mends_every_generation_or_changes_nothing() {
    let world = World::new();
    let package = world.conda("a", "1").script("bin/a", "echo sound").publish();
    world.conda("b", "1").file("b", "").publish();
    world.install("packages.a = '*'").succeeds();
    world.install("packages = { a = '*', b = '*' }").succeeds();
    let damage = "chmod -R u+w $0 $1/; echo 'echo damaged' >> $0/bin/a; touch $1/bin/extra";
    world
        .command("sh")
        .args(["-ec", damage])
        .args([world.object("a-1"), world.profile()])
        .succeeds();
    remove_tree(&world.object("b-1")).unwrap();

    let hidden = world.path("hidden");
    fs_err::rename(&package, &hidden).unwrap();
    world.mlpkg(["verify", "--repair"]).fails().says("cannot repair generation 1");
    assert_eq!(world.sh("a"), "sound\ndamaged");

    fs_err::rename(&hidden, &package).unwrap();
    world.mlpkg(["verify", "--repair"]).succeeds().says("Repaired");
    world.mlpkg(["verify"]).succeeds();
    assert_eq!(world.sh("a"), "sound");
    world.mlpkg(["rollback"]).succeeds();
    assert_eq!(world.sh("a"), "sound");
}

#[test]
fn gc_keeps_every_generation_and_removes_what_a_failure_left() {
    let world = World::new();
    world.install(varied(&world)).succeeds();
    world.install("").succeeds();
    let needed = world.objects();
    world.conda("clash", "1").file("bin", "").publish();
    world.install("packages = { a = '*', clash = '*' }").fails();
    assert!(has(&world, "clash-1"));

    world.mlpkg(["gc"]).succeeds().says("Removed 1 object");
    assert_eq!(world.objects(), needed);
    world.mlpkg(["rollback"]).succeeds();
    assert_eq!(world.sh("b"), "a");
    forget_every_profile(&world);
    world.mlpkg(["gc"]).succeeds();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn gc_spares_what_is_running() {
    let world = World::new();
    world.conda("a", "1").script("bin/a", "").publish();
    world.install("packages.a = '*'").succeeds();
    // With no variables, only the lease tells what it uses.
    let mut child = world.mlpkg(["run", "env", "-i", "/bin/sh", "-c", "echo; read _"]).spawn();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    forget_every_profile(&world);
    world.mlpkg(["gc"]).succeeds();
    assert!(has(&world, "a-1"));
    child.wait().unwrap();
    world.mlpkg(["gc"]).succeeds();
    assert!(!has(&world, "a-1"));
}

#[test]
fn a_lost_or_damaged_index_is_rebuilt() {
    let world = World::new();
    world.install(varied(&world)).succeeds();
    let (index, objects) = (world.store().join("index.sqlite"), world.objects());
    let generations = || world.mlpkg(["generations", "--json"]).succeeds().stdout;
    let (expected, whole) = (generations(), fs_err::read(&index).unwrap());
    for damaged in [None, Some(&b"not a database"[..]), Some(&whole[..whole.len() / 2])] {
        fs_err::remove_file(&index).unwrap();
        damaged.map(|bytes| world.write(&index, bytes));
        world.mlpkg(["gc"]).succeeds();
        assert_eq!((&world.objects(), &generations()), (&objects, &expected));
    }
}

#[test]
fn a_store_that_cannot_be_used_says_why() {
    let world = World::new();
    for (home, complaint) in [("/proc/mlpkg".into(), "can write to"), (world.path("a$b"), "'$'")] {
        world.mlpkg(["gc"]).env("MLPKG_HOME", home).fails().says(complaint).says("MLPKG_HOME");
    }
    world.mlpkg(["gc"]).succeeds();
    assert_eq!(world.read(world.store().join("format")), "1\n");
    world.write(world.store().join("format"), "2\n");
    world.mlpkg(["gc"]).fails().says("use a newer mlpkg");
}

#[test]
fn the_store_defaults_to_the_users_data_folder() {
    let world = World::new();
    world.unset_env("MLPKG_HOME");
    world.install("").succeeds();
    assert!(world.profile().starts_with(world.path("home/.local/share/mlpkg")));
    world.set_env("XDG_DATA_HOME", world.path("data"));
    world.install("").succeeds();
    assert!(world.profile().starts_with(world.path("data/mlpkg")));
}
