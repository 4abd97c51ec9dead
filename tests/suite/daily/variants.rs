use super::world;
use crate::support::World;

fn version(world: &World, variant: &[&str], module: &str) -> String {
    world.prints(&[variant, &["python", "-c", &format!("import {module}")]].concat())
}

#[test]
fn variants_stand_side_by_side_under_one_lock() {
    let world = World::new();
    world.conda("net", "1").field("build", "cpu").script("bin/device", "echo cpu").publish();
    let gpu = world.conda("net", "1").field("build", "cuda").field("build_number", 1);
    gpu.depends("__cuda").script("bin/device", "echo gpu $LEVEL").publish();
    world.manifest(
        "packages.net = '*'\n[variants.dev]\nenv.LEVEL = 'debug'\n\
         [variants.GPU]\nextends = ['dev']\ntarget.cuda = '12.4'",
    );
    world.mlpkg(["lock"]).succeeds();
    world.mlpkg(["run", "--variant", "gpu", "device"]).fails().says("install --variant gpu");
    world.mlpkg(["install", "--locked"]).succeeds();
    world.mlpkg(["install", "--locked", "--variant", "gpu"]).succeeds();
    assert_eq!(world.prints(&["device"]), "cpu");
    world
        .mlpkg(["run", "device"])
        .env("MLPKG_VARIANT", "gpu")
        .succeeds()
        .prints("gpu debug")
        .never_says("warning");
    assert_eq!(world.prints(&["--variant", "gpu", "mlpkg", "run", "device"]), "gpu debug");
    let hook = "eval \"$(mlpkg hook bash)\"; mlpkg allow; _mlpkg_prompt; device\n\
        export MLPKG_VARIANT=gpu; _mlpkg_prompt; device; echo \"$_mlpkg_mark\"";
    world.command("bash").args(["-c", hook]).succeeds().prints("cpu\ngpu debug\n").prints("+gpu)");
}

#[test]
fn a_new_variant_takes_the_versions_that_are_locked() {
    let world = world();
    let publish = |version: &str| {
        world.publish_speaking("arrays", version);
        world.conda("net", version).field("build", "cpu").publish();
        world
            .conda("net", version)
            .field("build", "cuda")
            .field("build_number", 1)
            .depends("__cuda")
            .publish();
    };
    let manifest = "packages.net = '*'\npypi.arrays = '*'";
    publish("1");
    world.install(manifest).succeeds();
    publish("2");
    world.manifest(&format!("{manifest}\nvariants.gpu.target.cuda = '12.4'"));
    world.mlpkg(["install", "--locked"]).fails().says("variant `gpu`");
    world.mlpkg(["install"]).succeeds().says("up to date");
    world.mlpkg(["run", "true"]).succeeds().never_says("warning");
    let lock = world.read("mlpkg.lock");
    assert!(
        lock.contains("net-1-cuda") && !lock.contains("net-2") && !lock.contains("arrays-2"),
        "{lock}"
    );
    world.mlpkg(["update", "arrays"]).succeeds();
    assert!(!world.read("mlpkg.lock").contains("arrays-1"));
}

#[test]
fn a_variants_limit_reaches_the_rest_only_where_all_can_agree() {
    let world = world();
    ["1", "2"].iter().for_each(|version| world.publish_speaking("arrays", version));
    world.wheel("old", "1").depends("arrays<2").publish();
    world.install("pypi.arrays = '*'\nvariants.legacy.pypi.old = '*'").succeeds();
    assert_eq!(version(&world, &[], "arrays"), "1");
    world.install("pypi.arrays = '2'\nvariants.legacy.pypi.Arrays = '1'").succeeds();
    world.mlpkg(["install", "--locked", "--variant", "legacy"]).succeeds();
    assert_eq!(version(&world, &[], "arrays"), "2");
    assert_eq!(version(&world, &["--variant", "legacy"], "arrays"), "1");
}

#[test]
fn a_spec_goes_into_the_chosen_variant() {
    let world = world();
    world.publish_speaking("linter", "3");
    let manifest = "name = 'lab'\n\n[variants.dev]\ndescription = 'For us'\n";
    world.manifest(manifest);
    world.mlpkg(["install", "--variant", "dev", "pypi:linter"]).succeeds();
    assert_eq!(
        world.read("mlpkg.toml"),
        format!("{manifest}\n[variants.dev.pypi]\nlinter = \"*\"\n")
    );
    assert_eq!(version(&world, &["-p", "lab", "--variant", "dev"], "linter"), "3");
    world.mlpkg(["export", "--variant", "dev", "--zip", "a.zip"]).succeeds();
    world.mlpkg(["remove", "--variant", "dev", "linter"]).succeeds();
    assert!(!world.read("mlpkg.lock").contains("linter"));
}

#[test]
fn a_wrong_variant_is_shown_with_its_line() {
    let world = World::new();
    for (text, line, complaint) in [
        ("[variants.a]\nextends = ['b']\n[variants.b]\nextends = ['a']", 4, "cycle: a > b > a"),
        ("[variants.gpu]\n[variants.a]\nextends = ['gup']", 3, "did you mean `gpu`?"),
        ("[variants.a]\n\npakages.x = '1'", 3, "did you mean `packages`?"),
        ("[variants.a.variants.b]", 1, "no variants of its own"),
    ] {
        world.install(text).fails().says(&format!("line {line}:")).says(complaint);
    }
    world.manifest("[variants.gpu]");
    for command in ["install", "list", "lock"] {
        world.mlpkg([command, "--variant", "gup"]).fails().says("did you mean `gpu`?");
    }
}
