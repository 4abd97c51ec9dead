//! What a user reads after a mistake.

use crate::support::World;

#[test]
fn a_manifest_mistake_points_at_its_line() {
    let world = World::new();
    world.install("\n[pakages]").fails().says(
        "mlpkg.toml\n  line 2: unknown field `pakages`\n    [pakages]\n     ^^^^^^^\n\
         hint: did you mean `packages`?\n",
    );
    for (text, hint) in [
        ("[Packages]", "did you mean `packages`?"),
        ("[tools]\ngit = { verison = '1' }", "did you mean `version`?"),
        ("[target]\ndriver = '1'", "the keys here are cuda, glibc, cpu, bundle-glibc"),
        ("[packages]\npython = 3.7.5", "write `python = \"3.7.5\"`"),
        ("[packages]\npython = 3.10", "write `python = \"3.10\"`"),
        ("[pypi]\nsix>=1.2", "write `six = \">=1.2\"`"),
        ("[pypi]\nruamel.yaml = '*'", "quote a name with a dot: \"ruamel.yaml\""),
        ("name = 'x'\r[packages]\r", "save it with Unix or Windows line ends"),
        ("```toml", "remove the ``` lines, which are Markdown"),
        ("name = “x”", "use straight quotes"),
    ] {
        world.install(text).fails().says(&format!("hint: {hint}\n"));
    }
}

#[test]
fn a_misspelt_name_in_a_manifest_gets_its_line() {
    let world = World::new();
    world.python().publish();
    world.wheel("six", "1").publish();
    for (text, cause) in [
        ("[packages]\n# pyhton\nPyhton = '*'", "did you mean `python`?"),
        ("[pypi]\nsix = '*'\nSxi_2 = '*'", "no project called sxi-2"),
        ("\n\n[tools.gti]", "no package `gti`"),
    ] {
        world.install(text).fails().says("line 3 of ").says("mlpkg.toml").says(cause);
    }
    world.manifest("");
    world.mlpkg(["install", "pyhton"]).fails().never_says("line");
}

#[test]
fn a_wrong_spec_gets_a_suggestion() {
    let world = World::new();
    world.conda("python", "3.7.5").field("build", "h1_0").publish();
    world.write("requirements.txt", "");
    for (spec, hint) in [
        ("pyhton", "did you mean `python`?"),
        ("requests", "ask for `pypi:requests`"),
        ("python@4", "versions there: 3.7.5"),
        ("python=3.7.5=h2_0", "leave out the build, or choose among those there: h1_0"),
        ("pip:six", "did you mean `pypi:six`?"),
        ("tools:git", "did you mean `tool:git`?"),
        ("./a-1-py3-none-any.whl", "ask for `pypi:./a-1-py3-none-any.whl`"),
        ("bioconda::samtools", "`channels`"),
        ("requirements.txt", "mlpkg init --from requirements.txt"),
    ] {
        world.mlpkg(["install", spec]).fails().says(hint);
    }
}

#[test]
fn a_conflict_names_its_cause_and_the_way_out() {
    let world = World::new();
    for version in ["1.0.2", "1.1.1"] {
        world.conda("openssl", version).publish();
    }
    world.conda("bystander", "1").publish();
    world.conda("python", "3.7.5").depends("openssl >=1.1.1").publish();
    world.conda("git", "2.17.1").depends("openssl 1.0.*").script("bin/git", "").publish();
    let manifest = "[packages]\nbystander = '*'\ngit = '2.17.1'\npython = '3.7.5'\n";
    world.install(manifest).fails().says(
        "`git@2.17.1` cannot share a closure with `python@3.7.5`\n  \
         git needs openssl 1.0.*, python needs openssl >=1.1.1\n\
         hint: give git its own closure: `mlpkg install tool:git@2.17.1`\n",
    );
    world.mlpkg(["install", "tool:git@2.17.1"]).succeeds().says("Moving `git`");
}

#[test]
fn a_date_that_rules_a_package_out_is_named() {
    let world = World::new();
    world.conda("app", "1").field("timestamp", 1_700_000_000_000_u64).publish();
    let manifest = "exclude-newer = 2021-03-01\n[packages]\napp = '*'";
    world.install(manifest).fails().says("hint: set `exclude-newer` to a later date");
}
