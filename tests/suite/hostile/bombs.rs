//! Small files that stand for huge ones.

use mlpkg::formats::digest::Sha256;

use super::{Carrier, all_of, conda_of, file, index_path, tar_header, zip_claiming, zst};
use crate::support::server::Fault;
use crate::support::{SUBDIR, World};

const BOMB: &str = "like a decompression bomb";

fn zstd_zeros(mib: usize) -> Vec<u8> {
    zst(&vec![0; 8 << 20]).repeat(mib / 8)
}

#[test]
fn an_archive_that_declares_too_much_is_refused_before_its_data() {
    let zeros = file("zeros", "");
    for (size, reason) in [(2 << 30, BOMB), (1 << 40, "over 128 GiB")] {
        let tar = zst(&tar_header(&zeros, size));
        let items = [file("a-1.dist-info/METADATA", "Name: a"), zeros.clone()];
        let zip = zip_claiming(&items, |item| if item.data.is_empty() { size } else { 7 });
        for (carrier, archive) in [
            (Carrier::Wheel, &zip),
            (Carrier::Sdist, &tar),
            (Carrier::RecipeTar, &tar),
            (Carrier::RecipeZip, &zip),
        ] {
            carrier.install(&carrier.world(), archive).fails().says(reason);
        }
    }
}

#[test]
fn a_zip_cannot_understate_a_size() {
    let zip = zip_claiming(&[file("zeros", vec![0; 1 << 20])], |_| 10);
    let carrier = Carrier::RecipeZip;
    carrier.install(&carrier.world(), &zip).fails().says("cannot unpack the entry \"zeros\"");
}

#[test]
fn a_streamed_package_is_stopped_as_it_unpacks() {
    // What is under `info/` is read but not kept, which spares this test a gigabyte of disk.
    let payload = [zst(&tar_header(&file("info/zeros", ""), 100 << 30)), zstd_zeros(4096)];
    Carrier::Conda.install(&World::new(), &conda_of(&payload.concat())).fails().says(BOMB);
}

#[test]
fn a_package_cannot_multiply_itself_after_it_is_unpacked() {
    let world = Carrier::Wheel.world();
    let listed = file("info/has_prefix", "x text grows");
    let package = Carrier::TarBz2.pack(&[listed, file("grows", "x".repeat(8 << 20))]);
    Carrier::TarBz2.install(&world, &package).fails().says("over 256 MiB larger");

    let lines = "[console_scripts]\n".to_owned() + &"a = b:c\n".repeat(10_001);
    let wheel = Carrier::Wheel.pack(&[file("a-1.dist-info/entry_points.txt", lines)]);
    Carrier::Wheel.install(&world, &wheel).fails().says("over 10000 entry points");
}

#[test]
fn a_listing_read_for_the_resolver_has_the_same_limits() {
    let world = World::new();
    let name = super::item(tar::EntryType::GNULongName, "name", "");
    let info = [zst(&tar_header(&name, 1 << 40)), zstd_zeros(64)].concat();
    let package = super::zip_of(&[file("info-a-1-0.tar.zst", info)]);
    let url = url::Url::from_file_path(world.write("a.conda", &package)).unwrap();
    let mirror = |name: &str| name.contains("MIRROR").then(|| world.mirror().display().to_string());
    let settings = mlpkg::fetch::Settings::from_vars(mirror).unwrap();
    let fetcher = mlpkg::fetch::Fetcher::new(settings, world.path("cache"), true);
    let error = fetcher.conda_paths(&url, Sha256::of(&package)).unwrap_err();
    assert!(format!("{error:#}").contains("a tar header is too large"), "{error:#}");
}

#[test]
fn a_channels_index_may_be_no_bomb() {
    let world = World::new();
    world.serve();
    world.write(index_path(&world).with_extension("json.zst"), zstd_zeros(8192));
    // With another form of the index to fall back on, the bomb is only passed over.
    world.conda("a", "1").publish();
    world.install("packages.a = '*'").succeeds();
    fs_err::remove_file(index_path(&world)).unwrap();
    world.mlpkg(["update"]).fails().says("repodata.json.zst").says(BOMB);
}

#[test]
fn a_projects_page_may_be_no_bomb() {
    let world = Carrier::Wheel.world();
    let member = all_of(flate2::read::GzEncoder::new(&*vec![b' '; 8 << 20], Default::default()));
    world.serve().always("/pypi/simple/a/", Fault::Gzipped(member.repeat(16)));
    world.install("pypi.a = '*'").fails().says("simple/a/").says(BOMB);
}

#[test]
fn an_endless_body_is_cut_off() {
    let world = Carrier::Wheel.world();
    let server = world.serve();
    world.conda("a", "1").publish();
    server.always(&format!("/conda/conda-forge/{SUBDIR}/a-1-0.conda"), Fault::Endless(None));
    world.install("packages.a = '*'").fails().says("larger than 1 MiB");

    server.always("/pypi/simple/a/", Fault::Endless(Some(1 << 30)));
    world.install("pypi.a = '*'").fails().says("larger than 256 MiB");

    world.publish_on_pypi("b", "b-1-py3-none-any.whl", b"", " data-core-metadata=true");
    server.always("/pypi/files/b-1-py3-none-any.whl.metadata", Fault::Endless(Some(1 << 30)));
    world.install("pypi.b = '*'").fails().says("larger than 256 MiB");
}

#[test]
fn requirements_files_cannot_include_without_end() {
    let world = World::new();
    for number in 0..40 {
        world.write(format!("{number}.txt"), format!("-r {}.txt\n", number + 1).repeat(2));
    }
    world.write("40.txt", "a");
    world.mlpkg(["init", "--from", "0.txt"]).fails().says("over 256 files are included");
}
