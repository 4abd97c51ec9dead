//! `init --from` on the files of other tools.

mod conda;
mod locks;
mod pip;
mod pixi;
mod pyproject;
mod target;

use mlpkg::fetch::Settings;
use mlpkg::formats::digest::Sha256;
use mlpkg::formats::manifest::Manifest;
use mlpkg::import::Import;
use mlpkg::profile::Editor;
use toml::{Table, toml};

use crate::support::{SUBDIR, World};

/// The manifest without what every new one has, and the warnings.
#[track_caller]
fn import(world: &World, args: &[&str]) -> (Table, String) {
    let said = world.mlpkg(["init", "--from"]).args(args).succeeds().stderr;
    let mut manifest: Table = world.read("mlpkg.toml").parse().unwrap();
    manifest.retain(|key, _| !["name", "platforms", "target"].contains(&key));
    manifest.retain(|_, value| value.as_table().is_none_or(|table| !table.is_empty()));
    fs_err::remove_file(world.project().join("mlpkg.toml")).unwrap();
    (manifest, said)
}

/// The same for one file, which it writes first.
#[track_caller]
fn import_text(world: &World, file: &str, text: &str) -> (Table, String) {
    world.write(file, text);
    import(world, &[file])
}

/// The whole manifest.
#[track_caller]
fn whole_manifest(world: &World, file: &str, text: &str) -> Table {
    world.write(file, text);
    world.mlpkg(["init", "--from", file]).succeeds();
    let manifest = world.read("mlpkg.toml").parse().unwrap();
    fs_err::remove_file(world.project().join("mlpkg.toml")).unwrap();
    manifest
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    for part in parts {
        assert!(said.contains(part), "no {part:?} in:\n{said}");
    }
}

#[test]
fn a_file_of_another_kind_is_refused() {
    let world = World::new();
    for (file, text, hint) in [
        ("Pipfile", "[packages]\na = '*'", "pipenv requirements"),
        ("poetry.lock", "[[package]]\nname = 'a'", "poetry export"),
        ("uv.lock", "version = 1", "uv export"),
        ("setup.py", "setup()", "pypi:./FOLDER"),
        ("meta.yaml", "package:\n  name: a", "`run` requirements"),
        ("package.json", "{}", "mlpkg imports"),
        ("renamed", "{\n\"a\": 1}", "mlpkg imports"),
        ("renamed", "[packages]\na = '*'", "mlpkg imports"),
        ("renamed", "services:\n  a: b", "mlpkg imports"),
        ("compose.yml", "services:\n  a: b", "mlpkg imports"),
        ("empty.yml", "", "mlpkg imports"),
        ("Cargo.toml", "[workspace]\n[dependencies]\na = '1'", "mlpkg imports"),
        ("pyproject.toml", "[tool.ruff]\nfix = true", "pypi:./FOLDER"),
        ("pyproject.toml", "[project]\n[tool.conda-lock]", "conda-lock.yml"),
    ] {
        world.write(file, text);
        world.mlpkg(["init", "--from", file]).fails().says(hint);
        assert!(!world.project().join("mlpkg.toml").exists());
    }
}

#[test]
fn the_released_importer_writes_what_the_released_parser_reads() {
    let world = World::new();
    let text = "channels: [one]\ndependencies: [cuda=12.4, 'two::a', pip: [--pre, b]]";
    let path = world.write("e.yml", text);
    let mirrors = |name: &str| {
        ["MLPKG_CONDA_MIRROR", "MLPKG_PYPI_INDEX"].contains(&name).then(|| "/mirror".into())
    };
    let settings = Settings::from_vars(mirrors).unwrap();
    let mut editor = Editor::blank("a").unwrap();
    Import::read(&path, &settings).unwrap().write(&mut editor, None, None).unwrap();
    assert_eq!(Manifest::parse(&editor.text()).unwrap().channels, ["one", "conda-forge", "two"]);
}

#[test]
fn an_environment_installs_with_its_pip_section_and_variables() {
    let world = World::new();
    world.python().publish();
    world.conda("app", "1.0").channel("mine").script("bin/app", "echo app").publish();
    world.wheel("one", "1").file("one.py", "").publish();
    world.wheel("two", "2").file("two.py", "").publish();
    world.write("more.txt", "two==2");
    let text = "name: demo\nchannels: [mine, conda-forge]\ndependencies:\n- python >=3\n- App=1.0\n\
                - pip:\n  - one\n  - -r more.txt\nvariables:\n  LEVEL: 1.10\nprefix: /opt/demo\n";
    world.write("environment.yml", text);
    world.mlpkg(["init", "--from", "environment.yml", "-p", "named"]).succeeds();
    world.mlpkg(["list", "-p", "named"]).succeeds().prints("two");
    world.mlpkg(["init", "--from", "environment.yml"]).succeeds().never_says("warning");
    world.mlpkg(["install"]).succeeds();
    assert_eq!(world.sh("app; python -c 'import one, two'; echo $LEVEL"), "app\n1.10");
    world.mlpkg(["list", "-p", "demo"]).succeeds().prints("mine");
}

#[test]
fn an_export_keeps_its_builds_unless_they_cannot_exist() {
    let world = World::new();
    let export = |channels: &str, prefix: &str| {
        let text = format!("channels: [{channels}]\ndependencies:\n- a=1.2=h1_0\nprefix: {prefix}");
        world.write("environment.yml", text);
        import(&world, &["environment.yml"])
    };
    let (kept, said) = export("conda-forge, defaults", "/opt/a");
    assert_eq!(kept, toml!([packages] a = "1.2 h1_0"));
    assert!(said.contains("left out the channel `defaults`"), "{said}");
    for (manifest, said) in [export("defaults", "/opt/a"), export("conda-forge", r"C:\a")] {
        assert_eq!(manifest, toml!([packages] a = "1.2"));
        assert!(said.contains("left out the build strings"), "{said}");
    }
}

#[test]
fn an_explicit_list_gives_its_exact_builds() {
    let world = World::new();
    let file = world.conda("a-b", "1.2").field("build", "h1_0").publish();
    world.conda("a-b", "1.2").field("build", "h2_1").field("build_number", 1).publish();
    world.conda("a-b", "1.2.1").field("build", "h1_0").publish();
    let list = format!("# platform: {SUBDIR}\n@EXPLICIT\nfile://{}#0123\n", file.display());
    world.write("spec.txt", list);
    world.mlpkg(["init", "--from", "spec.txt"]).succeeds().says("left out the hashes");
    assert!(!world.read("mlpkg.toml").contains("file:"));
    world.mlpkg(["lock"]).succeeds();
    assert!(world.read("mlpkg.lock").contains("a-b-1.2-h1_0"));
}

#[test]
fn a_conda_export_list_tells_pips_projects_apart() {
    let world = World::new();
    world.write("requirements.txt", "# platform: linux-64\npython=3.7.5=h1_0\nsix=1.16.0=pypi_0\n");
    let expected = toml!([packages] python = "3.7.5 h1_0" [pypi] six = "==1.16.0");
    assert_eq!(import(&world, &["requirements.txt"]).0, expected);
}

#[test]
fn requirements_read_the_same_however_they_were_saved() {
    let world = World::new();
    let text =
        "# café\n  Flask_Login [a] >= 1.0 , < 2  # why\n\nsix \\\n ==1.16\nflask.login!=1.5\n";
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let pasted = text.replace(' ', "\u{a0}").replace('\n', "\r");
    for bytes in [text.into(), utf16(&windows), windows.into(), pasted.into()] {
        world.write("deps/more.txt", bytes);
        world.write("requirements.txt", "-r deps/more.txt");
        let expected = toml! {
            [pypi]
            flask-login = { version = ">=1.0,<2,!=1.5", extras = ["a"] }
            six = "==1.16"
        };
        assert_eq!(import(&world, &["requirements.txt"]).0, expected);
    }
}

#[test]
fn the_python_decides_between_markers() {
    let world = World::new();
    world.write("r.txt", "a==1; python_version < '3'\na==2; python_version >= '3'\n");
    let (old, said) = import(&world, &["r.txt", "--python", "2.7"]);
    assert_eq!(old["pypi"]["a"].as_str(), Some("==1; python_version < '3'"));
    assert!(said.contains("r.txt:2: left out `a`"), "{said}");
    for args in [&["r.txt"][..], &["r.txt", "--python", ">=2.7"]] {
        let (new, _) = import(&world, args);
        assert_eq!(new["pypi"]["a"].as_str(), Some("==2; python_version >= '3'"));
    }
}

#[test]
fn a_second_channel_of_one_name_is_reported() {
    let world = World::new();
    world.write("e.yml", "channels: [/one/main, /one/main, /two/main]\ndependencies: [a]");
    let (manifest, said) = import(&world, &["e.yml"]);
    assert_eq!(manifest["channels"][0].as_str(), Some("/one/main"));
    assert_eq!(said.matches("left out the channel").count(), 1, "{said}");
    assert!(said.contains("left out the channel /two/main"), "{said}");
}

#[test]
fn what_has_no_place_is_reported() {
    let world = World::new();
    world.write(
        "r.txt",
        "--require-hashes\n-f wheels\na @ file:///gone/a_1/work\nb --hash=md5:00\n",
    );
    let (manifest, said) = import(&world, &["r.txt"]);
    assert_eq!(manifest, toml!([pypi] a = "*" b = "*"));
    for what in [
        "1: left out `--require-hashes`",
        "2: left out `--find-links`",
        "3: left out the path",
        "4: left out a hash",
    ] {
        assert!(said.contains(what), "{said}");
    }
}

#[test]
fn a_wrong_line_is_named_and_nothing_is_written() {
    let world = World::new();
    for (file, text, complaint) in [
        ("r.txt", "a==1\nb=>2", "line 2 is wrong\n  `b=>2` is not a requirement"),
        ("r.txt", "--index_url x", "did you mean `--index-url`?"),
        ("r.txt", "-r r.txt", "includes itself"),
        ("r.txt", "-r absent.txt", "absent.txt"),
        ("r.txt", "-i ${INDEX}", "cannot hold `${VARIABLE}`"),
        ("e.yml", "dependencies:\n- a\n- b=latest", "line 3 is wrong"),
        ("e.yml", "dependencies:\n\t- a", "indent with spaces"),
        ("e.yml", "dependences:\n- a", "did you mean `dependencies`?"),
        ("e.yml", "dependencies:\n- a=1\n- a=2", "both `a@1` and `a@2`"),
        ("s.txt", "@EXPLICIT\n/c/osx-64/a-1-0.conda", "unknown platform `osx-64`"),
    ] {
        world.write(file, text);
        world.mlpkg(["init", "--from", file]).fails().says(complaint);
        assert!(!world.project().join("mlpkg.toml").exists());
    }
}

#[test]
fn hashes_constraints_and_indexes_bear_on_the_lock() {
    let (world, other) = (World::new(), World::new());
    world.python().publish();
    let old = world.wheel("hashed", "1").depends("limited").publish();
    for (name, version) in [("hashed", "2"), ("limited", "1"), ("limited", "2"), ("private", "9")] {
        world.wheel(name, version).publish();
    }
    other.wheel("private", "1").publish();
    let server = other.serve();
    let index = format!("{}pypi/simple", server.url()).replace("//", "//me:secret@");
    let hash = Sha256::of(fs_err::read(old).unwrap());
    world.write("c.txt", "limited<2\nunused==1");
    let text =
        format!("--extra-index-url={index}\n-c c.txt\nhashed \\\n --hash=sha256:{hash}\nprivate");
    world.write("r.txt", text);

    world.mlpkg(["init", "--from", "r.txt"]).succeeds().says("~/.netrc").never_says("secret");
    assert!(!world.read("mlpkg.toml").contains("secret"));
    world.mlpkg(["lock"]).succeeds().says("  + hashed 1\n  + limited 1\n  + private 9\n");
}

#[test]
fn places_become_paths_urls_and_commits() {
    let world = World::new();
    world.write("deps/a_b-1-py3-none-any.whl", "");
    world.write("modern/pyproject.toml", "[project]\nname = 'Modern'");
    world.write("classic/setup.py", "setup(\n    name='classic',\n)");
    let text = "./a_b-1-py3-none-any.whl; python_version > '3'\n-e ../modern[x]\n../classic\n\
                https://host.invalid/c-1.tar.gz\nd @ git+ssh://git@host.invalid/r.git@a/b\n\
                git+https://host.invalid/r.git@v1#egg=e&subdirectory=py\nf==1\n--no-binary f";
    world.write("deps/r.txt", text);
    let expected = toml! {
        [pypi]
        a-b = { path = "deps/a_b-1-py3-none-any.whl", marker = "python_version > '3'" }
        modern = { path = "modern", extras = ["x"], editable = true }
        classic = { path = "classic" }
        c = { url = "https://host.invalid/c-1.tar.gz" }
        d = { git = "ssh://git@host.invalid/r.git", rev = "a/b" }
        e = { git = "https://host.invalid/r.git", rev = "v1", subdirectory = "py" }
        f = { version = "==1", source = true }
    };
    assert_eq!(import(&world, &["deps/r.txt"]).0, expected);
}
