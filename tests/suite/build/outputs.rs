//! What is done to a build's output, and what is refused.

use mlpkg::formats::elf::Elf;

use super::builder;
use crate::support::World;

const INSTALL_PROGRAM: &str = "install -D $DEPS/share/program $PREFIX/bin/a";

/// Publishes `libb`, and `made` with a program that needs it, linked as a build would link it.
fn publish_program(world: &World) {
    world.script("echo $DEPS; touch $PREFIX/out");
    world.built();
    let log = world.mlpkg(["log"]).succeeds().stdout;
    let deps = log.trim_end();
    world.write("b.c", "int b(void) { return 7; }");
    world.write("a.c", "int b(void); int main(void) { return b() != 7; }");
    let search_path = format!("{deps}/lib/stubs:/usr/local/lib::{deps}/lib/b");
    let compile = format!(
        "cc -shared -fPIC b.c -o libb.so && cc a.c -L. -lb -Wl,-rpath,{search_path} -o program"
    );
    world.command("sh").args(["-c", &compile]).succeeds();
    let read = |name| fs_err::read(world.project().join(name)).unwrap();
    world.conda("libb", "1").file("lib/b/libb.so", read("libb.so")).publish();
    world.conda("made", "1").file("share/program", read("program")).publish();
}

#[test]
fn the_prefix_is_filled_in_wherever_the_output_goes() {
    let world = builder();
    world.script(
        r#"mkdir $PREFIX/share; cd $PREFIX/share
        echo $PREFIX/x $DEPS/y > text; printf '%s/z\0end' $DEPS > binary; ln -s $PREFIX/share/text link"#,
    );
    world.mlpkg(["install", "source:a"]).succeeds();
    let share = fs_err::canonicalize(world.profile().join("share")).unwrap();
    let prefix = share.parent().unwrap().display();
    assert_eq!(world.read(share.join("text")), format!("{prefix}/x {prefix}/y\n"));
    let binary = world.read(share.join("binary"));
    assert!(binary.starts_with(&format!("{prefix}/z\0")) && binary.ends_with("\0end"));
    assert_eq!(
        binary.len() as u64,
        fs_err::metadata(world.built().join("share/binary")).unwrap().len()
    );
    assert_eq!(fs_err::read_link(share.join("link")).unwrap().as_os_str(), "text");
}

#[test]
fn search_paths_become_relative_and_lose_stubs_and_the_hosts_folders() {
    let world = builder();
    publish_program(&world);
    let rest = "packages = ['made']\n[checks]\nruns = 'a'";
    world.recipe("a", "[packages]\nlibb = '*'", INSTALL_PROGRAM, rest);
    let elf = Elf::read(&world.built().join("bin/a")).unwrap().unwrap();
    assert_eq!(elf.rpath, ["$ORIGIN/../lib/b", "$ORIGIN/../lib"]);
    assert!(elf.runpath.is_empty());
    world.mlpkg(["install", "source:a"]).succeeds();
    world.sh("a");
}

#[test]
fn a_library_that_only_the_build_has_fails_by_name() {
    let world = builder();
    publish_program(&world);
    world.recipe("a", "", INSTALL_PROGRAM, "packages = ['made', 'libb']");
    world.build().fails().says("libb.so, needed by bin/a");
    world.recipe("a", "optional-libraries = ['libb.*']", INSTALL_PROGRAM, "packages = ['made']");
    world.built();
}

#[test]
fn an_output_may_name_only_commands_that_will_be_there() {
    let world = builder();
    world.conda("b", "1").script("bin/b", "echo b").publish();
    let script = r#"printf '#!/bin/sh\n%s\n' $(type -p b) > a; install -D a $PREFIX/bin/a"#;
    for only_at_build in ["tools = ['b']", "packages = ['b']"] {
        world.recipe("a", "", script, only_at_build);
        world.build().fails().says("bin/a names bin/b").says("ignore-references");
        world.recipe("a", "ignore-references = ['bin/*']", script, only_at_build);
        world.built();
        world.mlpkg(["log"]).succeeds().prints("bin/a names bin/b");
    }
    world.recipe("a", "", "ln -s $DEPS/bin/b $PREFIX/a", "packages = ['b']");
    world.build().fails().says("a names bin/b");

    world.recipe("a", "[packages]\nb = '*'", script, "");
    world.mlpkg(["install", "source:a"]).succeeds();
    world.mlpkg(["gc"]).succeeds();
    assert_eq!(world.sh("a"), "b");
}

#[test]
fn static_libraries_lose_their_time_stamps() {
    let world = builder();
    world.script(
        r"printf '!<arch>\n%-16s%-12s%-6s%-6s%-8s%-10s`\nx\n' a.o/ 1234567890 1 2 644 1 > $PREFIX/a.a",
    );
    let expected = "!<arch>\na.o/            0           0     0     644     1         `\nx\n";
    assert_eq!(world.read(world.built().join("a.a")), expected);
}

#[test]
fn an_empty_or_odd_output_is_refused() {
    let world = builder();
    world.script("true");
    world.build().fails().says("installed nothing into $PREFIX");
    world.script("mkfifo $PREFIX/pipe");
    world.build().fails().says("pipe is a device, a socket or a pipe");
}
