//! Names and text in indexes and locks.

use serde_json::json;

use super::{Carrier, edit_index, file};
use crate::support::World;
use crate::support::server::Server;

/// Sets a terminal's title.
const ESCAPE: &str = "\x1b]0;title\x07";
/// JSON carries it as it is, and the reader of channels takes no file name with a backslash.
const ONE_BYTE_ESCAPE: &str = "\u{9b}";

#[test]
fn a_channels_bad_record_is_passed_over() {
    let deep = format!("b {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    for (field, value) in [
        ("subdir", json!("../../../home")),
        ("build", json!(ESCAPE)),
        ("build", json!("../b")),
        ("depends", json!([deep])),
        ("constrains", json!([deep])),
    ] {
        let world = World::new();
        for version in ["1", "2"] {
            world.conda("a", version).publish();
        }
        edit_index(&world, |index| index["packages.conda"]["a-2-0.conda"][field] = value);
        world.install("packages.a = '*'").succeeds().says("ignoring a build of `a`");
        world.object("a-1");
    }
}

#[test]
fn a_channels_file_names_stay_in_its_folder_and_off_the_terminal() {
    let world = World::new();
    world.conda("a", "1").publish();
    edit_index(&world, |index| {
        let records = &mut index["packages.conda"];
        for name in ["a-2-0/../../b.conda".into(), ONE_BYTE_ESCAPE.to_owned() + "a-2-0.conda"] {
            records[&name] = records["a-1-0.conda"].clone();
            records[&name]["version"] = "2".into();
        }
    });
    world.install("packages.a = '*'").succeeds();
    world.object("a-1");
    assert!(!world.mlpkg(["search", "a"]).succeeds().stdout.contains(ONE_BYTE_ESCAPE));
}

#[test]
fn a_server_cannot_point_at_local_files() {
    let world = World::new();
    let package = world.conda("a", "1").publish();
    let folder = format!("file://{}/", package.parent().unwrap().display());
    edit_index(&world, |index| index["info"]["base_url"] = folder.into());
    world.serve();
    world.install("packages.a = '*'").fails().says("it links to a local file");
}

#[test]
fn an_indexes_bad_file_is_passed_over_and_its_text_is_escaped() {
    let world = Carrier::Wheel.world();
    let wheel = world.wheel("a", "1").publish();
    let url = format!("file://{}", wheel.display());
    let many = vec!["x"; 2000].join(".");
    let names = [
        "a-2-py3-none-any./../../escaped.whl".into(),
        format!("a-2-py3-none-any.{ESCAPE}.whl"),
        format!("a-2-py3.{many}-none.{many}-any.{many}.whl"),
    ];
    let mut files = names.map(|name: String| json!({"filename": name, "url": url})).to_vec();
    files.push(json!({"filename": "a-1-py2.py3-none-any.whl", "url": url, "yanked": ESCAPE}));
    world.write(
        world.mirror().join("pypi/simple/a/index.html"),
        json!({"files": files}).to_string(),
    );
    world.install("pypi.a = '>1'").fails().never_says("\x1b");
    world.install("pypi.a = '==1'").succeeds().never_says("\x1b").says(r"\u{1b}]0;title");
}

#[test]
fn a_wheels_requirement_cannot_overflow_the_stack() {
    let world = Carrier::Wheel.world();
    let nested = |depth| format!("b; {}os_name == 'nt'{}", "(".repeat(depth), ")".repeat(depth));
    world.wheel("a", "1").depends(&nested(100)).depends(&nested(100_000)).publish();
    world.install("pypi.a = '*'").succeeds().says("Requires-Dist: b; (((");
}

#[test]
fn an_entrys_name_is_escaped_in_messages() {
    let world = World::new();
    let items = [file(ESCAPE, ""), file(&format!("{ESCAPE}/a"), "")];
    let output = Carrier::Conda.install(&world, &Carrier::Conda.pack(&items)).fails();
    output.says("both a file and a folder").never_says("\x1b");
}

#[test]
fn an_edited_lock_names_no_path_and_no_host() {
    let world = Carrier::Wheel.world();
    let other = Server::serve(&world.mirror());
    world.conda("a", "1").publish();
    world.wheel("w", "1").publish();
    world.manifest("packages.a = '*'\npypi.w = '*'");
    world.mlpkg(["lock"]).succeeds();
    let lock = world.read("mlpkg.lock");
    let elsewhere = other.url_of("conda/conda-forge").to_string();
    for (table, field, value, reason) in [
        ("conda", "name", "../../escaped", "not a plain name"),
        ("conda", "version", ESCAPE, "not a plain name"),
        ("conda", "subdir", "..", "not a plain name"),
        ("conda", "file", "/etc/a.conda", "not a plain name"),
        ("conda", "channel", &elsewhere, "which the manifest does not name"),
        ("wheel", "name", "../w", "mlpkg.lock"),
        ("wheel", "file", "w-1-cp3-cp3/../..-any.whl", "not a plain name"),
    ] {
        let mut edited: toml::Value = toml::from_str(&lock).unwrap();
        edited["closure"][0][table][0][field] = value.into();
        world.write("mlpkg.lock", toml::to_string(&edited).unwrap());
        world.mlpkg(["install", "--locked"]).fails().says(reason).never_says("\x1b");
    }
    assert_eq!(other.requests(), [""; 0]);
}
