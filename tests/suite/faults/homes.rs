//! Homes as clusters have them. Each works, or is refused with its cause before anything changes.

use std::collections::HashSet;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::errno::Errno;
use walkdir::WalkDir;

use super::sweeps::takes_room;
use super::{scenario, state, stocked};
use crate::support::{Call, Output, Run, Step, Verdict, World};

impl Run {
    /// On a file system that answers some calls with `errno`. At least one must be made.
    #[track_caller]
    pub fn refusing(self, errno: Errno, is_refused: impl Fn(&Step) -> bool) -> Output {
        let mut refused = 0;
        let output = self.supervise(|step| {
            refused += usize::from(is_refused(step));
            if is_refused(step) { Verdict::Fail(errno) } else { Verdict::Proceed }
        });
        assert_ne!(refused, 0);
        output
    }
}

/// Installs, runs, exports, rolls back and collects, with `run` starting each command.
fn whole_life(world: &World, run: impl Fn(&str) -> Output) {
    for line in [
        "install a pypi:w",
        "install b",
        "export --zip out.zip",
        "rollback",
        "gc --older-than 0s",
        "verify",
    ] {
        run(line).succeeded();
    }
    assert_eq!(run("run w").succeeded().stdout, "w\n");
    assert!(Path::new(&world.read(world.profile().join("etc/conf"))).starts_with(world.store()));
}

#[test]
fn without_locks_a_store_can_be_used_but_not_changed() {
    let world = stocked();
    world.does(&["install a", "install b"]);
    let before = (state::visible(&world), world.objects());
    for errno in [Errno::ENOLCK, Errno::ENOSYS] {
        let run = |line| world.line(line).refusing(errno, |step| step.call == Call::Lock);
        for line in ["install python", "remove a", "rollback", "gc", "gc --older-than 0s"] {
            run(line)
                .failed()
                .says(&format!("os error {}", errno as i32))
                .says("a file system with locks");
        }
        run("run a").succeeded().prints("a");
        run("generations").succeeded();
        assert_eq!((state::visible(&world), world.objects()), before);
    }
}

#[test]
fn where_hard_links_are_refused_files_are_copied() {
    for errno in [Errno::EXDEV, Errno::EMLINK, Errno::EPERM] {
        let world = stocked();
        world.line("install a pypi:w").refusing(errno, |step| step.call == Call::Link).succeeded();
        assert_eq!(fs_err::metadata(world.profile().join("bin/a")).unwrap().nlink(), 1);
        assert_eq!(world.sh("also; w"), "a\nw");
        world.does(&["verify"]);
    }
}

#[test]
fn a_repair_works_where_two_folders_cannot_be_swapped() {
    let scenario = scenario::repair();
    scenario.command().refusing(Errno::EINVAL, |step| step.is_exchange).succeeded();
    assert_eq!(scenario.world.sh("a"), "a");
    assert!(!scenario.world.objects().iter().any(|name| name.starts_with('.')));
}

#[test]
fn a_full_disk_still_lets_programs_run_and_gc_make_room() {
    for errno in [Errno::ENOSPC, Errno::EDQUOT] {
        let world = scenario::gc().world;
        let is_refused = |step: &Step| step.path.starts_with(world.store()) && takes_room(step);
        let run = |line| world.line(line).refusing(errno, is_refused);
        run("install python").failed().says("hint: make room");
        run("run b").succeeded().prints("b");
        let gc = world.line("gc --older-than 0s").supervise(|step| {
            if is_refused(step) { Verdict::Fail(errno) } else { Verdict::Proceed }
        });
        gc.succeeded().says("Removed 1 generation and 3 objects");
        assert_eq!(world.objects().len(), 3);
    }
}

#[test]
fn nothing_depends_on_tmpdir_or_moves_between_file_systems() {
    let world = stocked();
    let top = |path: &Path| {
        path.strip_prefix(world.path("")).ok()?.iter().next().map(|top| top.to_owned())
    };
    whole_life(&world, |line| {
        world.line(line).supervise(|step| match &step.from {
            Some(from) if top(from) != top(&step.path) => Verdict::Fail(Errno::EXDEV),
            _ if step.path.starts_with(world.path("tmp")) => Verdict::Fail(Errno::ENOSPC),
            _ => Verdict::Proceed,
        })
    });
}

#[test]
fn a_store_that_is_read_only_can_be_used_but_not_changed() {
    let world = stocked();
    world.does(&["install a", "install pypi:w"]);
    world.command("chmod").args(["-R", "a-w"]).args([world.store()]).succeeds();
    let before = state::everything(&world);
    assert_eq!(world.sh("a; w"), "a\nw");
    world.does(&["list", "generations", "verify", "diff", "gc --dry-run", "check"]);
    for line in ["install b", "rollback", "gc", "export --zip out.zip"] {
        world.line(line).fails().says("Permission denied").says("one that you can write to");
    }
    assert_eq!(state::everything(&world), before);
}

#[test]
fn another_users_store_can_be_used_but_not_changed_whatever_its_modes() {
    let world = stocked();
    world.does(&["install a", "install b"]);
    let lines = ["run a", "install pypi:w", "rollback", "gc"];
    let [run, changes @ ..] = lines.map(|line| world.line(line));
    if !nix::unistd::geteuid().is_root() {
        // The test harness would swallow `eprintln!`.
        return writeln!(std::io::stderr(), "note: only root can try another user's store")
            .unwrap();
    }
    let give_away = ["-c", r#"chown -hR 1 "$0" && chmod g+w "$0" "$0"/*/ "$0"/locks/*"#];
    assert!(
        std::process::Command::new("sh")
            .args(give_away)
            .arg(world.store())
            .status()
            .unwrap()
            .success()
    );
    run.succeeds().prints("a");
    for change in changes {
        change.fails().says("is another user's");
    }
}

#[test]
fn any_umask_works_and_reaches_the_program() {
    for umask in ["0000", "0027", "0177", "0777"] {
        let world = stocked();
        let masked =
            || world.command("sh").args(["-c", &format!("umask {umask}; exec mlpkg \"$@\""), "sh"]);
        whole_life(&world, |line| masked().args(line.split(' ')).unsynced());
        masked().args(["run", "sh", "-c", "umask"]).succeeds().prints(umask);
    }
}

#[test]
fn spaces_chinese_and_length_are_fine_in_the_stores_path() {
    let long = vec!["long".repeat(50); 4].join("/");
    for home in ["my  store ", "用户/软件 仓库", "a*b?[c]{d}#~%=,!@", &long] {
        let world = stocked();
        world.set_env("MLPKG_HOME", world.path(home));
        whole_life(&world, |line| world.line(line).unsynced());
    }
}

#[test]
fn a_path_that_scripts_cannot_hold_is_refused_before_it_is_made() {
    let world = stocked();
    fs_err::create_dir(world.path("it's")).unwrap();
    fs_err::os::unix::fs::symlink(world.path("it's"), world.path("plain")).unwrap();
    for (home, cause) in
        [("a\"b", "'\"'"), ("a\nb", "'\\n'"), ("a:b", "':'"), ("plain/store", "'\\''")]
    {
        world
            .line("install a")
            .env("MLPKG_HOME", world.path(home))
            .fails()
            .says(cause)
            .says("MLPKG_HOME");
        assert!(!world.path(home).exists());
    }
}

#[test]
fn one_repair_mends_a_moved_store_without_the_network() {
    let world = stocked();
    world.does(&["install a", "install pypi:w", "install -p other b"]);
    let (old, new) = (world.store(), world.path("new place"));
    fs_err::rename(&old, &new).unwrap();
    world.set_env("MLPKG_HOME", &new);
    mlpkg::disk::remove_tree(&world.mirror()).unwrap();
    for line in ["run a", "export --zip out.zip", "check"] {
        world.line(line).fails().says(old.to_str().unwrap()).says("run `mlpkg verify --repair`");
    }
    world.line("verify").fails().prints("at another path");
    world.does(&["gc", "verify --repair", "gc", "verify", "run -p other b"]);
    assert_eq!(world.sh("w"), "w");
    world.line("install").succeeds().says("up to date");
    world.does(&["rollback", "run a"]);
    assert!(Path::new(&world.read(world.profile().join("etc/conf"))).starts_with(new));
}

#[test]
fn a_generation_costs_inodes_for_its_folders_and_not_for_its_files() {
    let world = stocked();
    let many = (0..200).fold(world.conda("many", "1"), |package, n| {
        package.file(&format!("lib/{n}"), n.to_string())
    });
    many.publish();
    let inodes = || {
        let found = WalkDir::new(world.store()).into_iter();
        found.map(|entry| entry.unwrap().metadata().unwrap().ino()).collect::<HashSet<_>>().len()
    };
    world.does(&["install many"]);
    let first = inodes();
    world.does(&["install b"]);
    assert!(inodes() - first < 30, "{first}, then {}", inodes());
}
