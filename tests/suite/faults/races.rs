//! Two commands at once, with one of them paused at each of its steps while the other runs.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Child;

use super::scenario::{self, Scenario};
use super::sweeps::Counter;
use super::{state, stocked};
use crate::support::{Call, Output, Run, Step, Verdict, World};

/// A command that has ended, or waits for a lock.
struct Rival {
    child: Child,
    said: String,
}

impl Rival {
    fn start(command: Run) -> Self {
        let mut child = command.spawn();
        let mut said = Vec::new();
        let stderr = child.stderr.as_mut().unwrap();
        let mut buffer = [0; 4096];
        while let count @ 1.. = stderr.read(&mut buffer).unwrap() {
            said.extend(&buffer[..count]);
            if String::from_utf8_lossy(&said).contains("Waiting for another mlpkg") {
                break;
            }
        }
        Self { child, said: String::from_utf8(said).unwrap() }
    }

    fn finish(self) -> Output {
        let output = Output::from(self.child.wait_with_output().unwrap());
        Output { stderr: self.said + &output.stderr, ..output }
    }
}

/// Whether it leases, publishes, or looks at an object, a root or a lease. Between two such steps
/// the order makes no difference.
fn is_shared(step: &Step, world: &World) -> bool {
    let Some(folder) =
        step.path.parent().and_then(|parent| parent.strip_prefix(world.store()).ok())
    else {
        return false;
    };
    let is_top =
        ["store", "leases", "roots", "profiles", "derivations"].map(Path::new).contains(&folder);
    let calls = [Call::Stat, Call::Read, Call::Write, Call::Rename, Call::Remove];
    (is_top || folder.starts_with("generations")) && calls.contains(&step.call)
        || step.call == Call::Lock && step.path.ends_with("locks/gc")
        || step.call == Call::Open && step.path.ends_with(".mlpkg-listing")
}

/// For each such step of `scenario`, runs it with `rival` let loose just before that step.
fn race(scenario: &Scenario, rival: &str, judge: impl Fn(Output, Output)) {
    let (world, top) = (&scenario.world, scenario.world.path(""));
    scenario.reset();
    let mut counter = Counter::new(&top);
    let trace = scenario.command().trace();
    let shared = trace.iter().filter(|step| is_shared(step, world));
    let mut orders = 0;
    for (call, at) in shared.filter_map(|step| Some((step.call, counter.name(step)?))) {
        scenario.reset();
        let (mut counter, mut started) = (Counter::new(&top), None);
        let output = scenario.command().watch(&[call], |step| {
            if counter.name(step).as_ref() == Some(&at) {
                started = Some(Rival::start(world.line(rival)));
            }
            Verdict::Proceed
        });
        let Some(started) = started else { continue };
        orders += 1;
        // Shown if the test fails.
        eprintln!("before {at:?}");
        judge(output, started.finish());
        assert_eq!(Vec::from_iter(state::damage(world)), [""; 0]);
    }
    println!("mlpkg {} beside {rival}: {orders} orders", scenario.line);
    assert!(orders >= 5);
}

/// All that `install -p p a` needs is in the store, as garbage.
fn with_garbage() -> World {
    let world = stocked();
    world.does(&["install -p p a", "remove profile:p"]);
    world
}

fn both_succeed_and_a_runs(world: &World) -> impl Fn(Output, Output) {
    |one, other| {
        one.succeeded();
        other.succeeded();
        assert_eq!(world.line("run -p p also").succeeds().stdout, "a\n");
    }
}

#[test]
fn gc_at_any_step_of_an_install_that_reuses_garbage() {
    let scenario = Scenario::new(with_garbage(), "install -p p a");
    race(&scenario, "gc", both_succeed_and_a_runs(&scenario.world));
}

#[test]
fn an_install_that_reuses_garbage_at_any_step_of_gc() {
    let scenario = Scenario::new(with_garbage(), "gc");
    race(&scenario, "install -p p a", both_succeed_and_a_runs(&scenario.world));
}

#[test]
fn gc_at_every_lock_and_rename_of_an_install_a_build_a_repair_and_an_export() {
    for scenario in [scenario::install(), scenario::build(), scenario::repair(), scenario::export()]
    {
        let world = &scenario.world;
        scenario.command().unsynced().succeeded();
        let expected = state::visible(world);
        scenario.reset();
        let mut rivals = Vec::new();
        let output =
            scenario.command().watch(&[Call::Lock, Call::Rename, Call::MakeFolder], |step| {
                // Not before other locks: `gc` would clear each new file away, and they would start over.
                if step.call == Call::Rename
                    || step.path.ends_with("locks/gc")
                    || step.path.parent() == Some(&world.store().join("store"))
                {
                    rivals.push(Rival::start(world.line("gc")));
                }
                Verdict::Proceed
            });
        output.succeeded();
        println!("mlpkg {} beside gc: {} times", scenario.line, rivals.len());
        rivals.into_iter().for_each(|rival| drop(rival.finish().succeeded()));
        assert_eq!(state::visible(world), expected);
        assert_eq!(Vec::from_iter(state::damage(world)), [""; 0]);
    }
}

/// Removes the profile `p`, and collects its objects.
const SWEEP_AWAY: &str = "run -p other sh away";

fn with_a_doomed_profile() -> World {
    let world = stocked();
    world.write("away", "mlpkg remove profile:p && mlpkg gc");
    world.does(&["install -p other b", "install -p p a"]);
    world
}

#[test]
fn a_profile_that_goes_as_a_command_starts_is_used_whole_or_not_at_all() {
    // Were the profile's `a` missed, this one would run in its place.
    let world = with_a_doomed_profile();
    world.write_script(world.path("bin/a"), "echo the host");
    race(&Scenario::new(world, "run -p p a"), SWEEP_AWAY, |run, rival| {
        rival.succeeded();
        assert!(matches!((run.status, &*run.stdout), (Some(0), "a\n") | (Some(1), "")), "{run:?}");
    });

    let scenario = Scenario::new(with_a_doomed_profile(), "export -p p --zip out.zip");
    scenario.command().succeeds();
    let archive = || fs_err::read(scenario.world.project().join("out.zip")).ok();
    let whole = archive();
    race(&scenario, SWEEP_AWAY, |export, rival| {
        rival.succeeded();
        assert!(
            [(Some(0), &whole), (Some(1), &None)].contains(&(export.status, &archive())),
            "{export:?}"
        );
    });
}

#[test]
fn verify_does_not_take_a_collection_for_damage() {
    race(&Scenario::new(with_a_doomed_profile(), "verify"), SWEEP_AWAY, |verify, rival| {
        verify.succeeded();
        rival.succeeded();
    });
}

#[test]
fn eight_installs_into_an_empty_store_download_each_file_once() {
    let world = stocked();
    world.manifest("packages = { a = '*', b = '*' }\npypi.w = '*'");
    world.mlpkg(["lock"]).env("MLPKG_HOME", world.path("elsewhere")).succeeds();
    let server = world.serve();
    let installs = ["p", "q", "r", "s", "t", "u", "v", "v"]
        .map(|name| world.line(&format!("install -f . -p {name}")));
    for child in installs.map(Run::spawn) {
        Output::from(child.wait_with_output().unwrap()).succeeded();
    }
    let mut files = server.requests();
    files.retain(|path| [".conda", ".tar.bz2", ".whl"].iter().any(|ending| path.ends_with(ending)));
    assert_eq!(files.len(), 4, "{files:#?}");
    assert_eq!(
        world.line("generations -p v --json").succeeds().json().as_array().unwrap().len(),
        1
    );
    assert_eq!(world.line("run -p u w").succeeds().stdout, "w\n");
    world.does(&["verify"]);
}

#[test]
fn a_job_whose_generation_is_deleted_can_still_import() {
    let world = stocked();
    world.does(&["install b", "remove b", "install pypi:w"]);
    world.write("job.py", "print(flush=True); input(); import w; w.main()");
    let mut job = world.line("run python job.py").spawn();
    let mut printed = BufReader::new(job.stdout.take().unwrap()).lines();
    printed.next().unwrap().unwrap();
    world.does(&["remove pypi:w", "gc --older-than 0s"]);
    let has = |label| world.objects().iter().any(|name| name.ends_with(label));
    assert!(!has("-b-1"));
    job.stdin.take().unwrap().write_all(b"\n").unwrap();
    assert_eq!(printed.next().unwrap().unwrap(), "w");
    assert!(job.wait().unwrap().success());
    world.does(&["gc"]);
    assert!(!has("-w-1"));
}

#[test]
fn another_hosts_lease_holds_for_thirty_days_even_if_it_cannot_be_read() {
    let world = with_garbage();
    let object = world.object("a-1");
    let lease = world.store().join("leases/elsewhere.1.1");
    world.write(&lease, format!("{}\n", object.file_name().unwrap().display()));
    let age = |days: u32| {
        world.command("touch").args(["-d", &format!("{days} days ago")]).args([&lease]).succeeds()
    };
    age(29);
    for call in [Call::Stat, Call::Open, Call::Read] {
        world
            .line("gc")
            .refusing(nix::errno::Errno::ESTALE, |step| (step.call, &step.path) == (call, &lease));
        assert!(object.exists() && lease.exists(), "{call:?}");
    }
    age(31);
    world.does(&["gc"]);
    assert!(!object.exists() && !lease.exists());
}
