//! Which channel and which build a conda package comes from.

use crate::support::{SUBDIR, World};

#[test]
fn a_flexible_priority_falls_back_only_where_it_must() {
    let world = World::new();
    for name in ["codec", "other"] {
        world.conda(name, "4").channel("vendor").publish();
        world.conda(name, "6").publish();
    }
    world.conda("player", "1").depends("codec >=5").depends("other").publish();
    let manifest = "channels = ['vendor', 'conda-forge']\npackages.player = '*'";
    world.cannot_lock(manifest).says("channel-priority = \"flexible\"");
    world.locks(&format!("channel-priority = 'flexible'\n{manifest}"));
    assert_eq!(world.pinned(), ["codec-6-0", "other-4-0", "player-1-0"]);
    world.cannot_lock(manifest);
}

#[test]
fn a_channel_that_is_put_first_takes_over_what_it_has() {
    let world = World::new();
    world.conda("codec", "4").channel("vendor").publish();
    world.conda("codec", "6").publish();
    world.locks("packages.codec = '*'");
    world.locks("channels = ['vendor', 'conda-forge']\npackages.codec = '*'");
    assert_eq!(world.pinned(), ["codec-4-0"]);
}

#[test]
fn a_package_keeps_its_channel_whether_or_not_that_is_listed() {
    let world = World::new();
    world.conda("deepnet", "3").publish();
    world.conda("deepnet", "2").channel("vendor").depends("helper").publish();
    world.conda("helper", "1").publish();
    world.conda("helper", "2").channel("vendor").publish();
    world.locks("packages.deepnet = '*'");
    for channels in ["", "channels = ['conda-forge', 'vendor']"] {
        world.locks(&format!("{channels}\npackages.deepnet = {{ channel = 'vendor' }}"));
        assert_eq!(world.pinned(), ["deepnet-2-0", "helper-1-0"]);
        world.mlpkg(["install", "--locked"]).succeeds();
    }
    world
        .cannot_lock("packages.deepnet = { version = '3', channel = 'vendor' }")
        .says("nothing in vendor matches");
}

#[test]
fn a_name_can_mean_condas_package_rather_than_the_recipe() {
    let world = World::new();
    for name in ["cuda", "cuda-version", "cuda-libraries"] {
        world.conda(name, "12.4").publish();
    }
    world.locks("packages.cuda = '12.4'");
    assert_eq!(world.pinned(), ["cuda-libraries-12.4-0", "cuda-version-12.4-0"]);
    for entry in ["recipe = false", "channel = 'conda-forge'"] {
        world.install(&format!("packages.cuda = {{ {entry} }}")).succeeds();
        assert_eq!(world.pinned(), ["cuda-12.4-0"]);
        assert_eq!(world.sh("echo ${CUDA_HOME-unset}"), "unset");
    }
}

#[test]
fn the_targets_processor_picks_the_build() {
    let world = World::new();
    let newer = if SUBDIR == "linux-64" { "x86_64_v3" } else { "neoverse_n1" };
    world.conda("level", "1").publish();
    world.conda("level", "3").depends(&format!("__archspec 1.* {newer}")).publish();
    world.conda("fast", "1").field("build", "plain").depends("level >=1").publish();
    let tuned = world.conda("fast", "1").field("build", "tuned").field("build_number", 300);
    tuned.depends("level >=3").publish();
    world.locks("packages.fast = '*'");
    assert_eq!(world.pinned(), ["fast-1-plain", "level-1-0"]);
    world.locks(&format!("target.cpu = '{newer}'\npackages.fast = '*'"));
    assert_eq!(world.pinned(), ["fast-1-tuned", "level-3-0"]);
    world.cannot_lock("packages.level = '3'").says("cpu = ");
    world.cannot_lock("\ntarget.cpu = 'fastest'").says("line 2").says("not a processor");
    world.cannot_lock("target.cpu = 'power9le'").says("none of the manifest's platforms");
}

#[test]
fn a_conditional_dependency_applies_where_its_condition_holds() {
    let world = World::new();
    for version in ["1", "2"] {
        world.conda("base", version).publish();
    }
    world.conda("backport", "1").publish();
    world.conda("posix", "1").publish();
    let app = world.conda("app", "1").depends("base").depends(r#"backport[when="base<2"]"#);
    app.depends(r#"posix[when="__unix"]"#).depends(r#"absent[when="__win"]"#).publish();
    world.locks("packages = { app = '*', base = '2' }");
    assert_eq!(world.pinned(), ["app-1-0", "base-2-0", "posix-1-0"]);
    world.locks("packages = { app = '*', base = '1' }");
    assert_eq!(world.pinned(), ["app-1-0", "backport-1-0", "base-1-0", "posix-1-0"]);
}
