//! `mlpkg copy`, to hosts that are folders behind a stand-in for ssh. The real stacks use OpenSSH.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Run, World};

/// A host is a home under `hosts/`. Its `filter` stands for the network, and `rc` for a startup file.
const SSH: &str = r#"[ "$1" = -T ] && [ "$2" = -- ] || exit 255
home=$HOME/../hosts/$3
cd "$home" 2>/dev/null || { echo "ssh: cannot reach $3" >&2; exit 255; }
touch rc
set -- env -i HOME="$(pwd -P)" PATH="$PWD/bin:/usr/bin:/bin" sh -c ". ./rc; $4"
[ -e filter ] || exec "$@"
sh filter | "$@""#;

/// Has installed `a`, whose command prints its prefix.
fn sender(hosts: &[&str]) -> World {
    let world = World::new();
    world.write_script(world.path("bin/ssh"), SSH);
    for host in hosts {
        fs_err::create_dir_all(home(&world, host)).unwrap();
    }
    for version in ["1", "2"] {
        world.conda("a", version).script("bin/a", &format!("echo a{version}")).publish();
    }
    world.mlpkg(["install", "-p", "job", "a@1"]).succeeds();
    world
}

fn home(world: &World, host: &str) -> PathBuf {
    world.path("hosts").join(host)
}

/// Saves sending the binary.
fn give_mlpkg(world: &World, host: &str) {
    world.write_script(
        home(world, host).join("bin/mlpkg"),
        &format!("exec {} \"$@\"", world.binary().display()),
    );
}

fn copy(world: &World, hosts: &str) -> Run {
    world.mlpkg(["copy", "-p", "job", "--json", "--to", hosts])
}

/// What a script prints on `host`.
#[track_caller]
fn on(world: &World, host: &str, script: &str) -> String {
    let script = format!("PATH=$PATH:$HOME/.local/bin; {script}");
    world.command("ssh").args(["-T", "--", host, &script]).succeeds().stdout.trim_end().into()
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

/// Bytes that do not compress.
fn noise(seed: &str, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

#[test]
fn bare_hosts_get_mlpkg_and_then_only_what_changes() {
    let world = sender(&["gpu09", "gpu10"]);
    world.python().publish();
    world.wheel("demo", "1").file("demo.py", "print(__cached__)").publish();
    world.mlpkg(["install", "-p", "job", "python", "pypi:demo"]).succeeds();
    world.write(home(&world, "gpu10").join("rc"), "printf 'no newline'; echo Welcome >&2");
    let first = copy(&world, "gpu[09-10]").succeeds().json();
    assert_eq!(column(&first, "brought_mlpkg"), Value::from([true, true]));
    let bytecode = on(&world, "gpu09", "mlpkg run -- python -c 'import demo'");
    assert!(bytecode.starts_with(home(&world, "gpu09").to_str().unwrap()), "{bytecode}");
    assert!(PathBuf::from(bytecode).is_file());

    let again = copy(&world, "gpu09").succeeds().json();
    assert_eq!((&again[0]["status"], &again[0]["objects"]), (&"up-to-date".into(), &0.into()));
    world.mlpkg(["install", "-p", "job", "a@2"]).succeeds();
    let table = world.mlpkg(["copy", "-p", "job", "--to", "gpu09"]).succeeds().stdout;
    assert!(table.contains("gpu09  installed  2           1  "), "{table}");
    let script = "mlpkg run a; mlpkg rollback -p job; mlpkg run a; mlpkg verify >&2";
    assert_eq!(on(&world, "gpu09", script), "a2\na1");
}

#[test]
fn a_project_s_own_build_arrives_without_its_tools() {
    let world = sender(&["h"]);
    give_mlpkg(&world, "h");
    world.seed();
    let script = "mkdir $PREFIX/bin; printf '#!/bin/sh\\necho %s' $PREFIX > $PREFIX/bin/b; chmod +x $PREFIX/bin/b";
    world.write(
        "pkgs/b.toml",
        format!("name = 'b'\nversion = '1'\n[build]\nscript = '''{script}'''"),
    );
    world.install("name = 'mine'\n[packages]\nb = { source = true }").succeeds();
    let copy = world.mlpkg(["copy", "--json", "--to", "h", "--home", "~/my store"]);
    assert_eq!(copy.succeeds().json()[0]["objects"], 1);
    fs_err::remove_dir_all(world.project().join("pkgs")).unwrap();
    let prefix = on(&world, "h", "MLPKG_HOME='my store' mlpkg run -p mine b");
    assert!(prefix.starts_with(home(&world, "h").join("my store").to_str().unwrap()), "{prefix}");
}

#[test]
fn failing_hosts_stop_no_other_and_keep_their_profile() {
    let world = sender(&["good", "cut", "stalled"]);
    for host in ["good", "cut", "stalled"] {
        give_mlpkg(&world, host);
    }
    copy(&world, "cut,stalled").succeeds();
    for name in ["b", "c", "d"] {
        world.conda(name, "1").file(name, noise(name, 300_000)).publish();
    }
    world.mlpkg(["install", "-p", "job", "a@2", "b", "c", "d"]).succeeds();
    let (cut, stalled) =
        (home(&world, "cut").join("filter"), home(&world, "stalled").join("filter"));
    world.write(&cut, "exec dd bs=1 count=450000 status=none");
    world.write(&stalled, "dd bs=1 count=450000 status=none; exec cat 3>&1 >/dev/null");
    let output =
        copy(&world, "dead,cut,stalled,good").args(["--timeout=10", "--parallel=2"]).fails();
    let output = output.says("cannot reach dead").says("silent").says("3 of 4 hosts failed");
    let statuses = Value::from(["failed", "failed", "failed", "installed"]);
    assert_eq!(column(&output.json(), "status"), statuses);

    for (host, filter) in [("cut", cut), ("stalled", stalled)] {
        fs_err::remove_file(filter).unwrap();
        assert_eq!(on(&world, host, "mlpkg run a"), "a1");
        let bytes = copy(&world, host).succeeds().json()[0]["bytes"].as_u64().unwrap();
        assert!((600_000..700_000).contains(&bytes), "{bytes}");
        assert_eq!(on(&world, host, "mlpkg run a; mlpkg verify >&2"), "a2");
    }
}

#[test]
fn a_host_that_never_answers_is_given_up() {
    let world = sender(&["h"]);
    world.write(home(&world, "h").join("rc"), "exec cat 3>&1 >/dev/null");
    copy(&world, "h").args(["--timeout=2"]).fails().says("silent for 2 seconds");
}

#[test]
fn hosts_that_share_a_home_are_sent_each_object_once() {
    let world = sender(&["h1"]);
    for host in ["h2", "h3"] {
        fs_err::os::unix::fs::symlink("h1", home(&world, host)).unwrap();
    }
    world.write("hosts", "h1 slots=4\nh2 # spare\nh3\nh1\n");
    let objects = column(&copy(&world, "hosts").succeeds().json(), "objects");
    let mut objects: Vec<u64> = serde_json::from_value(objects).unwrap();
    objects.sort();
    assert_eq!(objects, [0, 0, 1]);
    assert_eq!(on(&world, "h2", "mlpkg run a; ls -A .local/libexec/mlpkg | wc -l"), "a1\n1");
}

#[test]
fn a_host_s_own_mlpkg_of_another_version_stays() {
    let world = sender(&["h"]);
    world.write_script(home(&world, "h").join(".local/bin/mlpkg"), "echo old; exit 2");
    copy(&world, "h").succeeds().says("h: its own mlpkg is another version");
    assert_eq!(on(&world, "h", "mlpkg; .local/libexec/mlpkg/* run a"), "old\na1");
    assert_eq!(copy(&world, "h").succeeds().json()[0]["brought_mlpkg"], false);
}

#[test]
fn what_is_wrong_with_a_host_is_named() {
    let world = sender(&["riscv", "noexec", "closed"]);
    world.write_script(home(&world, "riscv").join("bin/uname"), "echo Linux riscv64");
    world.write_script(home(&world, "noexec").join("bin/chmod"), "");
    give_mlpkg(&world, "closed");
    world.write(home(&world, "closed").join("rc"), "export MLPKG_HOME=/proc/store");
    (copy(&world, "riscv,noexec,closed").fails())
        .says("it is Linux riscv64, and the profile is for")
        .says("this mlpkg does not run there")
        .says("cannot use /proc/store as the store");
    assert_eq!(on(&world, "noexec", "ls -A .local/libexec/mlpkg"), "");
    copy(&world, "a,-oProxyCommand=x").fails().says("is not a host");
    copy(&world, "a").args(["--ssh", "no-such-ssh"]).fails().says("cannot start no-such-ssh");
}

#[test]
fn a_project_is_one_profile_on_a_host_whichever_checkout_it_comes_from() {
    let world = sender(&["h"]);
    give_mlpkg(&world, "h");
    for version in ["1", "2"] {
        let file = format!("checkout{version}/mlpkg.toml");
        world.write(&file, format!("name = 'thesis'\n[packages]\na = '{version}'"));
        world.mlpkg(["install", "-f", &file]).succeeds();
        // The stand-in's hosts see the sender's files, and real ones do not.
        let hide = format!("rm -rf {}", world.project().join(&file).display());
        world.write(home(&world, "h").join("rc"), hide);
        world.mlpkg(["copy", "-f", &file, "--to", "h"]).succeeds();
    }
    assert_eq!(on(&world, "h", "mlpkg install -p thesis; mlpkg run -p thesis a"), "a2");
    assert_eq!(on(&world, "h", "mlpkg rollback -p thesis; mlpkg run -p thesis a"), "a1");
}

#[test]
fn a_damaged_host_is_mended_by_sending_the_object_again() {
    let world = sender(&["h"]);
    give_mlpkg(&world, "h");
    copy(&world, "h").args(["--home", "~"]).succeeds();
    on(&world, "h", "for a in store/*-a-1/bin/a; do chmod u+w $a; echo echo more >> $a; done");
    let mended = copy(&world, "h").args(["--home", "~", "--repair"]).succeeds();
    assert_eq!(mended.json()[0]["objects"], 1);
    assert_eq!(on(&world, "h", "export MLPKG_HOME=$HOME; mlpkg verify >&2 && mlpkg run a"), "a1");
}

#[test]
fn a_host_gets_a_snapshot_of_an_editable_project() {
    let world = crate::sdist::world();
    world.write_script(world.path("bin/ssh"), SSH);
    give_mlpkg(&world, "gpu1");
    crate::sdist::project(&world, "demo", "1", "[]", "[]");
    world.mlpkg(["install", "-p", "job", "-e", "demo @ ./demo"]).succeeds();
    world.write("demo/greeting", "shipped");
    copy(&world, "gpu1").succeeds();
    world.command("rm").args(["-r", "demo"]).succeeds();
    assert_eq!(on(&world, "gpu1", "mlpkg run -p job python -c 'import demo'"), "shipped plain");
}
