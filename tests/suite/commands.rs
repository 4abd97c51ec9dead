//! The commands that use a profile, and how they choose one.

use serde_json::json;

use crate::support::World;

/// A manifest that sets only `WHO`.
fn naming(who: &str) -> String {
    format!("env.WHO = '{who}'")
}

#[test]
fn a_profile_is_chosen_by_flag_then_project_then_activation_then_the_last_install() {
    let world = World::new();
    let home = world.path("home");
    world.mlpkg(["path"]).current_dir(&home).fails().says("`default`").says("hint: ");
    world.install(&naming("project")).succeeds();
    let file = world.write(world.path("elsewhere/file.toml"), naming("file"));
    world.mlpkg(["install", "-f"]).args([&file]).succeeds();
    for name in ["active", "flag", "last"] {
        let manifest = world.write(world.path(format!("elsewhere/{name}.toml")), naming(name));
        world.mlpkg(["install", "-p", name, "-f"]).args([manifest]).succeeds();
    }
    let who = |flags: &[&str]| world.mlpkg(["run"]).args(flags).args(["printenv", "WHO"]);

    who(&[]).current_dir(&home).succeeds().prints("last").says("Using the profile `last`");
    world.mlpkg(["rollback"]).current_dir(&home).fails().says("`default`");
    world.set_env("MLPKG_PROFILE", "active");
    who(&[]).current_dir(&home).succeeds().prints("active");
    let below = world.write("a/b/file", "").with_file_name("");
    who(&[]).current_dir(below).succeeds().prints("project");
    who(&["-p", "flag"]).succeeds().prints("flag");
    who(&["-f", file.to_str().unwrap()]).succeeds().prints("file");
    who(&["-p", "flog"]).fails().says("did you mean `flag`?");
}

#[test]
fn projects_in_folders_of_one_name_stay_apart() {
    let world = World::new();
    let folders = ["one", "two"].map(|who| {
        let folder = world.write(format!("{who}/app/mlpkg.toml"), naming(who)).with_file_name("");
        world.mlpkg(["run", "true"]).current_dir(&folder).fails().says("run `mlpkg install`");
        world.mlpkg(["install"]).current_dir(&folder).succeeds();
        (who, folder)
    });
    for (who, folder) in folders {
        world.mlpkg(["run", "printenv", "WHO"]).current_dir(folder).succeeds().prints(who);
    }
}

#[test]
fn rollback_moves_among_generations_and_the_path_follows() {
    let world = World::new();
    for version in ["1", "2", "3"] {
        world.conda("a", version).file("share/version", version).publish();
        world.install(&format!("packages.a = '{version}'")).succeeds();
    }
    let version = world.profile().join("share/version");
    fs_err::remove_dir_all(world.mirror()).unwrap();
    for expected in ["2", "1"] {
        world.mlpkg(["rollback"]).succeeds();
        assert_eq!(world.read(&version), expected);
    }
    world.mlpkg(["rollback"]).fails().says("oldest");
    world.mlpkg(["rollback", "9"]).fails().says("no generation 9");
    world.mlpkg(["rollback", "2"]).succeeds();
    let rows = world.mlpkg(["generations", "--json"]).succeeds().json();
    let current: Vec<_> = rows.as_array().unwrap().iter().map(|row| &row["current"]).collect();
    assert_eq!(current, [false, true, false]);
    world.mlpkg(["install"]).succeeds().says("generation 3");
    assert_eq!(world.read(&version), "3");
}

#[test]
fn run_becomes_the_command() {
    let world = World::new();
    world.install("").succeeds();
    let child = world.mlpkg(["run", "--", "sh", "-c", "echo $$"]).spawn();
    let id = child.id();
    assert_eq!(child.wait_with_output().unwrap().stdout, format!("{id}\n").as_bytes());
    world.mlpkg(["run", "sh", "-c", "exit 7"]).exits(7);
    world.mlpkg(["run", "printf", "<%s>", "-p", "$x y"]).succeeds().prints("<-p><$x y>");
    world.mlpkg(["run", "absent"]).fails().says("no command `absent`");
    // Rust ignores SIGPIPE, and a command that inherited that would complain here.
    assert_eq!(world.mlpkg(["run", "sh", "-c", "yes | head -n1"]).succeeds().stderr, "");
}

#[test]
fn the_profiles_commands_come_before_the_hosts() {
    let world = World::new();
    for name in ["a", "b"] {
        world.write_script(world.path("bin").join(name), "echo host");
    }
    world.conda("a", "1").script("bin/a", "echo profile").publish();
    world.install("packages.a = '*'").succeeds();
    assert_eq!(world.sh("a; b"), "profile\nhost");
}

#[test]
fn list_shows_every_closure() {
    let world = World::new();
    world.python().publish();
    world.conda("git", "2.17").script("bin/git", "").publish();
    world.wheel("six", "1.16").publish();
    world.install("pypi.six = '*'\ntools.git = '*'").succeeds();
    let rows = world.mlpkg(["list", "--json"]).succeeds().json();
    let rows: Vec<_> = (rows.as_array().unwrap().iter())
        .map(|row| json!([row["closure"], row["name"], row["origin"]]))
        .collect();
    let expected = json!([
        ["main", "python", "conda-forge"],
        ["main", "six", "pypi"],
        ["tool:git", "git", "conda-forge"]
    ]);
    assert_eq!(json!(rows), expected);
    world.mlpkg(["list"]).succeeds().prints("1.16");
}

#[test]
fn check_runs_every_check_and_shows_what_a_failed_one_printed() {
    let world = World::new();
    let checks = "[checks]\na = 'echo why >&2; false; true'\nb = 'test $WHO = me && echo quiet'";
    world.install(&format!("{}\n{checks}", naming("me"))).succeeds();
    let output = world.mlpkg(["check"]).fails().prints("FAILED a").prints("why").prints("ok     b");
    assert!(!output.stdout.contains("quiet"));
}

#[test]
fn wrong_usage_has_status_2() {
    let world = World::new();
    for args in [&[][..], &["frobnicate"], &["run"], &["list", "--nope"], &["path", "-p", "../x"]] {
        assert_eq!(world.mlpkg(args).exits(2).stdout, "");
    }
    world.mlpkg(["--help"]).succeeds().prints("install");
    world.mlpkg(["install", "profile:pyton37"]).fails().says("python37");
}

#[test]
fn a_lock_that_changed_since_the_install_is_pointed_out() {
    let world = World::new();
    world.conda("a", "1").publish();
    world.install("packages.a = '*'").succeeds();
    world.mlpkg(["list"]).succeeds().never_says("differs");
    world.write(
        "mlpkg.lock",
        world.read("mlpkg.lock").replace("version = \"1\"", "version = \"2\""),
    );
    world.mlpkg(["list"]).succeeds().says("mlpkg.lock differs from what is installed");
}

#[test]
fn a_profile_without_pip_hides_the_hosts() {
    let world = World::new();
    world.python().publish();
    world.install("packages.python = '*'").succeeds();
    world.mlpkg(["run", "pip3", "install", "x"]).fails().says("mlpkg install pypi:NAME");
    world.conda("pip", "1").script("bin/pip", "echo real").publish();
    world.mlpkg(["install", "pip"]).succeeds();
    assert_eq!(world.sh("pip"), "real");
}

#[test]
fn variables_that_count_on_a_shell_are_pointed_out() {
    let world = World::new();
    world.install("env.PATH = '$PATH:/opt'").fails().says("only put folders in front");
    world.install("env.DATA = '~/data'").succeeds().says("`DATA` under [env] is plain text");
}

#[test]
fn arguments_that_contradict_each_other_are_wrong_usage() {
    let world = World::new();
    world.mlpkg(["install", "profile:a", "profile:b"]).exits(2).says("one profile at a time");
    world.mlpkg(["remove", "profile:a", "b"]).exits(2).says("not both");
}

#[test]
fn age_counts_from_when_a_generation_was_replaced() {
    let world = World::new();
    for number in 1..=3 {
        world.install(&format!("env.N = '{number}'")).succeeds();
    }
    let age = r#"cd "$MLPKG_HOME"; touch -hd '60 days ago' generations/*/[12]; mkdir -p cache/fetch; touch -d '2 hours ago' cache/fetch/{.tmp1,index}"#;
    world.command("bash").args(["-ec", age]).succeeds();
    world.mlpkg(["gc", "--older-than", "30d"]).succeeds().says("Removed 1 generation");
    assert_eq!(fs_err::read_dir(world.store().join("cache/fetch")).unwrap().count(), 1);

    world.command("chmod").args(["-R", "a-w"]).args([world.store()]).succeeds();
    assert_eq!(world.mlpkg(["generations", "--json"]).succeeds().json()[0]["number"], 2);
    world.mlpkg(["rollback"]).fails().says("one that you can write to");
}

#[test]
fn gc_keeps_the_indexes_that_were_just_found_unchanged() {
    let world = World::new();
    world.serve();
    world.conda("a", "1").publish();
    world.install("packages.a = '*'").succeeds();
    let age = r#"find "$MLPKG_HOME/cache" -type f -exec touch -d '60 days ago' {} +"#;
    world.command("sh").args(["-ec", age]).succeeds();
    for command in [&["update"][..], &["gc"], &["update", "--offline"]] {
        world.mlpkg(command).succeeds();
    }
}
