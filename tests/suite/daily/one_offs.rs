use super::world;

const SCRIPT: &str = "# /// script\n# dependencies = [\n#   'arrays<2',\n# ]\n# ///\n\
    import arrays, sys\nprint(sys.argv[1:])\n";

#[test]
fn a_script_gets_a_closure_of_its_own_and_asks_nothing_the_second_time() {
    let world = world();
    ["1", "2"].iter().for_each(|version| world.publish_speaking("arrays", version));
    world.install("pypi.arrays = '2'").succeeds();
    let server = world.serve();
    world.write("s.py", format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n")));
    assert_eq!(world.prints(&["s.py", "-x"]), "1\n['-x']");
    let asked = server.requests().len();
    assert_eq!(world.mlpkg(["run", "s.py"]).succeeds().stderr, "");
    assert_eq!(server.requests().len(), asked);

    world.write("plain.py", "import arrays");
    assert_eq!(world.prints(&["plain.py"]), "2");
    world.write("tool", format!("#!/usr/bin/env python\n{SCRIPT}"));
    world.command("chmod").args(["+x", "tool"]).succeeds();
    assert_eq!(world.prints(&["./tool"]), "2\n[]");
    assert_eq!(world.prints(&["--script", "tool"]), "1\n[]");
}

#[test]
fn a_wrong_block_is_shown_with_its_line() {
    let world = world();
    for (block, complaint) in [
        ("# /// script\n# dependencies = []\nprint()", "line 2: the block has no `# ///`"),
        ("# /// script\n# dependencies = [arrays]\n# ///", "line 3"),
    ] {
        world.write("s.py", format!("# A script.\n{block}"));
        world.mlpkg(["run", "s.py"]).fails().says(complaint);
    }
}

#[test]
fn with_adds_packages_and_changes_no_manifest() {
    let world = world();
    world.publish_speaking("arrays", "1");
    world.publish_speaking("extra", "5");
    assert_eq!(world.prints(&["--with", "pypi:extra", "python", "-c", "import extra"]), "5");
    let manifest = "pypi.arrays = '*'\ntasks.both = 'python -c \"import arrays, extra\"'";
    world.install(manifest).succeeds();
    world.publish_speaking("arrays", "2");
    assert_eq!(world.prints(&["--with", "pypi:extra", "both"]), "1\n5");
    assert_eq!(world.read("mlpkg.toml"), manifest);
    world.mlpkg(["run", "both"]).fails();
    world.mlpkg(["gc", "--older-than", "0d"]).succeeds().says("Removed 2 profiles");
    assert!(!world.objects().iter().any(|object| object.contains("extra")));
}

#[test]
fn a_pypi_tool_has_its_own_closure_and_only_its_own_commands() {
    let world = world();
    ["1", "2"].iter().for_each(|version| world.publish_speaking("arrays", version));
    let linter = world.wheel("linter", "1").depends("arrays<2").entry_point("lint = linter:main");
    linter.file("linter.py", "def main():\n    import arrays").publish();
    world.manifest("pypi.arrays = '2'\nconstraints.arrays = '>=2'");
    world.mlpkg(["install", "tool:pypi:linter>=1"]).succeeds();
    assert!(world.read("mlpkg.toml").contains("linter = { pypi = \"linter>=1\" }"));
    world.mlpkg(["install", "--locked"]).succeeds();
    assert_eq!(world.sh("lint; python -c 'import arrays'"), "1\n2");
    world.mlpkg(["remove", "tool:pypi:linter"]).succeeds();
    world.mlpkg(["run", "lint"]).fails();
}
