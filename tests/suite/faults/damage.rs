//! Damage to objects and to the index, and stores of other formats.

use std::io::Read;
use std::path::Path;

use super::{scenario, state, stocked};
use crate::support::{Call, Verdict, World};

/// Runs `script` in an object, as a careless owner might.
fn meddle(world: &World, object: &Path, script: &str) {
    let script = format!("chmod u+w . bin; {script}; chmod u-w . bin");
    world.command("sh").args(["-ec", &script]).current_dir(object).succeeds();
}

#[test]
fn each_kind_of_damage_to_each_kind_of_object_is_named_and_mended() {
    let world = stocked();
    world.does(&["install a pypi:w"]);
    let sound = state::everything(&world);
    let compiled = format!(
        "site-packages/__pycache__/w.cpython-{}.pyc",
        &crate::support::host_python().tag[2..]
    );
    for (label, file) in
        [("a-1", "bin/a"), ("env", "bin/a"), ("env", "etc/conf"), ("w-1-bytecode", &compiled)]
    {
        for (change, complaint) in [
            ("chmod u+w $f; printf X 1<> $f; chmod u-w $f", " has changed"),
            ("rm -f $f", " is missing"),
            ("touch $f.new", ".new does not belong there"),
            ("chmod o+w $f", " has the wrong mode"),
        ] {
            let script = format!("f={file}; chmod u+w ${{f%/*}}; {change}; chmod u-w ${{f%/*}}");
            world.command("sh").args(["-ec", &script]).current_dir(world.object(label)).succeeds();
            world.line("verify").fails().prints(&format!("-{label}/{file}{complaint}"));
            world.does(&["verify --repair"]);
            assert_eq!(state::everything(&world), sound, "{label}: {change}");
        }
    }
}

#[test]
fn a_repair_also_removes_the_garbage_that_leads_to_damage() {
    let world = stocked();
    world.does(&["install -p p a", "remove profile:p", "install b"]);
    meddle(&world, &world.object("a-1"), "rm bin/a");
    world.does(&["verify --repair", "verify", "run b"]);
}

#[test]
fn a_build_that_comes_out_differently_is_still_a_repair() {
    let world = stocked();
    world.seed();
    let script = "mkdir $PREFIX/bin $PREFIX/etc; date +%s%N > $PREFIX/etc/stamp";
    world.write("pkgs/c.toml", format!("name = 'c'\nversion = '1'\n[build]\nscript = '{script}'"));
    world.does(&["install source:c"]);
    let stamp = || world.read(world.profile().join("etc/stamp"));
    let first = stamp();
    meddle(&world, &world.object("c-1"), "chmod u+w etc/stamp; echo >> etc/stamp");
    world.does(&["verify --repair", "verify"]);
    assert_ne!(stamp(), first);
}

#[test]
fn an_install_replaces_a_generation_whose_record_is_damaged() {
    let world = stocked();
    world.does(&["install a"]);
    meddle(
        &world,
        &world.object("profile"),
        "chmod u+w .mlpkg/profile.json; : > .mlpkg/profile.json",
    );
    world.line("run a").fails().says("is damaged");
    world.does(&["install", "run a", "verify"]);
}

#[test]
fn gc_believes_no_index() {
    let world = stocked();
    world.does(&["install a", "generations"]);
    let (index, objects) = (world.store().join("index.sqlite"), world.objects());
    for change in [
        "DELETE FROM refs",
        "UPDATE objects SET name = 'x' || name",
        "DROP TABLE refs",
        "PRAGMA user_version = 99; DROP TABLE objects",
    ] {
        let change = format!("PRAGMA foreign_keys = OFF; {change}");
        rusqlite::Connection::open(&index).unwrap().execute_batch(&change).unwrap();
        world.does(&["gc", "generations", "run a"]);
        assert_eq!(world.objects(), objects, "{change}");
    }
}

#[test]
fn gc_removes_nothing_in_use_whichever_read_fails() {
    let scenario = scenario::rollback();
    let (world, objects) = (&scenario.world, scenario.world.objects());
    let is_read = |step: &crate::support::Step| {
        [Call::Open, Call::Read, Call::Stat].contains(&step.call)
            && ["store", "generations", "profiles"]
                .iter()
                .any(|top| step.path.starts_with(world.store().join(top)))
    };
    let reads = world.line("gc").trace().iter().filter(|step| is_read(step)).count();
    for failing in 1..=reads {
        let mut seen = 0;
        world.line("gc").supervise(|step| {
            seen += usize::from(is_read(step));
            if is_read(step) && seen == failing {
                Verdict::Fail(nix::errno::Errno::EIO)
            } else {
                Verdict::Proceed
            }
        });
        assert_eq!(world.objects(), objects, "read {failing}");
    }
}

#[test]
fn a_newer_store_or_lock_is_refused_and_left_alone() {
    let world = stocked();
    world.does(&["install a", "install b"]);
    let lock = world.read("mlpkg.lock");
    for (file, newer, format, lines) in [
        (
            world.project().join("mlpkg.lock"),
            lock.replace("format = 2", "format = 3"),
            3,
            &["install", "lock", "update"][..],
        ),
        (
            world.store().join("format"),
            "2\n".into(),
            2,
            &["install", "run a", "rollback", "gc", "verify --repair"],
        ),
    ] {
        world.write(file, newer);
        let before = state::everything(&world);
        for line in lines {
            world
                .line(line)
                .fails()
                .says(&format!("it has format {format}"))
                .says("use a newer mlpkg");
        }
        assert_eq!(state::everything(&world), before);
    }
}

#[test]
fn nothing_is_made_from_a_damaged_file() {
    let world = stocked();
    world.does(&["install -p p a pypi:w", "remove profile:p"]);
    for label in ["env", "profile", "w-1-bytecode"] {
        mlpkg::disk::remove_tree(&world.object(label)).unwrap();
    }
    for (label, file) in [("w-1", "site-packages/w.py"), ("a-1", "etc/conf")] {
        meddle(&world, &world.object(label), &format!("chmod u+w {file}; echo '#' >> {file}"));
        world.line("install a pypi:w").fails().says(&format!("{file} is damaged"));
    }
    world.does(&["verify --repair", "install a pypi:w", "verify"]);
}

#[test]
fn a_repair_leaves_a_running_job_its_objects() {
    let world = stocked();
    world.does(&["install -p p a"]);
    let mut job = world.mlpkg(["run", "-p", "p", "sh", "-c", "echo; read go; a"]).spawn();
    job.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    world.does(&["remove profile:p"]);
    meddle(&world, &world.object("a-1"), "touch extra");
    world.line("verify --repair").fails().says("a running job");
    assert_eq!(job.wait_with_output().unwrap().stdout, b"a\n");
    world.does(&["verify --repair", "verify"]);
}

#[test]
fn a_generation_that_lost_its_record_costs_no_other() {
    let world = stocked();
    world.does(&["install a", "install b"]);
    let second = fs_err::canonicalize(world.profile()).unwrap();
    let damage = "chmod u+w .mlpkg/mlpkg.toml; echo >> .mlpkg/mlpkg.toml";
    meddle(&world, &second, damage);
    world.does(&["verify --repair", "verify", "run b"]);

    // Without its backup and its project, nothing says what it was.
    meddle(&world, &second, damage);
    let generations = "\"$MLPKG_HOME\"/generations/*";
    let backup = format!(".backup-{}.json", &second.file_name().unwrap().to_str().unwrap()[..32]);
    world.shell(&format!("rm {generations}/{backup} {generations}/.project"));
    world.line("verify --repair").fails().says("mlpkg rollback").never_says("mlpkg remove");
    world.does(&["rollback"]);
    world.line("verify --repair").succeeds().says("deleting generation 2");
    world.does(&["verify", "run a"]);
}

#[test]
fn a_read_that_fails_is_not_taken_for_an_absent_file() {
    let world = stocked();
    let eio = nix::errno::Errno::EIO;
    world
        .line("install a")
        .refusing(eio, |step| step.call == Call::Stat && step.path.ends_with("mlpkg.toml"));
    assert!(!world.store().join("profiles/default").exists());
    let install = world
        .line("install pypi:w")
        .refusing(eio, |step| step.call == Call::Read && step.path.ends_with("RECORD"));
    install.says("Input/output error");
}
