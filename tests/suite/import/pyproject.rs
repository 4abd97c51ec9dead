//! pyproject.toml, as uv and Poetry read it.

use toml::toml;

use super::{assert_says, import_text};
use crate::support::World;

#[test]
fn the_default_groups_are_taken_and_the_rest_reported() {
    let world = World::new();
    let text = r#"
        [project]
        name = "mine"
        requires-python = ">= 3.10, < 3.13"
        dependencies = ["a>=1"]
        optional-dependencies = { fast = ["b"], docs = ["c"] }
        [dependency-groups]
        dev = [{ include-group = "Test" }, "mine[fast]"]
        test = ["d", { include-group = "dev" }]
        lint = ["e"]
        [build-system]
        requires = []
    "#;
    let (manifest, said) = import_text(&world, "pyproject.toml", text);
    assert_eq!(
        manifest,
        toml!([packages] python = ">=3.10,<3.13" [pypi] a = ">=1" b = "*" d = "*")
    );
    assert_says(
        &said,
        &["the extras `docs`", ".toml:10: left out the groups `lint`", "the project itself"],
    );
    world.write(".python-version", "3.11\n");
    assert_eq!(
        import_text(&world, "pyproject.toml", text).0["packages"],
        toml!(python = "3.11").into()
    );
}

#[test]
fn uvs_sources_indexes_and_overrides_carry_over() {
    let world = World::new();
    world.write("libs/one/pyproject.toml", "[project]\nname = 'member'");
    let text = r#"
        [project]
        dependencies = ["deepnet>=2", "vision", "tool>=1", "member", "arrays<2"]
        [tool.uv]
        override-dependencies = ["arrays>=2", "gui; sys_platform == 'never'"]
        constraint-dependencies = ["web<3"]
        prerelease = "allow"
        workspace.members = ["libs/*"]
        [tool.uv.sources]
        deepnet = [{ index = "mac", marker = "os_name == 'nt'" }, { index = "gpu", marker = "os_name != 'nt'" }]
        vision = { index = "gpu", extra = "gpu" }
        tool = { git = "https://host.invalid/r.git", tag = "v1", subdirectory = "py" }
        member = { workspace = true }
        [[tool.uv.index]]
        name = "gpu"
        url = "https://host.invalid/cu124"
        explicit = true
        [[tool.uv.index]]
        name = "mac"
        url = "https://host.invalid/other"
        default = true
    "#;
    let expected = toml! {
        indexes = ["https://host.invalid/other"]
        default-index = false
        pre-releases = true
        [pypi]
        deepnet = { version = ">=2; os_name != 'nt'", index = "https://host.invalid/cu124" }
        vision = "*"
        tool = { git = "https://host.invalid/r.git", rev = "v1", subdirectory = "py" }
        member = { path = "libs/one", editable = true }
        arrays = "*"
        [constraints]
        web = "<3"
        [overrides]
        arrays = ">=2"
        gui = false
    };
    assert_eq!(import_text(&world, "pyproject.toml", text).0, expected);
}

#[test]
fn dynamic_dependencies_come_from_their_file_or_the_build() {
    let world = World::new();
    let head = "[project]\nname = 'mine'\ndynamic = ['dependencies']\n";
    assert_eq!(
        import_text(&world, "pyproject.toml", head).0,
        toml!([pypi] mine = { path = ".", editable = true })
    );
    world.write("r.txt", "a==1");
    let text = format!("{head}[tool.setuptools.dynamic]\ndependencies.file = 'r.txt'");
    assert_eq!(import_text(&world, "pyproject.toml", &text).0, toml!([pypi] a = "==1"));
}

#[test]
fn poetrys_tables_carry_over() {
    let world = World::new();
    let text = r#"
        [tool.poetry.dependencies]
        python = "~3.11"
        a = "^1.2"
        b = { version = "2.0", source = "gpu", extras = ["x"] }
        c = [{ version = "~1.1", python = "<3.9" }, { version = "^0.3", python = "^3.9" }]
        d = { version = "*", optional = true }
        [tool.poetry.group.test.dependencies]
        e = { git = "git@host.invalid:me/e.git", branch = "next" }
        [tool.poetry.group.docs]
        optional = true
        dependencies.f = "*"
        [[tool.poetry.source]]
        name = "gpu"
        url = "https://host.invalid/gpu"
        priority = "explicit"
    "#;
    let expected = toml! {
        [packages]
        python = ">=3.11,<3.12"
        [pypi]
        a = ">=1.2,<2"
        b = { version = "==2.0", extras = ["x"], index = "https://host.invalid/gpu" }
        c = ">=0.3,<0.4; python_version >= '3.9' and python_version < '4'"
        e = { git = "ssh://git@host.invalid/me/e.git", rev = "next" }
    };
    let (manifest, said) = import_text(&world, "pyproject.toml", text);
    assert_eq!(manifest, expected);
    assert_says(&said, &["the groups `docs`", "left out `d`"]);
}

#[test]
fn beside_the_standard_table_poetrys_only_adds_sources() {
    let world = World::new();
    let text = r#"
        project.dependencies = ["a (>=1,<2)"]
        tool.poetry.dependencies = { a.source = "mine", unlisted = "*" }
        tool.poetry.source = [{ name = "mine", url = "https://host.invalid/mine" }]
    "#;
    let expected = toml! {
        indexes = ["https://host.invalid/mine"]
        default-index = false
        [pypi]
        a = { version = ">=1,<2", index = "https://host.invalid/mine" }
    };
    assert_eq!(import_text(&world, "pyproject.toml", text).0, expected);
}

#[test]
fn a_wrong_value_is_named_by_its_line() {
    let world = World::new();
    for (text, complaint) in [
        ("[project]\ndependencies = ['a=>1']", "is not a requirement"),
        ("[project]\ndependencies = [1]", "needs text in quotes"),
        ("[project]\nrequires-python = 'new'", "range of Pythons"),
        ("[dependency-groups]\ndev = [{ include-group = 'x' }]", "no group `x`"),
        ("project.dependencies = ['a']\ntool.uv.sources.a.index = 'x'", "no index `x`"),
        ("[tool.poetry.dependencies]\na = '^x'", "`^x` is not a range"),
    ] {
        world.write("pyproject.toml", text);
        world
            .mlpkg(["init", "--from", "pyproject.toml"])
            .fails()
            .says("line 2 is wrong")
            .says(complaint);
    }
}
