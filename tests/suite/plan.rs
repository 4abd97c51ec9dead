//! A profile, an export and a build's sandbox present one plan, and so they agree.

use crate::support::World;

/// A world that can build.
fn builder() -> World {
    let world = World::new();
    world.seed();
    world
}

/// What `script` prints in an export with its tools.
#[track_caller]
fn in_export(world: &World, script: &str) -> String {
    world.mlpkg(["export", "--with-tools", "--tar", "a.tar.gz"]).succeeds();
    let script = format!("mkdir out; tar -xf a.tar.gz -C out; . out/bin/activate; {script}");
    world.command("bash").args(["-ec", &script]).succeeds().stdout.trim_end().into()
}

/// What `script` prints in a build that sees these packages and tools.
#[track_caller]
fn in_sandbox(world: &World, packages: &[&str], tools: &[&str], script: &str) -> String {
    let recipe = format!(
        "name = 'probe'\nversion = '1'\n[build]\npackages = {packages:?}\ntools = {tools:?}\n\
         script = '''({script}) > $PREFIX/out'''"
    );
    world.write("pkgs/probe.toml", recipe);
    let object = world.mlpkg(["build", "source:probe"]).succeeds().stdout;
    world.read(format!("{}/out", object.trim_end())).trim_end().into()
}

#[track_caller]
fn assert_all_print(world: &World, packages: &[&str], tools: &[&str], script: &str, text: &str) {
    let entries =
        |names: &[&str]| -> String { names.iter().flat_map(|name| [name, " = '*'\n"]).collect() };
    let manifest = format!("[packages]\n{}[tools]\n{}", entries(packages), entries(tools));
    world.install(&manifest).succeeds();
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(world.sh(script), text, "in the profile");
    assert_eq!(in_export(world, script), text, "in the export");
    assert_eq!(in_sandbox(world, packages, tools, script), text, "in the sandbox");
}

#[test]
fn a_recipes_files_are_commands_unless_a_package_has_the_name() {
    let world = builder();
    world.conda("a", "1").script("bin/a", "echo package").publish();
    let file = |name| format!("'bin/{name}' = \"#!/bin/sh\\necho recipe $A\\n\"\n");
    world.write("pkgs/a.toml", format!("env.A = 'set'\n[files]\n{}{}", file("a"), file("helper")));
    assert_all_print(&world, &["a"], &[], "a; helper", "package\nrecipe set");
}

#[test]
fn two_recipes_keep_apart_their_files_and_companions_of_one_name() {
    let world = builder();
    for name in ["a", "b"] {
        world.conda(name, "1").script(&format!("bin/{name}"), "cat \"$@\"").publish();
        world.conda(&format!("{name}-root"), "1").file("id", format!("root of {name}\n")).publish();
        let recipe = format!(
            "packages = ['{name}']\ncompanions.root = ['{name}-root']\n\
             files.note = \"note of {name}\\n\"\n\
             [[wrap]]\ncommands = ['{name}']\nargs = ['{{files}}/note', '{{root}}/id']"
        );
        world.write(format!("pkgs/{name}.toml"), recipe);
    }
    let text = "note of a\nroot of a\nnote of b\nroot of b";
    assert_all_print(&world, &["a", "b"], &[], "a; b", text);
}

#[test]
fn a_tool_is_wrapped_by_its_own_recipe_and_not_by_its_dependencies() {
    let world = builder();
    world.conda("lib", "1").script("bin/hidden", "echo hidden").publish();
    let tool = world.conda("t", "1").depends("lib");
    tool.script("bin/x-t", "echo \"$@\" $WRAPPED; hidden").publish();
    let wrap = |arg| format!("[[wrap]]\ncommands = ['t', 'x-t']\nargs = ['{arg}']\n");
    let own = "command-prefixes = ['', 'x-']\nenv.OWN = 'own'\n";
    world.write("pkgs/t.toml", format!("{own}{}env.WRAPPED = 'wrapped'", wrap("--own")));
    world.write("pkgs/lib.toml", format!("env.OTHER = 'other'\n{}", wrap("--other")));
    let script = "t 1; echo $OWN ${OTHER-} ${WRAPPED-}; command -v hidden || true";
    assert_all_print(&world, &[], &["t"], script, "--own 1 wrapped\nhidden\nown");
}

#[test]
fn a_command_finds_a_folder_beside_it_in_bin() {
    let world = builder();
    let package = world.conda("a", "1").script("bin/a", "cat \"$(dirname \"$0\")/data/deep/file\"");
    package.file("bin/data/deep/file", "found").publish();
    assert_all_print(&world, &["a"], &[], "a", "found");
}

#[test]
fn a_tool_with_a_hyphen_in_its_version_keeps_its_commands() {
    let world = builder();
    let script = "printf '#!/bin/sh\\necho ran\\n' > t; install -D t $PREFIX/bin/t";
    let recipe = format!("name = 't'\nversion = '1.0-rc1'\nbuild.script = '''{script}'''");
    world.write("pkgs/t.toml", recipe);
    world.install("tools.t.source = true").succeeds();
    assert_eq!(world.sh("t"), "ran");
    assert_eq!(in_export(&world, "t"), "ran");
    assert_eq!(in_sandbox(&world, &[], &["source:t"], "t"), "ran");
}

#[test]
fn optional_libraries_of_a_nested_build_reach_the_audit() {
    let world = builder();
    world.write("empty.c", "");
    let compile = |flags: &str| {
        world.command("cc").args(["-shared", "empty.c"]).args(flags.split(' ')).succeeds()
    };
    compile("-o libgone.so -Wl,-soname,libgone.so");
    compile("-o libuser.so -Wl,--no-as-needed libgone.so");
    let library = fs_err::read(world.project().join("libuser.so")).unwrap();
    world.conda("blob", "1").file("blob", library).publish();
    let inner = "name = 'inner'\nversion = '1'\noptional-libraries = ['libgone.*']\n\
        [build]\npackages = ['blob']\nscript = 'install -D $DEPS/blob $PREFIX/lib/libuser.so'";
    let outer = "name = 'outer'\nversion = '1'\npackages.inner.source = true\n\
        build.script = 'touch $PREFIX/out'";
    world.write("pkgs/inner.toml", inner);
    world.write("pkgs/outer.toml", outer);
    for section in ["packages", "tools"] {
        let commands = if section == "tools" { "tools.outer.commands = []" } else { "" };
        world.install(&format!("{section}.outer.source = true\n{commands}")).succeeds();
        let export = world.mlpkg(["export", "--with-tools", "--tar", "a.tar.gz"]);
        export.succeeds().says("not included: libgone.so");
    }
}

/// The conda package `x` 1, which `app` needs, and the project `x` 0.1, which `lib` needs.
fn namesakes() -> World {
    let world = World::new();
    world.python().publish();
    world.conda("x", "1").script("bin/x", "echo \"$@\"").publish();
    world.conda("app", "1").depends("x").publish();
    world.wheel("x", "0.1").file("x.py", "").publish();
    world.wheel("lib", "1").depends("x").publish();
    world.install("[packages]\napp = '*'\nx = '*'\n[pypi]\nlib = '*'\nx = '*'").succeeds();
    world
}

fn versions_of_x(world: &World) -> Vec<String> {
    let rows = world.mlpkg(["list", "--json"]).succeeds().json();
    let of_x = rows.as_array().unwrap().iter().filter(|row| row["name"] == "x");
    of_x.map(|row| row["version"].as_str().unwrap().into()).collect()
}

#[test]
fn namesakes_are_two_packages_in_list_tree_and_why() {
    let world = namesakes();
    assert_eq!(versions_of_x(&world), ["1", "0.1"]);
    let tree = world.mlpkg(["tree"]).succeeds();
    tree.prints("app 1 (asked for)\n│   └── x 1 ").prints("lib 1 (asked for)\n│   └── x 0.1 ");
    let why = |name| world.mlpkg(["why", name]).succeeds().stdout;
    assert_eq!(why("x"), "main\n└── x 1 (asked for)\n    └── app 1 (asked for)\n");
    assert_eq!(why("pypi:x"), "main\n└── x 0.1 (asked for)\n    └── lib 1 (asked for)\n");
}

#[test]
fn namesakes_are_updated_and_compared_one_at_a_time() {
    let world = namesakes();
    world.conda("x", "2").publish();
    world.wheel("x", "0.2").publish();
    let update = |name| {
        world.mlpkg(["update", name]).succeeds();
        world.mlpkg(["diff"]).succeeds().stdout
    };
    assert_eq!(update("pypi:x"), "main\n  ~ pypi:x 0.1 -> 0.2\n");
    world.wheel("x", "0.3").publish();
    assert_eq!(update("x"), "main\n  ~ x 1 -> 2\n");
}

#[test]
fn namesakes_are_removed_one_at_a_time() {
    for (names, left) in [(["app", "x"], "0.1"), (["lib", "pypi:x"], "1")] {
        let world = namesakes();
        world.mlpkg(["remove"]).args(names).succeeds();
        assert_eq!(versions_of_x(&world), [left]);
    }
}

#[test]
fn the_recipe_of_namesakes_applies_once() {
    let world = namesakes();
    world.write("pkgs/x.toml", "[[wrap]]\ncommands = ['x']\nargs = ['--once']");
    for manifest in ["packages.x = '*'\npypi.x = '*'", "packages.app = '*'\npypi.lib = '*'"] {
        world.install(manifest).succeeds();
        assert_eq!(world.sh("x; python -c 'import x'"), "--once");
    }
}
