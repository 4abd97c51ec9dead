//! What a recipe can say, and what makes its derivation another.

use super::builder;
use crate::support::World;

const PATCH: &str = "--- a/new\n+++ b/new\n@@ -0,0 +1 @@\n+patched\n";

fn publish_echo(world: &World, name: &str, version: &str) {
    let body = format!("echo {name}-{version} \"$@\" >> $PREFIX/out");
    world.conda(name, version).script(&format!("bin/{name}"), &body).publish();
}

#[test]
fn patches_come_first_and_variables_stay_text() {
    let world = builder();
    world.write("pkgs/fix.patch", PATCH);
    let rest = "patches = ['fix.patch']\nbefore = 'cp new $PREFIX/out'\nenv = { A = \"$(b) 'c'\" }";
    world.recipe("a", "", "echo \"$A\" >> $PREFIX/out", rest);
    assert_eq!(world.out(), "patched\n$(b) 'c'\n");

    world.write("pkgs/fix.patch", "--- a/absent\n+++ b/absent\n@@ -1 +1 @@\n-a\n+b\n");
    world.build().fails().says("No file to patch");
}

#[test]
fn a_patch_may_be_in_any_encoding() {
    let world = builder();
    world.write("pkgs/fix.patch", b"--- a/new\n+++ b/new\n@@ -0,0 +1 @@\n+Andr\xe9\n");
    world.recipe("a", "", "cp new $PREFIX/out", "patches = ['fix.patch']");
    world.install("packages.a.source = true").succeeds();
    assert_eq!(fs_err::read(world.object("a-1").join("out")).unwrap(), b"Andr\xe9\n");
    // This reads the patch back from the generation.
    world.mlpkg(["verify", "--repair"]).succeeds();
    world.mlpkg(["export", "--tar", "a.tar.gz"]).succeeds();
}

#[test]
fn the_short_forms_run_the_usual_commands_with_the_chosen_compiler() {
    let world = builder();
    for (name, version) in [("make", "1"), ("cmake", "1"), ("mycc", "1"), ("mycc", "2")] {
        publish_echo(&world, name, version);
    }
    let commands = |system: &str| {
        let rest = format!(
            "system = '{system}'\nargs = ['-x y', '-z=$DEPS']\ncompiler = 'mycc@1'\n\
             tools = ['make']\nbefore = 'echo mycc \\\"\\$@\\\" > configure; chmod +x configure'"
        );
        world.recipe("a", "", "sed -i s,$PREFIX,P,g\\;s,$DEPS,D,g $PREFIX/out; mycc", &rest);
        world.out()
    };
    assert_eq!(
        commands("autotools"),
        "mycc-1 --prefix=P -x y -z=D\nmake-1\nmake-1 -j1 install\nmycc-1\n"
    );
    let cmake = commands("cmake");
    assert!(cmake.contains("_PREFIX=P -DCMAKE_INSTALL_LIBDIR=lib -x y -z=D\ncmake-1 --build"));
}

#[test]
fn recipes_depend_on_recipes_at_run_time_and_as_tools() {
    let world = builder();
    let command = |name: &str, body: &str| {
        format!("printf '#!/bin/sh\\n%s\\n' \"{body}\" > x; install -D x $PREFIX/bin/{name}")
    };
    world.recipe("b", "", &command("b", "echo b"), "");
    world.recipe("t", "", &command("t", "echo t"), "");
    let head = "[packages]\nb = { source = true }";
    let rest = "tools = ['source:t']\n[env]\nA = '{prefix}/bin/a'";
    world.recipe("a", head, &command("a", "echo $(t); b"), rest);
    world.install("[packages]\na = { source = true }").succeeds();
    assert_eq!(world.sh("$A; command -v t || true"), "t\nb");

    world.install("[tools]\na = { source = true }").succeeds().never_says("Building");
    assert_eq!(world.sh("a; command -v b || true"), "t\nb");
}

#[test]
fn a_cycle_is_shown() {
    let world = builder();
    world.recipe("a", "[packages]\nb = { source = true }", "true", "");
    world.recipe("b", "", "true", "tools = ['source:a']");
    world.build().fails().says("a-1 needs itself: a-1 > b-1 > a-1");
}

#[test]
fn failing_checks_are_all_named_and_leave_nothing_accepted() {
    let world = builder();
    world.conda("b", "1").script("bin/b", "true").publish();
    let rest = "packages = ['b']\n[checks]\ninstalled = 'test -e $DEPS/out'\n\
        build-only = 'b'\nleftover = 'test -e ../source/left'\nold-prefix = 'test -e $PREFIX/out'";
    world.recipe("a", "", "b; touch left $PREFIX/out", rest);
    for _ in 0..2 {
        let failed = world.mlpkg(["install", "source:a"]).fails().says("Building a-1");
        failed.says("`build-only`, `leftover`, `old-prefix` failed").says("b: command not found");
    }
    world.mlpkg(["gc"]).succeeds();
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn a_check_runs_what_was_built_rather_than_a_tool_of_that_name() {
    let world = builder();
    world.conda("old", "1").script("bin/a", "false").publish();
    let script = "echo true > a; install -D a $PREFIX/bin/a";
    world.recipe("a", "", script, "tools = ['old']\n[checks]\nruns = 'a'");
    world.built();
}

#[test]
fn only_what_can_change_the_result_causes_a_new_build() {
    let world = builder();
    for (name, version) in [("b", "1"), ("b", "2"), ("mycc", "1"), ("mycc", "2")] {
        publish_echo(&world, name, version);
    }
    world.write("pkgs/fix.patch", PATCH);
    world.recipe("c", "", "echo first > $PREFIX/c", "");
    let rest = "compiler = 'mycc@1'\npatches = ['fix.patch']\nenv = { A = 'one' }\n\
        gigabytes-per-job = 1\n[checks]\nc = 'true'";
    let head = "description = 'Old'\n[packages]\nb = '1'\nc = { source = true }";
    world.recipe("a", head, "touch $PREFIX/out", rest);
    world.built();
    let rebuilds = |file: &str, old: &str, new: &str| {
        let text = world.read(format!("pkgs/{file}"));
        assert!(text.contains(old));
        world.write(format!("pkgs/{file}"), text.replace(old, new));
        world.build().succeeds().stderr.contains("Building a-1")
    };
    world.build().args(["--jobs", "7"]).env("CFLAGS", "-O3").succeeds().never_says("Building");
    assert!(!rebuilds("a.toml", "Old", "New"));
    assert!(!rebuilds("a.toml", "job = 1", "job = 2 # a comment"));
    assert!(rebuilds("a.toml", "mycc@1", "mycc@2"));
    assert!(rebuilds("a.toml", "b = '1'", "b = '2'"));
    assert!(rebuilds("a.toml", "'one'", "'two'"));
    assert!(rebuilds("a.toml", "touch", "touch -m"));
    assert!(rebuilds("a.toml", "'true'", "':'"));
    assert!(rebuilds("fix.patch", "patched", "mended"));
    assert!(rebuilds("c.toml", "first", "second"));
}

#[test]
fn windows_line_ends_make_no_difference() {
    let world = builder();
    world.script("echo a > $PREFIX/out\ntrue");
    world.write("pkgs/a.toml", world.read("pkgs/a.toml").replace('\n', "\r\n"));
    assert_eq!(world.out(), "a\n");
}

#[test]
fn a_recipe_may_be_a_file_and_its_mistakes_are_shown() {
    let world = builder();
    world.write("x/r.toml", "name = 'a'\nversion = '1'\n[build]\nscript = 'touch $PREFIX/out'");
    world.mlpkg(["build", "x/r.toml"]).succeeds().prints("-a-1\n");
    world.write("x/r.toml", "name = 'a'\nversion = '1'\n[build]\nscrpt = 'true'");
    world.mlpkg(["build", "x/r.toml"]).fails().says("line 4").says("did you mean `script`?");
    world.mlpkg(["build", "source:flex@1"]).fails().says("there is `source:flex@2.6.4`");
}
