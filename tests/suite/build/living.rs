//! Failures, logs, repeated builds and interruptions.

use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::builder;
use crate::support::World;

#[track_caller]
fn eventually(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A name for processes that no other test's have.
fn mark(world: &World) -> String {
    world.path("sleeper").display().to_string()
}

fn sleepers(world: &World) -> usize {
    let processes = fs_err::read_dir("/proc").unwrap().flatten();
    let commands =
        processes.filter_map(|process| fs_err::read(process.path().join("cmdline")).ok());
    commands.filter(|command| command.starts_with(mark(world).as_bytes())).count()
}

/// Starts a build of two processes that outlast the test, one of them in a process group of its own.
fn endless_build(world: &World, flags: &[&str]) -> Child {
    let sleeper = format!("(exec -a {} bash -c 'sleep 600; true')", mark(world));
    world.script(&format!("touch $PREFIX/out; set -m; {sleeper} & set +m; {sleeper}"));
    // The tests themselves may have been started with SIGINT ignored.
    let build = world.command("env").args(["--default-signal=INT", "mlpkg", "build", "source:a"]);
    let child = build.args(flags).spawn();
    eventually(|| sleepers(world) >= 2);
    child
}

#[test]
fn a_failure_shows_the_first_real_error_and_where_the_log_is() {
    let world = builder();
    world.script(
        r#"echo start > /dev/stderr; echo 'checking for error: no'
        for n in {1..50}; do echo noise $n; done; echo "$DEPS/a.h:3: error: the cause" > /dev/stderr
        for n in {1..50}; do echo "b.c:$n: error: a result"; done; test 1 = 2"#,
    );
    let log = world.store().join("logs/a-1.log");
    let failed = world.build().fails().says("$DEPS/a.h:3: error: the cause").says("test 1 = 2");
    failed.says(log.to_str().unwrap()).never_says("noise").never_says("b.c:20");
    assert!(world.read(log).starts_with("start\n"));
    assert_eq!(world.debris(), [""; 0]);
}

#[test]
fn log_prints_the_last_build_or_the_one_named() {
    let world = builder();
    world.mlpkg(["log"]).fails().says("nothing has been built");
    for name in ["a", "a-b"] {
        world.recipe(name, "", &format!("echo of {name}; touch $PREFIX/out"), "");
        world.mlpkg(["build", name]).succeeds();
    }
    assert_eq!(world.mlpkg(["log"]).succeeds().stdout, "of a-b\n");
    for name in ["a", "source:a@1"] {
        assert_eq!(world.mlpkg(["log", name]).succeeds().stdout, "of a\n");
    }
    world.mlpkg(["log", "c"]).fails().says("no log of `c`");
}

#[test]
fn a_failed_build_is_kept_on_request_until_gc() {
    let world = builder();
    world.script("echo clue > config.log; chmod a-w .; false");
    let kept = world.store().join("logs/a-1.failed");
    world.build().fails();
    assert!(!kept.exists());
    for _ in 0..2 {
        world.build().args(["--keep-failed"]).fails().says(kept.to_str().unwrap());
    }
    world.mlpkg(["gc", "--dry-run"]).succeeds().prints("a-1.failed");
    assert_eq!(world.read(kept.join("work/source/config.log")), "clue\n");
    world.mlpkg(["gc"]).succeeds().says("1 failed build");
    assert!(!kept.exists());
}

#[test]
fn check_names_the_files_that_differ() {
    let world = builder();
    world.script("echo same > $PREFIX/steady");
    world.build().args(["--check"]).succeeds().says("the same files");
    world.script("echo same > $PREFIX/steady; date +%s%N > $PREFIX/stamped");
    let first = world.built();
    world.build().args(["--check"]).fails().says("1 file").says("stamped").never_says("steady");
    world.mlpkg(["gc"]).succeeds();
    assert_eq!(world.built(), first);
}

#[test]
fn jobs_follow_memory_unless_they_are_given() {
    let world = builder();
    let script = "echo $JOBS $MAKEFLAGS > $PREFIX/out";
    world.recipe("a", "", script, "gigabytes-per-job = 1000000");
    assert_eq!(world.out(), "1 -j1\n");
    world.script(&format!("true; {script}"));
    world.set_env("MLPKG_JOBS", "5");
    assert_eq!(world.out(), "5 -j5\n");
}

#[test]
fn running_out_of_memory_is_reported_as_that() {
    let world = builder();
    world.script("echo 'g++: fatal error: Killed signal terminated program cc1plus'; false");
    let failed = world.build().args(["--jobs", "8"]).fails();
    failed.says("ran out of memory with 8 jobs").says("--jobs 4");
    world.script("kill -9 $$");
    world.build().fails().says("status 137").never_says("ran out of memory");
}

#[test]
fn ctrl_c_leaves_no_process_and_no_debris() {
    for flags in [&[][..], &["--no-sandbox"]] {
        let world = builder();
        let mut child = endless_build(&world, flags);
        kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGINT as i32));
        eventually(|| sleepers(&world) == 0 && world.debris().is_empty());
    }
}

#[test]
fn kill_9_leaves_no_process_and_the_next_build_tidies_up() {
    for flags in [&[][..], &["--no-sandbox"]] {
        let world = builder();
        let mut child = endless_build(&world, flags);
        child.kill().unwrap();
        child.wait().unwrap();
        eventually(|| sleepers(&world) == 0);
        world.script("touch $PREFIX/out");
        world.build().args(flags).succeeds();
        assert_eq!(world.debris(), [""; 0]);
    }
}
