//! `export --squashfs` and `run --image`.

use std::io::{BufRead, BufReader};

use super::{noise, world_with_app};
use crate::support::World;

/// With `a.sqfs` exported, no store, and a squashfuse that cannot mount.
fn world_with_image() -> World {
    let world = world_with_app();
    world.install("packages.app = '*'\nenv.GREETING = 'at {prefix}'").succeeds();
    world.mlpkg(["export", "--squashfs", "a.sqfs"]).succeeds();
    for name in ["squashfuse", "squashfuse_ll"] {
        world.write_script(world.path("no-fuse").join(name), "exit 1");
    }
    world.set_env(
        "PATH",
        format!("{}:{}", world.path("no-fuse").display(), world.shell("echo $PATH").trim()),
    );
    world.set_env("MLPKG_STAGE", world.path("node"));
    world
}

fn copies(world: &World) -> usize {
    world.shell("find \"$MLPKG_STAGE\" -name variables.json").lines().count()
}

#[test]
fn an_image_unpacks_to_what_a_tar_holds_whatever_the_sizes_of_its_files() {
    let world = world_with_image();
    let mut package = world.conda("sizes", "1").symlink("share/link", "sizes");
    for size in [0, 1, 131_071, 131_072, 131_073, 262_144, 400_000] {
        package = package.file(&format!("share/sizes/noise-{size}"), noise(size));
        package = package.file(&format!("share/sizes/zeros-{size}"), vec![0; size]);
    }
    (0..700)
        .fold(package, |package, number| {
            package.file(&format!("share/many/é{number}"), noise(number))
        })
        .publish();
    world.install("packages.sizes = '*'").succeeds();
    world.shell("mlpkg export --squashfs a.sqfs; mlpkg export --tar a.tar.gz; mkdir out; tar -C out -xf a.tar.gz");
    let differences = world
        .sh("mlpkg run --image a.sqfs -- sh -c 'diff -r --no-dereference out \"$MLPKG_EXPORT\"'");
    assert_eq!(differences, "");
}

#[test]
fn two_stores_write_the_same_image() {
    let world = world_with_image();
    world.set_env("MLPKG_HOME", world.path("other store"));
    world.shell("mlpkg install; mlpkg export --squashfs b.sqfs");
    let read = |name| fs_err::read(world.project().join(name)).unwrap();
    assert!(read("a.sqfs") == read("b.sqfs"));
}

#[test]
fn ranks_that_start_at_once_share_one_copy_and_make_no_store() {
    let world = world_with_image();
    world.set_env("MLPKG_HOME", world.path("no store"));
    let said = world.shell(
        "for rank in $(seq 64); do mlpkg run --image a.sqfs app >out.$rank & done 2>&1; wait",
    );
    assert_eq!(said.matches("Unpacking").count(), 1, "{said}");
    assert_eq!(world.shell("cat out.*"), "hello".repeat(64));
    assert_eq!(copies(&world), 1);
    assert!(!world.path("no store").exists());
    let greeting = world.shell("mlpkg run --image a.sqfs printenv GREETING");
    assert!(
        greeting.starts_with(&format!("at {}/mlpkg-", world.path("node").display())),
        "{greeting}"
    );
}

#[test]
fn a_step_on_another_node_keeps_no_default_of_the_first() {
    let world = world_with_app();
    let manifest = "[env]\nDATA = { default = '{prefix}/share' }\nOWN = { default = '{prefix}' }";
    world.install(&format!("packages.app = '*'\n{manifest}")).succeeds();
    let on = |node| format!("mlpkg run --image a.sqfs --stage {node} --");
    world.shell("mlpkg export --squashfs a.sqfs");
    let seen = world.shell(&format!("OWN=mine {} {} printenv DATA OWN", on("one"), on("two")));
    assert!(seen.contains("/two/mlpkg-") && seen.ends_with("/share\nmine\n"), "{seen}");
}

#[test]
fn a_script_in_an_image_passes_on_its_own_values() {
    let world = world_with_image();
    let run = "mlpkg run --image a.sqfs --";
    assert!(world.shell(&format!("GREETING=outside {run} printenv GREETING")).starts_with("at "));
    assert_eq!(world.shell(&format!("{run} env GREETING=own {run} printenv GREETING")), "own\n");
}

#[test]
fn a_program_in_an_image_is_offered_the_driver_and_nothing_beside_it() {
    let world = world_with_image();
    world.write("nvidia/libcuda.so.1", "driver");
    world.write("nvidia/libz.so.1", "");
    world.set_env("MLPKG_DRIVER_PATH", world.project().join("nvidia"));
    let offered =
        world.shell("mlpkg run --image a.sqfs sh -c 'cd \"$LD_LIBRARY_PATH\"; ls; cat *'");
    assert_eq!(offered, "libcuda.so.1\ndriver");
}

#[test]
fn an_unpacking_that_is_killed_is_never_used() {
    let world = world_with_image();
    // The kernel kills it in the middle of the package's large file.
    let status =
        world.shell("(ulimit -c 0; ulimit -f 200; mlpkg run --image a.sqfs app) || echo failed");
    assert_eq!(status, "failed\n");
    let read = ["run", "--image", "a.sqfs", "sh", "-c", "wc -c <\"$MLPKG_EXPORT/share/app/large\""];
    world.mlpkg(read).succeeds().says("Unpacking").prints("300000");
    assert_eq!(copies(&world), 1);
}

#[test]
fn a_copy_that_was_left_unfinished_or_purged_is_made_again() {
    let world = world_with_image();
    let root = world.shell("mlpkg run --image a.sqfs printenv MLPKG_EXPORT");
    let root = root.trim();
    for damage in [format!("mv {root} {root}.part"), format!("find {root} -type f -delete")] {
        world.shell(&damage);
        world
            .mlpkg(["run", "--image", "a.sqfs", "app"])
            .succeeds()
            .says("Unpacking")
            .prints("hello");
        assert_eq!(copies(&world), 1);
    }
}

#[test]
fn a_stale_copy_goes_unless_it_is_in_use() {
    let world = world_with_image();
    let mut job =
        world.mlpkg(["run", "--image", "a.sqfs", "sh", "-c", "echo up; read line; app"]).spawn();
    let mut output = BufReader::new(job.stdout.take().unwrap()).lines();
    output.next().unwrap().unwrap();
    let replace_image = |value: u8| {
        world.install(&format!("packages.app = '*'\nenv.VALUE = '{value}'")).succeeds();
        world.shell("mlpkg export --squashfs a.sqfs; mlpkg run --image a.sqfs app");
    };
    replace_image(1);
    assert_eq!(copies(&world), 2);
    drop(job.stdin.take());
    assert_eq!(output.next().unwrap().unwrap(), "hello");
    job.wait().unwrap();
    replace_image(2);
    assert_eq!(copies(&world), 1);
}

#[test]
fn a_damaged_image_is_refused() {
    let world = world_with_image();
    let sound = fs_err::read(world.project().join("a.sqfs")).unwrap();
    let refusal = |bytes: &[u8]| {
        world.write("bad.sqfs", bytes);
        world
            .mlpkg(["run", "--image", "bad.sqfs", "app"])
            .fails()
            .says("cannot use the image bad.sqfs")
    };
    refusal(b"").says("not a squashfs file");
    refusal(&sound[..sound.len() / 2]).says("cut short");
    for position in (4..96).step_by(4).chain([sound.len() / 2]) {
        let mut bytes = sound.clone();
        bytes[position] ^= 0x40;
        refusal(&bytes).says("mlpkg export --squashfs");
    }
    assert_eq!(copies(&world), 0);
}

#[test]
fn a_stage_that_others_can_write_to_is_refused() {
    let world = world_with_image();
    world.shell("mkdir -p \"$MLPKG_STAGE/mlpkg-$(id -u)\"; chmod 777 \"$MLPKG_STAGE\"/*");
    world
        .mlpkg(["run", "--image", "a.sqfs", "app"])
        .fails()
        .says("only you can write to")
        .says("--stage");
}
