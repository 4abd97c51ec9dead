//! The archive as a file: its bytes, its cache, and how it appears.

use std::io::Read;

use super::{names_in_zip, unpack};
use crate::support::{PLACEHOLDER, SUBDIR, World};

/// Several chunks' worth, which deflate can shrink only a little.
fn noise(seed: &str, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

fn bytes(world: &World, file: &str) -> Vec<u8> {
    fs_err::read(world.project().join(file)).unwrap()
}

#[test]
fn the_bytes_depend_on_nothing_but_the_objects() {
    let world = World::new();
    let python = world.python().file("share/big", noise("a", 9 << 20));
    let activate = "etc/conda/activate.d/a.sh";
    python.file(activate, format!("export A='{PLACEHOLDER}'")).placeholder(activate).publish();
    world.wheel("tool", "1").file("tool.py", "x = 1").entry_point("tool = tool:main").publish();
    for (home, setting) in [("a", "umask 022"), ("b c/d", "umask 077; export TZ=XXX-9")] {
        world.set_env("MLPKG_HOME", world.path(home));
        world.set_env("RAYON_NUM_THREADS", home.len().to_string());
        world.install("[pypi]\ntool = '*'").succeeds();
        let name = &home[..1];
        let script = format!(
            "{setting}; mlpkg export --zip {name}.zip
             mlpkg export --tar {name}.tar.gz; mlpkg export --tar {name}.tar.zst"
        );
        world.command("sh").args(["-ec", &script]).succeeds();
    }
    for ending in ["zip", "tar.gz", "tar.zst"] {
        assert!(bytes(&world, &format!("a.{ending}")) == bytes(&world, &format!("b.{ending}")));
    }
    let mut tar = Vec::new();
    flate2::read::GzDecoder::new(&*bytes(&world, "a.tar.gz")).read_to_end(&mut tar).unwrap();
    assert!(tar == zstd::decode_all(&*bytes(&world, "a.tar.zst")).unwrap());
}

#[test]
fn a_file_larger_than_a_window_can_be_read_as_a_stream() {
    let world = World::new();
    let big = noise("a", 4099).repeat(17_000);
    world.conda("a", "1").file("big", &big).file("empty", "").file("last", "x").publish();
    world.install("[packages]\na = '*'").succeeds();
    assert!(fs_err::read(unpack(&world, "a.zip", &[]).join("big")).unwrap() == big);

    let (zip, mut sizes) = (bytes(&world, "a.zip"), Vec::new());
    let mut stream = zip.as_slice();
    while let Some(mut member) = zip::read::read_zipfile_from_stream(&mut stream).unwrap() {
        sizes.push(std::io::copy(&mut member, &mut std::io::sink()).unwrap());
    }
    assert!(sizes.ends_with(&[big.len() as u64, 0, 1]), "{sizes:?}");
}

#[test]
fn only_what_changed_is_compressed_again_and_the_cache_is_bounded() {
    let world = World::new();
    for (name, version) in [("a", "1"), ("b", "1"), ("b", "2")] {
        world
            .conda(name, version)
            .file(name, noise(&format!("{name}{version}"), 1_500_000))
            .publish();
    }
    let export = || world.mlpkg(["export", "--zip", "a.zip"]).succeeds();
    world.install("[packages]\na = '1'\nb = '1'").succeeds();
    export().says("Compressing 3 of 3 packages").says("1.50 MB  a-1\n");
    world.install("[packages]\na = '1'\nb = '2'").succeeds();
    export().says("Compressing 1 of 3 packages");
    export().never_says("Compressing");

    let cached = || fs_err::read_dir(world.store().join("cache/export")).unwrap().flatten();
    let whole = bytes(&world, "a.zip");
    cached().for_each(|entry| fs_err::write(entry.path(), [7; 100]).unwrap());
    export().says("Compressing a-1 again");
    assert!(bytes(&world, "a.zip") == whole);

    world.mlpkg(["gc"]).env("MLPKG_EXPORT_CACHE_MB", "2").succeeds();
    let kept: u64 = cached().map(|entry| entry.metadata().unwrap().len()).sum();
    assert!((1_500_000..2_000_000).contains(&kept), "{kept}");
}

#[test]
fn a_failure_leaves_the_old_file_and_nothing_else() {
    let world = World::new();
    world.conda("a", "1").file("data", "good").publish();
    world.install("[packages]\na = '*'").succeeds();
    let (old, data) = (world.write("out/a.zip", "old"), world.object("a-1").join("data"));
    world.command("sh").args(["-ec", "chmod u+w $0; echo bad > $0"]).args([data]).succeeds();
    world.mlpkg(["export", "--zip", "out/a.zip"]).fails().says("data is damaged");
    assert_eq!(world.read(&old), "old");
    assert_eq!(fs_err::read_dir(old.parent().unwrap()).unwrap().count(), 1);

    world.mlpkg(["export", "--zip", "out"]).fails().says("something other than a file");
    world.mlpkg(["export", "--zip", "no/a.zip"]).fails().says("cannot write in");
    world.mlpkg(["export", "--tar", "a.tar"]).fails().says(".tar.gz or .tar.zst");
    world.mlpkg(["export"]).exits(2);
}

#[test]
fn another_platforms_code_is_never_run() {
    let world = World::new();
    let other = if SUBDIR == "linux-64" { "linux-aarch64" } else { "linux-64" };
    let trap = format!("touch {}", world.path("tmp/ran").display());
    let python = world.python().field("subdir", other).script("bin/python", &trap);
    python.file("etc/conda/activate.d/a.sh", &trap).publish();
    world.manifest(&format!("platforms = ['{other}']\n[packages]\npython = '*'"));
    let export = |platform| world.mlpkg(["export", "--zip", "a.zip", "--platform", platform]);
    export(other).fails().says("mlpkg lock");
    world.mlpkg(["lock"]).succeeds();
    export(other).succeeds().says("no bytecode").says("their variables are not set");
    assert!(names_in_zip(&world, "a.zip").contains(&"bin/python".into()));
    assert!(!world.path("tmp/ran").exists());
    export("linux-ppc64le").fails().says("not for linux-ppc64le");
    // It gets as far as the packages, which this mirror lacks.
    export(other).args(["-p", "ray"]).fails().says("Fetching").says("cannot install");
}
