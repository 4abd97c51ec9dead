use super::world;

const PYPROJECT: &str = r#"[project]
name = "mine"
dependencies = [
    "arrays",  # for the maths
]

[project.optional-dependencies]
nice_plots = ["painter"]

[dependency-groups]
lint = ["linter"]
"#;

#[test]
fn its_groups_and_extras_are_variants_and_its_own_table_adds_the_rest() {
    let world = world();
    ["arrays", "painter", "linter"].iter().for_each(|name| world.publish_speaking(name, "1"));
    world.conda("greeter", "1").script("bin/greet", "echo hello").publish();
    world.write("pyproject.toml", PYPROJECT.replace('\n', "\r\n"));
    world.mlpkg(["install", "-f", "pyproject.toml"]).succeeds();
    world.mlpkg(["run", "-f", "pyproject.toml", "python", "-c", "import linter"]).fails();

    let own = "[tool.mlpkg.packages]\ngreeter = '1'\n[tool.mlpkg.variants.lint]\nextends = ['nice_plots']";
    world.write("pyproject.toml", format!("{PYPROJECT}{own}"));
    world.mlpkg(["run", "true"]).succeeds().says("pyproject.toml differs");
    world.mlpkg(["install", "--variant", "lint"]).succeeds();
    let script = "greet; python -c 'import arrays, linter, painter'";
    world
        .mlpkg(["run", "--variant", "lint", "sh", "-ec", script])
        .succeeds()
        .prints("hello\n1\n1\n1\n")
        .never_says("warning");
    assert!(world.read("pyproject.lock").contains("variant = \"nice_plots\""));

    world.install("").succeeds();
    world.mlpkg(["run", "greet"]).fails();
}

#[test]
fn it_is_edited_as_uv_would() {
    let world = world();
    ["arrays", "painter", "linter"].iter().for_each(|name| world.publish_speaking(name, "1"));
    world.publish_speaking("frames", "2.5");
    world.conda("greeter", "1").publish();
    world.write("pyproject.toml", PYPROJECT);
    let change = |args: &[&str]| world.mlpkg(args).args(["-f", "pyproject.toml"]).succeeds();
    change(&["install", "pypi:frames", "greeter"]);
    change(&["install", "--variant", "lint", "pypi:frames<3"]);
    change(&["remove", "--variant", "lint", "linter"]);
    change(&["install", "--locked"]);
    let text = world.read("pyproject.toml");
    assert!(text.contains("    \"arrays\",  # for the maths\n    \"frames>=2.5\",\n]"), "{text}");
    assert!(text.contains("\"frames<3\"]") && !text.contains("linter"), "{text}");
    assert!(text.ends_with("[tool.mlpkg.packages]\ngreeter = \"*\"\n"), "{text}");
}

#[test]
fn a_mistake_is_shown_with_its_line_there() {
    let world = world();
    for (own, complaint) in [
        ("pakages.a = '1'", "did you mean `packages`?"),
        ("tasks.a = { run = 'x', after = ['b'] }", "no task `b`"),
        ("variants.a.extends = ['lnit']", "did you mean `lint`?"),
        ("name = ", "string values must be quoted"),
    ] {
        world.write("pyproject.toml", format!("{PYPROJECT}[tool.mlpkg]\n{own}"));
        world.mlpkg(["lock"]).fails().says("line 13").says(complaint);
    }
}
