//! What a build can see and touch.

use std::net::TcpListener;

use super::builder;
use crate::support::{Run, World};

/// Runs mlpkg where no further user namespace can be made.
fn without_namespaces(world: &World, args: &[&str]) -> Run {
    let script = r#"echo 0 > /proc/sys/user/max_user_namespaces && exec mlpkg "$@""#;
    world
        .command("unshare")
        .args(["--user", "--map-root-user", "sh", "-c", script, "sh"])
        .args(args)
}

#[test]
fn it_finds_no_file_variable_descriptor_or_server_of_the_host() {
    let world = builder();
    let file = world.write("secret", "x");
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let (file, port) = (file.display(), server.local_addr().unwrap().port());
    let script = format!(
        "{{ test -e {file} && echo file; test -n \"$SECRET\" && echo variable
           test -e /proc/self/fd/7 && echo descriptor; test -e /usr/lib && echo usr
           (: <> /dev/tcp/127.0.0.1/{port}) && echo server; true; }} > $PREFIX/out"
    );
    let found = |flag: &str| {
        let command = format!("SECRET=x mlpkg build source:a {flag} 7< secret");
        let object = world.command("sh").args(["-c", &command]).succeeds().stdout;
        world.read(format!("{}/out", object.trim_end()))
    };
    world.script(&script);
    // The same probes do find the host when they can.
    assert_eq!(found("--no-sandbox"), "file\nusr\nserver\n");
    assert_eq!(found(""), "");
}

#[test]
fn it_has_its_own_namespaces_name_and_user() {
    let world = builder();
    let kinds = ["user", "mnt", "pid", "net", "ipc", "uts"];
    world.script(&format!(
        "{{ uname -n; id -un; echo /* /etc/*; readlink /proc/self/ns/{{{}}}; }} > $PREFIX/out",
        kinds.join(",")
    ));
    let out = world.out();
    let lines: Vec<_> = out.lines().collect();
    let files =
        "/bin /dev /etc /lib /lib64 /mlpkg /proc /tmp /usr /etc/group /etc/hosts /etc/passwd";
    assert_eq!(lines[..3], ["localhost", "builder", files]);
    assert_eq!(lines.len(), 3 + kinds.len());
    for (kind, inside) in kinds.iter().zip(&lines[3..]) {
        assert_ne!(
            fs_err::read_link(format!("/proc/self/ns/{kind}")).unwrap().as_os_str(),
            *inside
        );
    }
}

#[test]
fn inputs_are_read_only_and_the_rest_of_the_store_is_absent() {
    let world = builder();
    world.conda("b", "1").file("share/b", "b").publish();
    world.conda("other", "1").file("share/other", "").publish();
    world.install("[packages]\nother = '*'").succeeds();
    let script = r#"for path in $DEPS/share/b $DEPS /lib64 /bin / /mlpkg/store/*; do
        chmod u+w $path 2>&1 | grep -c 'Read-only file system'
    done | sort -u > $PREFIX/out
    ls /mlpkg/store > $PREFIX/store"#;
    world.recipe("a", "[packages]\nb = '*'", &format!("set +o pipefail\n{script}"), "");
    assert_eq!(world.out(), "1\n");
    assert!(!world.read(world.built().join("store")).contains("other"));
}

#[test]
fn nothing_that_it_sees_depends_on_where_the_store_is() {
    let world = builder();
    world.conda("t", "1").script("bin/t", "echo $0").publish();
    world.recipe("a", "", "{ env; pwd; t; ls -R /mlpkg; } > $PREFIX/out", "tools = ['t']");
    let first = world.built();
    world.set_env("MLPKG_HOME", world.path("a/much/longer/path/to/another/store"));
    let second = world.built();
    assert_ne!(first, second);
    assert_eq!(first.file_name(), second.file_name());
}

#[test]
fn without_user_namespaces_binaries_install_and_a_build_says_how_to_proceed() {
    let world = builder();
    world.conda("b", "1").script("bin/b", "echo b").publish();
    without_namespaces(&world, &["install", "b"]).succeeds();
    assert_eq!(world.sh("b"), "b");

    world.script("echo a > $PREFIX/out");
    let refused = without_namespaces(&world, &["build", "source:a"]).fails();
    refused.says("unprivileged user namespaces").says("--no-sandbox");
    without_namespaces(&world, &["build", "source:a", "--no-sandbox"]).succeeds();
}

#[test]
fn doctor_tries_the_whole_sandbox() {
    let world = builder();
    world.mlpkg(["doctor"]).succeeds().prints("builds can have their sandbox");
    without_namespaces(&world, &["doctor"]).succeeds().prints("refused new namespaces");
    // As in a container: namespaces are allowed, but a new /proc would show what is masked.
    let masked = "mount --bind /dev/null /proc/uptime && exec mlpkg doctor";
    let flags = ["--user", "--map-root-user", "--mount", "sh", "-c", masked];
    world.command("unshare").args(flags).succeeds().prints("cannot mount a new proc");
}

#[test]
fn an_impure_result_is_marked_and_never_stands_for_a_pure_one() {
    let world = builder();
    world.script("echo a > $PREFIX/out");
    let is_impure = |run: Run| {
        let path = run.succeeds().says("Building a-1").stdout;
        let object = path.trim_end().rsplit('/').next().unwrap().parse().unwrap();
        mlpkg::store::Store::open(&world.store()).unwrap().header(&object).unwrap().impure
    };
    assert!(is_impure(world.build().args(["--no-sandbox"])));
    assert!(!is_impure(world.build()));
    world.build().args(["--no-sandbox"]).succeeds().never_says("Building");
}

#[test]
fn a_script_built_without_the_sandbox_still_moves() {
    let world = builder();
    let script = r#"mkdir $PREFIX/bin; echo $PREFIX > $PREFIX/where
        printf '#!%s\n%s %s/where\n' $(type -p sh cat) $PREFIX > $PREFIX/bin/a; chmod +x $PREFIX/bin/a"#;
    world.recipe("a", "", script, "[checks]\nruns = 'test $(a) = $DEPS'");
    world.mlpkg(["install", "source:a", "--no-sandbox"]).succeeds();
    assert_eq!(world.sh("cat $(a)/where"), world.sh("a"));
    assert!(world.sh("cat $(a)/bin/a").starts_with("#!/bin/sh\n/bin/cat "));
}

#[test]
fn an_install_without_the_flag_replaces_an_impure_build() {
    let world = builder();
    world.script("echo a > $PREFIX/out");
    world.mlpkg(["install", "source:a", "--no-sandbox"]).succeeds();
    world.mlpkg(["list"]).succeeds().says("a-1 is impure");
    world.mlpkg(["install"]).succeeds().says("Building a-1");
    world.mlpkg(["list"]).succeeds().never_says("impure");
}

#[test]
fn a_symlink_into_the_builds_folder_is_refused() {
    let world = builder();
    world.script("touch x; ln -s $PWD/x $PREFIX/x");
    world.build().fails().says("x is a symlink into the build's folder");
}
