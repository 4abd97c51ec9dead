//! The locks of other tools.

use toml::toml;

use super::{import_text, whole_manifest};
use crate::support::{SUBDIR, World};

#[test]
fn conda_lock_gives_one_platforms_exact_builds() {
    let world = World::new();
    let entry = |name: &str, platform: &str, url: &str, more: &str| {
        let manager = if url.ends_with(".whl") { "pip" } else { "conda" };
        format!(
            "- {{name: {name}, version: 1.10, manager: {manager}, platform: {platform}, \
             url: 'https://host.invalid/{url}', {more}}}\n"
        )
    };
    let needs = "dependencies: {__cuda: '>=11.8', __glibc: '>=2.34,<3.0.a0'}";
    let text = [
        format!("version: 1\nmetadata:\n  platforms: [osx-64, {SUBDIR}]\n"),
        "  channels: [{url: conda-forge}, {url: vendor}]\npackage:\n".into(),
        entry("a", "osx-64", "conda-forge/osx-64/a-1.9-0.conda", ""),
        entry("a", SUBDIR, &format!("conda-forge/{SUBDIR}/a-1.10-h1_0.conda"), needs),
        entry("b", SUBDIR, "vendor/noarch/b-1.10-0.tar.bz2", "category: dev"),
        entry("c", SUBDIR, "vendor/noarch/c-1.10-0.tar.bz2", "category: docs"),
        entry("d", SUBDIR, "packages/ab/cd/ef01/d-1.10-py3-none-any.whl", ""),
        entry("e", SUBDIR, "mine/e-1.10-py3-none-any.whl", ""),
    ];
    let expected = toml! {
        name = "project"
        platforms = [SUBDIR]
        channels = ["conda-forge", "vendor"]
        channel-priority = "flexible"
        prefer-pypi = true
        target = { glibc = "2.34", cuda = "11.8" }
        [packages]
        a = "==1.10 h1_0"
        b = { version = "==1.10 0", channel = "vendor" }
        [pypi]
        d = "==1.10"
        e = { url = "https://host.invalid/mine/e-1.10-py3-none-any.whl" }
    };
    assert_eq!(whole_manifest(&world, "conda-lock.yml", &text.concat()), expected);
}

#[test]
fn an_explicit_list_keeps_the_projects_in_its_comments() {
    let world = World::new();
    let text = "@EXPLICIT\n# pip a @ https://host.invalid/packages/ab/cd/ef/a-1.tar.gz\n";
    assert_eq!(import_text(&world, "linux.lock", text).0["pypi"], toml!(a = "==1").into());
}

#[test]
fn pylock_gives_versions_hashes_and_places() {
    let world = World::new();
    let usual = format!("file://{}/pypi/simple", world.mirror().display());
    let [ours, theirs] = ["a", "b"].map(|digit| digit.repeat(64));
    let text = format!(
        r#"
        lock-version = "1.0"
        requires-python = "==3.12.*"
        default-groups = ["main"]
        [[packages]]
        name = "a"
        version = "1"
        marker = "'main' in dependency_groups"
        index = "{usual}"
        wheels = [
            {{ url = "https://host.invalid/a-1-py3-none-any.whl", hashes.sha256 = "{ours}" }},
            {{ url = "https://host.invalid/a-1-py3-none-win32.whl", hashes.sha256 = "{theirs}" }},
        ]
        [[packages]]
        name = "b"
        version = "1"
        marker = "python_full_version < '3.11'"
        [[packages]]
        name = "b"
        version = "2"
        index = "https://host.invalid/other"
        marker = "python_full_version >= '3.11'"
        [[packages]]
        name = "c"
        marker = '"docs" in extras'
        [[packages]]
        name = "d"
        vcs = {{ type = "git", url = "https://host.invalid/d", commit-id = "0123" }}
        [[packages]]
        name = "e"
        wheels = [{{ url = "https://host.invalid/packages/ab/cd/ef/e-3-py3-none-any.whl" }}]
        "#
    );
    let expected = toml! {
        [packages]
        python = "3.12.*"
        [pypi]
        a = { version = "==1", sha256 = [ours] }
        b = { version = "==2; python_full_version >= '3.11'", index = "https://host.invalid/other" }
        d = { git = "https://host.invalid/d", rev = "0123" }
        e = "==3"
    };
    assert_eq!(import_text(&world, "pylock.toml", &text).0, expected);
}
