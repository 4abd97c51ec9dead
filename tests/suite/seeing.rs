//! The commands that look around, and those that free space.

use serde_json::json;

use crate::support::World;

/// Generation 1 has `old`. Generation 2 has `app`, which needs `base` both itself and through `mid`.
fn world() -> World {
    let world = World::new();
    world.conda("old", "1.0").file("share/old", [0; 50_000]).publish();
    world.conda("base", "1.0").publish();
    world.conda("mid", "2.0").depends("base").publish();
    world.conda("app", "3.0").depends("base >=1").depends("mid").publish();
    world.install("[packages]\nold = '*'").succeeds();
    world.install("[packages]\napp = '*'").succeeds();
    world
}

#[test]
fn tree_goes_down_and_why_goes_up() {
    let world = world();
    assert_eq!(
        world.mlpkg(["tree"]).succeeds().stdout,
        "main\n└── app 3.0 (asked for)\n    ├── base 1.0\n    └── mid 2.0\n        └── base 1.0\n"
    );
    assert_eq!(
        world.mlpkg(["why", "mid"]).succeeds().stdout,
        "main\n└── mid 2.0\n    └── app 3.0 (asked for)\n"
    );
    let why = world.mlpkg(["why", "base", "--json"]).succeeds().json();
    assert_eq!(why[0]["packages"][0]["children"][1]["name"], "mid");
    world.mlpkg(["why", "bse"]).fails().says("did you mean `base`?");
}

#[test]
fn a_cycle_is_shown_once() {
    let world = World::new();
    world.conda("hen", "1").depends("egg").publish();
    world.conda("egg", "1").depends("hen").publish();
    world.install("[packages]\nhen = '*'").succeeds();
    world.mlpkg(["tree"]).succeeds().prints("── egg 1\n        └── hen 1 (asked for) ...\n");
}

#[test]
fn list_shows_packages_and_profiles() {
    let world = world();
    let packages = world.mlpkg(["list", "--json"]).succeeds().json();
    assert_eq!(
        (&packages[0]["name"], &packages[0]["origin"]),
        (&json!("app"), &json!("conda-forge"))
    );
    let profiles = world.mlpkg(["list", "--profiles", "--json"]).succeeds().json();
    assert_eq!(profiles[0]["generation"], 2);
    assert_eq!(profiles[0]["manifest"], json!(world.project().join("mlpkg.toml")));
    world.mlpkg(["list", "--profiles"]).succeeds().prints("python37").prints("not installed");
}

#[test]
fn diff_compares_generations_and_profiles() {
    let world = world();
    let expected = "main\n  + app 3.0\n  + base 1.0\n  + mid 2.0\n  - old 1.0\n";
    assert_eq!(world.mlpkg(["diff"]).succeeds().stdout, expected);
    world.mlpkg(["diff", "2", "1"]).succeeds().prints("+ old 1.0");
    world.mlpkg(["diff", "2"]).succeeds().says("are the same");
    world.mlpkg(["diff", "9"]).fails().says("no generation 9");
    world.mlpkg(["diff", "1", "profile:python37"]).succeeds().prints("+ python 3.7.5");

    world.mlpkg(["install", "mid", "-p", "small"]).succeeds();
    let moved = world.mlpkg(["diff", "small", "--json"]).succeeds().json();
    assert_eq!(moved.as_array().unwrap().len(), 1);
    assert_eq!((&moved[0]["before"], &moved[0]["after"]["version"]), (&json!(null), &json!("3.0")));
}

#[test]
fn search_finds_packages_recipes_and_projects() {
    let world = World::new();
    for (name, version) in [("libfoo", "1"), ("foo", "1.9"), ("foo", "1.10"), ("foo", "2")] {
        world.conda(name, version).publish();
    }
    world.wheel("bar", "1").publish();
    let search = |query| world.mlpkg(["search", "--json", query]);
    let found = search("FOO").succeeds().json();
    assert_eq!(found[0]["versions"], json!(["2", "1.10", "1.9"]));
    assert_eq!(found[1]["spec"], "libfoo");
    assert_eq!(search("foo@1").succeeds().json()[0]["versions"], json!(["1.10", "1.9"]));
    assert_eq!(search("pypi:Bar").succeeds().json()[0]["versions"], json!(["1"]));
    search("cuda").succeeds().prints("\"cuda\"").prints("profile:mindspore-gpu");
    search("libfop").fails().says("did you mean `libfoo`?");
}

#[test]
fn gc_deletes_old_generations_only_when_told() {
    let world = world();
    let generations = || world.mlpkg(["generations", "--json"]).succeeds().json();
    assert!(generations()[0]["own_bytes"].as_u64() > Some(50_000));
    let objects = world.objects();

    world.mlpkg(["gc", "--older-than", "1d"]).succeeds().says("0 generations and 0 objects");
    world.mlpkg(["gc", "--older-than", "soon"]).exits(2).says("such as `30d`");
    let dry = world.mlpkg(["gc", "--older-than", "0s", "--dry-run"]).succeeds();
    let dry = dry.prints("generation 1 of").prints("-old-1.0");
    assert_eq!(world.objects(), objects);

    let real = world.mlpkg(["gc", "--older-than", "0s"]).succeeds();
    assert_eq!(real.stderr.replace("Removed", "Would remove"), dry.stderr);
    assert_eq!(generations().as_array().unwrap().len(), 1);
    world.mlpkg(["verify"]).succeeds();
}

#[test]
fn a_removed_profile_leaves_only_garbage() {
    let world = World::new();
    world.conda("app", "1").publish();
    world.mlpkg(["install", "app", "-p", "mine"]).succeeds();
    world.mlpkg(["remove", "profile:mien"]).fails().says("did you mean `mine`?");
    world.mlpkg(["remove", "profile:mine"]).succeeds();
    world.mlpkg(["gc"]).succeeds();
    assert_eq!(world.objects(), [""; 0]);
    world.mlpkg(["list"]).fails().says("no profile `default`");
}
