//! What conda would make of its files.

use toml::toml;

use super::{assert_says, import_text, whole_manifest};
use crate::support::{SUBDIR, World};

#[test]
fn channels_are_flexible_and_a_package_keeps_its_own() {
    let world = World::new();
    let text = "channels: [one]\ndependencies:\n- two/noarch::a >= 1, <2\n- b[build='*mkl',channel=one]\n\
                - b>=2\n- gcc=12\n- git\n- pip: [c]";
    let mut manifest = import_text(&world, "e.yml", text).0;
    manifest["packages"].as_table_mut().unwrap().remove("pip");
    let expected = toml! {
        channels = ["one", "conda-forge", "two"]
        channel-priority = "flexible"
        prefer-pypi = true
        [packages]
        a = { version = ">=1,<2", channel = "two" }
        b = { version = ">=2 *mkl", channel = "one" }
        gcc = { version = "12", recipe = false }
        git = "*"
        [pypi]
        c = "*"
    };
    assert_eq!(manifest, expected);
}

#[test]
fn a_name_means_condas_package_despite_an_own_recipe() {
    let world = World::new();
    world.write("pkgs/app.toml", "packages = ['other']");
    let (manifest, _) = import_text(&world, "e.yml", "dependencies: [app]");
    assert_eq!(manifest, toml!([packages] app = { recipe = false }));
}

#[test]
fn pip_comes_with_python_however_that_comes() {
    let world = World::new();
    world.conda("python", "3.9.1").publish();
    world.conda("python", "2.7.1").publish();
    world.conda("pip", "24").depends("python >=3").publish();
    world.conda("arrays", "1").depends("python").publish();
    world.conda("plain", "1").publish();
    for (spec, has_pip) in
        [("python=3.9", true), ("arrays", true), ("plain", false), ("python=2", false)]
    {
        let (manifest, _) = import_text(&world, "e.yml", &format!("dependencies: [{spec}]"));
        assert_eq!(manifest["packages"].get("pip").is_some(), has_pip, "{spec}");
    }
}

#[test]
fn a_line_for_another_platform_displaces_nothing() {
    let world = World::new();
    let text = "dependencies:\n- a=1  # [osx]\n- a=2  # [linux and not (win or osx)]\n- b # [optional]\n\
                - sel(win): c=1\n- sel(linux): c=2\n- pip:  # [win]\n  - d\n- pip:\n  - e==1 # [not unix]\n  - e==2";
    let (manifest, said) = import_text(&world, "e.yml", text);
    assert_eq!(manifest["packages"], toml!(a = "2" b = "*" c = "2").into());
    assert_eq!(manifest["pypi"], toml!(e = "==2").into());
    assert_says(&said, &["e.yml:2: left out `a=1`", "left out `c=1`"]);
}

#[test]
fn an_export_from_defaults_is_loosened_no_further_than_it_must_be() {
    let world = World::new();
    world.conda("python", "3.8.6").publish();
    world.conda("python", "3.9.0").publish();
    world.conda("app", "1.2.3").depends("lib >=2.1").publish();
    world.conda("app", "1.2.4").publish();
    for version in ["2.0.1", "2.1.0", "3.0"] {
        world.conda("lib", version).publish();
    }
    world.conda("same", "1").field("build", "h1_0").publish();
    world.conda("far", "7").publish();
    world.conda("late", "1").depends("python >=3.9").publish();
    let text = "channels: [defaults]\ndependencies:\n- lib=2.0.1=h1_0\n- app=1.2.3=h1_0\n- same=1=h1_0\n\
                - far=5.1=h1_0\n- gone=1=h1_0\n- late=1=h1_0\n- python=3.8.5=h1_0\n";
    let (manifest, said) = import_text(&world, "e.yml", text);
    let expected =
        toml!([packages] lib = "2" app = "1.2.3" same = "1 h1_0" far = "*" python = "3.8");
    assert_eq!(manifest, expected);
    assert_says(
        &said,
        &[
            "e.yml:3: loosened `lib@2.0.1 h1_0` to `2`: nothing closer fits",
            "e.yml:6: loosened `far@5.1 h1_0` to `*`",
            "e.yml:7: left out `gone@1 h1_0`: the channels have no such package",
            "e.yml:8: left out `late@1 h1_0`: no version of it fits",
            "e.yml:9: loosened `python@3.8.5 h1_0` to `3.8`",
            "left out the build strings of app",
        ],
    );
    world.mlpkg(["init", "--from", "e.yml"]).succeeds();
    world.mlpkg(["lock"]).succeeds().says("+ lib 2.1.0");
}

#[test]
fn a_package_that_somebody_asked_for_is_never_dropped() {
    let world = World::new();
    world.conda("a", "1").publish();
    let (manifest, said) =
        import_text(&world, "e.yml", "channels: [defaults]\ndependencies: [a, tpyo]");
    assert_eq!(manifest, toml!([packages] a = "*" tpyo = "*"));
    assert_says(&said, &["`tpyo` will not lock"]);
}

#[test]
fn offline_an_export_says_what_was_not_checked() {
    let world = World::new();
    let server = world.serve();
    world.write("e.yml", "channels: [defaults]\ndependencies: [python=3.8.5=h1_0]");
    world.mlpkg(["init", "--offline", "--from", "e.yml"]).succeeds().says("did not check");
    assert!(world.read("mlpkg.toml").contains("python = \"3.8.5\"\npip = \"*\""));
    assert!(server.requests().is_empty());
}

#[test]
fn an_explicit_list_from_defaults_moves_to_conda_forge() {
    let world = World::new();
    world.conda("a", "1.2").publish();
    let text = format!("@EXPLICIT\nhttps://host.invalid/pkgs/main/{SUBDIR}/a-1.2-h5_0.conda");
    assert_eq!(import_text(&world, "spec.txt", &text).0, toml!([packages] a = "1.2"));
}

#[test]
fn pins_that_need_a_newer_glibc_raise_the_target() {
    let world = World::new();
    world.conda("app", "1").depends("lib").publish();
    world.conda("lib", "1").depends("__glibc >=2.34,<3.0.a0").publish();
    world.conda("lib", "2").depends("__glibc >=2.39,<3.0.a0").publish();
    let manifest = whole_manifest(&world, "e.yml", "dependencies: [app=1]");
    assert_eq!(manifest["target"]["glibc"].as_str(), Some("2.34"));
}

#[test]
fn install_takes_a_package_from_the_channel_before_its_name() {
    let world = World::new();
    world.conda("app", "2").script("bin/app", "echo usual").publish();
    world.conda("app", "1").channel("mine").script("bin/app", "echo mine").publish();
    world.manifest("");
    world.mlpkg(["install", "mine::app"]).succeeds();
    let expected = toml!(channels = ["conda-forge", "mine"] [packages] app = { channel = "mine" });
    assert_eq!(world.read("mlpkg.toml").parse::<toml::Table>().unwrap(), expected);
    assert_eq!(world.sh("app"), "mine");
}
