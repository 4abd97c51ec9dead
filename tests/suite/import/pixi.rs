//! pixi's default environment.

use toml::toml;

use super::{assert_says, import_text, whole_manifest};
use crate::support::World;

#[test]
fn the_default_environment_carries_over() {
    let world = World::new();
    let text = r#"
        [workspace]
        name = "demo"
        channels = ["conda-forge", { channel = "first", priority = 1 }]
        platforms = ["osx-arm64", "linux-64"]
        [system-requirements]
        libc = { family = "glibc", version = "2.34" }
        archspec = "x86_64_v3"
        [dependencies]
        python = "3.11.*"
        a = "1.2"
        b = { version = ">=2", build = "mkl*", channel = "conda-forge" }
        c = "1.*"
        [target.linux.dependencies]
        c = "2.*"
        [target.osx-arm64.dependencies]
        mac = "*"
        [pypi-dependencies]
        d = { version = ">=1", extras = ["x"], index = "https://host.invalid/d" }
        [pypi-options.dependency-overrides]
        e = "<2"
        [activation.env]
        DATA = "$CONDA_PREFIX/share"
        [feature.gpu]
        system-requirements.cuda = "12"
        dependencies.python = ">=3.10"
        [feature.docs.dependencies]
        unused = "*"
        [environments]
        default = ["gpu"]
    "#;
    let expected = toml! {
        name = "demo"
        platforms = ["linux-64"]
        channels = ["first", "conda-forge"]
        target = { glibc = "2.34", cuda = "12.0", cpu = "x86_64_v3" }
        [packages]
        python = "3.11.*"
        a = "==1.2"
        b = { version = ">=2 mkl*", channel = "conda-forge" }
        c = "2.*"
        [pypi]
        d = { version = ">=1", extras = ["x"], index = "https://host.invalid/d" }
        [overrides]
        e = "<2"
        [env]
        DATA = "{prefix}/share"
    };
    assert_eq!(whole_manifest(&world, "pixi.toml", text), expected);
    assert_says(&import_text(&world, "pixi.toml", text).1, &["the features `docs`", "`osx-arm64`"]);
}

#[test]
fn in_pyproject_a_group_is_a_feature() {
    let world = World::new();
    let text = r#"
        project = { name = "mine", requires-python = ">=3.11", dependencies = ["a"] }
        dependency-groups = { test = ["b"], dev = ["c"] }
        [tool.pixi]
        workspace = { channels = ["conda-forge"], platforms = ["linux-64"] }
        dependencies.gcc = "*"
        environments.default.features = ["test"]
    "#;
    let expected =
        toml!([packages] python = ">=3.11" gcc = { recipe = false } [pypi] a = "*" b = "*");
    assert_eq!(import_text(&world, "pyproject.toml", text).0, expected);
}
