//! A change of small Python packages gives a layer, which must pass for a whole environment.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::support::{PLACEHOLDER, World, host_python};

const BASE: &str = "packages.tool = '*'\npypi.large = '*'\n";

/// Its profile has a wheel of many files, and a conda package whose files name the prefix.
fn world_with_base(more: &str) -> World {
    let world = World::new();
    world.python().publish();
    let script = format!("#!{PLACEHOLDER}/bin/python\nimport small; print(small.version)\n");
    let tool = world.conda("tool", "1").depends("python").file("share/tool/data", "data");
    let tool =
        tool.file("bin/helpers/one", "").executable("bin/tool", script).placeholder("bin/tool");
    let located = format!("{}/located.py", host_python().site_packages);
    tool.file(&located, format!("prefix = '{PLACEHOLDER}'")).placeholder(&located).publish();
    let modules = (0..150).map(|number| format!("large/part{number}.py"));
    let large = modules.fold(world.wheel("large", "1"), |wheel, path| wheel.file(&path, ""));
    large.file("space/of_large.py", "").publish();
    for version in ["1", "2"] {
        let small = world.wheel("small", version).entry_point("small = small:main");
        let small =
            small.file("small.py", format!("version = {version}\nmain = lambda: print('ran')"));
        small.file(&format!("space/of_small{version}.py"), "").publish();
    }
    world.install(&format!("{BASE}{more}")).succeeds();
    world
}

fn prefix(world: &World) -> PathBuf {
    world.sh("echo $CONDA_PREFIX").into()
}

fn is_layer(world: &World) -> bool {
    prefix(world).join(&host_python().site_packages).join("large").is_symlink()
}

/// Every path that can be reached, with a hash of its contents in which the prefix does not count.
fn contents(prefix: &Path) -> Vec<(PathBuf, String)> {
    let entries = WalkDir::new(prefix).follow_links(true).sort_by_file_name().into_iter();
    let entries = entries.map(Result::unwrap).filter(|entry| entry.file_name() != ".mlpkg-listing");
    let describe = |entry: walkdir::DirEntry| {
        let is_located = entry.file_name().to_string_lossy().starts_with("located.cpython");
        let bytes = fs_err::read(entry.path()).ok().filter(|_| !is_located).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes).replace(prefix.to_str().unwrap(), "");
        (
            entry.path().strip_prefix(prefix).unwrap().into(),
            blake3::hash(text.as_bytes()).to_string(),
        )
    };
    entries.map(describe).collect()
}

#[track_caller]
fn assert_same_as_afresh(world: &World) {
    world.mlpkg(["verify"]).succeeds();
    let view = || (contents(&prefix(world)), world.shell("cd $(mlpkg path) && find . | sort"));
    let layered = view();
    mlpkg::disk::remove_tree(&world.store()).unwrap();
    world.mlpkg(["install"]).succeeds();
    assert!(!is_layer(world));
    assert_eq!(layered, view());
}

#[test]
fn an_added_wheel_is_seen_by_every_command_and_the_old_generation_stays_whole() {
    let world = world_with_base("");
    let base = prefix(&world);
    let before = contents(&base);
    world.mlpkg(["install", "pypi:small==1"]).succeeds();
    assert!(is_layer(&world));
    assert_eq!(world.sh("tool; small"), "1\nran");
    world.sh("python -c 'import sys, located, large.part1, space.of_large, space.of_small1; assert located.prefix == sys.prefix'");
    assert_eq!(contents(&base), before);
    world.mlpkg(["rollback"]).succeeds();
    world.mlpkg(["run", "--", "python", "-c", "import small"]).fails().says("No module named");
    world.mlpkg(["install"]).succeeds();
    assert_same_as_afresh(&world);
}

#[test]
fn changed_and_removed_packages_leave_no_trace() {
    for change in [&["install", "pypi:small==2"], &["remove", "pypi:small"], &["install", "pure"]] {
        let world = world_with_base("pypi.small = '==1'");
        world.conda("pure", "1").noarch().file("site-packages/pure/__init__.py", "").publish();
        world.mlpkg(change).succeeds();
        assert!(is_layer(&world), "{change:?}");
        assert_same_as_afresh(&world);
    }
}

#[test]
fn a_second_change_is_a_layer_over_the_same_base() {
    let world = world_with_base("");
    let base = prefix(&world);
    world.mlpkg(["install", "pypi:small==1"]).succeeds();
    let first = prefix(&world);
    world.mlpkg(["install", "pypi:small==2"]).succeeds();
    world.mlpkg(["gc", "--older-than", "0s"]).succeeds().says("Removed 2 generations");
    assert!(base.is_dir() && !first.exists());
    assert_eq!(world.sh("tool; cat $CONDA_PREFIX/share/tool/data"), "2\ndata");
    assert_same_as_afresh(&world);
}

#[test]
fn what_a_layer_could_get_wrong_gives_a_whole_environment() {
    let world = world_with_base("");
    world.wheel("clash", "1").file("large/part1.py", "mine = 1").publish();
    world.wheel("library", "1").file("space/libfast.so.1", "").publish();
    world.conda("program", "1").script("bin/program", "true").publish();
    world.wheel("heavy", "1").file("heavy.bin", vec![0; 17 << 20]).publish();
    world.mlpkg(["install", "pypi:heavy", "program"]).succeeds();
    for change in [
        ["install", "pypi:library"],
        ["install", "pypi:clash"],
        ["remove", "pypi:clash"],
        ["remove", "pypi:heavy"],
        ["remove", "program"],
    ] {
        world.mlpkg(["gc", "--older-than", "0s"]).succeeds();
        world.mlpkg(change).succeeds();
        assert!(!is_layer(&world), "{change:?}");
    }
}

#[test]
fn a_layer_whose_base_is_damaged_or_purged_is_made_again() {
    for mend in [&["verify", "--repair"][..], &["install"]] {
        let world = world_with_base("");
        let base = prefix(&world);
        world.mlpkg(["install", "pypi:small==1"]).succeeds();
        world.mlpkg(["gc", "--older-than", "0s"]).succeeds();
        let folder = base.join("share/tool");
        world.shell(&format!("cd {} && chmod u+w . && rm data && chmod u-w .", folder.display()));
        world.mlpkg(mend).succeeds();
        assert_eq!(world.sh("cat $CONDA_PREFIX/share/tool/data"), "data");
        world.mlpkg(["gc"]).succeeds();
        world.mlpkg(["verify"]).succeeds();
    }
}

#[test]
fn a_layer_gives_the_same_export_and_goes_into_a_cache() {
    let world = world_with_base("");
    world.mlpkg(["install", "pypi:small==1"]).succeeds();
    world.mlpkg(["check"]).succeeds();
    world.shell("mlpkg export --zip layered.zip; mlpkg cache keygen key; mlpkg cache push ./cache --key key");
    assert_same_as_afresh(&world);
    world.shell("mlpkg export --zip whole.zip; cmp layered.zip whole.zip");
}

#[test]
fn the_manifest_or_a_recipe_can_forbid_layers() {
    let world = world_with_base("");
    world.mlpkg(["install", "pypi:small==1"]).succeeds();
    assert!(is_layer(&world));
    world.install(&format!("{BASE}pypi.small = '==1'\nenv.MLPKG_NO_LAYERS = '1'")).succeeds();
    assert!(!is_layer(&world));
    world.shell("mlpkg gc --older-than 0s; mlpkg verify");

    world.wheel("coverage", "1").file("coverage.py", "").publish();
    world.install(&format!("{BASE}pypi.coverage = '*'")).succeeds();
    assert!(!is_layer(&world));
}

#[test]
fn an_added_module_that_names_the_prefix_gets_bytecode() {
    let world = world_with_base("");
    let beside = "site-packages/space/placed.py";
    let package = world.conda("beside", "1").noarch();
    package.file(beside, format!("at = '{PLACEHOLDER}'")).placeholder(beside).publish();
    world.mlpkg(["install", "beside"]).succeeds();
    assert!(is_layer(&world));
    world.sh("python -c 'import os, sys, space.placed as placed; assert placed.at == sys.prefix and os.path.exists(placed.__cached__)'");
}

#[test]
fn sizes_count_the_files_that_a_base_has_written_and_its_layer_shares() {
    let world = world_with_base("");
    let library = [PLACEHOLDER.as_bytes(), &vec![0; 2_000_000]].concat();
    let package = world.conda("filled", "1").file("lib/libfilled.so", library);
    package.binary_placeholder("lib/libfilled.so", PLACEHOLDER).publish();
    let total = || {
        let rows = world.mlpkg(["generations", "--json"]).succeeds().json();
        rows.as_array().unwrap().last().unwrap()["bytes"].as_u64().unwrap()
    };
    let before = total();
    world.shell("mlpkg install filled; mlpkg install pypi:small==1");
    assert!(is_layer(&world));
    assert!(total() > before + 4_000_000);
}

#[test]
fn a_layer_is_made_whole_when_a_lender_has_removed_what_only_its_base_needs() {
    let world = world_with_base("pypi.small = '==1'");
    world.set_env("MLPKG_SHARED", world.store());
    world.set_env("MLPKG_HOME", world.path("member"));
    world.shell("mlpkg install; mlpkg install pypi:small==2");
    assert!(is_layer(&world));
    world.shell("export MLPKG_HOME=$MLPKG_SHARED; mlpkg remove profile:$(basename $(mlpkg path)); mlpkg install; mlpkg gc");
    world.mlpkg(["run", "tool"]).fails().says("small-1").says("mlpkg install");
    world.mlpkg(["install"]).succeeds();
    assert_eq!(world.sh("tool"), "2");
}
