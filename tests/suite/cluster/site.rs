//! Purges, backups, other hosts' leases, and the space that a store takes.

use super::{noise, world_with_app};
use crate::support::{PLACEHOLDER, World};

/// Deletes what `find` selects in the store, and leaves the folders as they were.
fn purge(world: &World, selection: &str) {
    world.shell(&format!(
        "cd \"$MLPKG_HOME\"; chmod -R u+w .; find . {selection} -delete; chmod -R a-w store/*"
    ));
}

const PURGES: [&str; 4] =
    ["-type f -mtime +30", "-name data", "-name .mlpkg-listing", "! -type d ! -name '.backup-*'"];

#[test]
fn install_or_repair_alone_recovers_a_project_from_a_purge() {
    for selection in PURGES.into_iter().chain(["-type f"]) {
        for repair in ["mlpkg install", "mlpkg verify --repair >/dev/null"] {
            let world = world_with_app();
            world.install("packages.app = '*'").succeeds();
            purge(&world, selection);
            assert_eq!(
                world.shell(&format!("{repair}; mlpkg verify; mlpkg run app")),
                "hello",
                "{selection}"
            );
        }
    }
}

#[test]
fn a_named_profile_is_recovered_from_its_backup() {
    for selection in PURGES {
        for repair in ["mlpkg install -p job", "mlpkg verify --repair >/dev/null"] {
            let world = world_with_app();
            world.shell("mlpkg install -p job extra; mlpkg install -p job app");
            purge(&world, selection);
            assert_eq!(
                world.shell(&format!("{repair}; mlpkg run -p job app")),
                "hello",
                "{selection}"
            );
        }
    }
}

#[test]
fn use_keeps_a_backup_young() {
    let world = world_with_app();
    world.shell("mlpkg install -p job app; touch -d '60 days ago' \"$MLPKG_HOME\"/generations/job/.backup-*");
    world.shell("mlpkg run -p job app");
    purge(&world, PURGES[0]);
    assert_eq!(world.shell("mlpkg install -p job; mlpkg run -p job app"), "hello");
}

#[test]
fn a_profile_with_no_backup_is_said_to_be_lost_and_the_hint_ends_it() {
    let world = world_with_app();
    world.shell("mlpkg install -p job extra; mlpkg install -p job app");
    purge(&world, "-type f");
    for command in [&["install", "-p", "job"][..], &["verify", "--repair"]] {
        world
            .mlpkg(command)
            .fails()
            .says("the lock of `job` are lost")
            .says("mlpkg remove profile:job");
    }
    let script =
        "mlpkg remove profile:job; mlpkg install -p job app; mlpkg verify --repair >/dev/null";
    assert_eq!(world.shell(&format!("{script}; mlpkg run -p job app")), "hello");
}

#[test]
fn what_was_kept_for_a_modulefile_goes_with_it_even_after_a_purge() {
    let world = world_with_app();
    world.shell("mlpkg install -p job app; mlpkg modulefile -p job modules");
    world.shell("mlpkg remove profile:job; find \"$MLPKG_HOME/reserved\" -type f -delete");
    world.mlpkg(["gc"]).succeeds().says("Removed 0 objects");
    world.shell("rm -r modules; mlpkg gc");
    assert_eq!(world.shell("ls \"$MLPKG_HOME/store\""), "");
}

#[test]
fn a_module_is_not_given_other_packages() {
    let world = world_with_app();
    world.shell("mlpkg install -p job app; mlpkg modulefile -p job; mlpkg modulefile -p job");
    world.shell("mlpkg remove profile:job; mlpkg install -p job extra");
    world.mlpkg(["modulefile", "-p", "job"]).fails().says("job/1 exists already");
    world.shell("rm \"$MLPKG_HOME/modules/job/1\"; mlpkg modulefile -p job");
}

#[test]
fn repair_mends_modes_and_hard_links_with_no_mirror() {
    let world = world_with_app();
    world.install("packages.app = '*'").succeeds();
    world.shell(&format!("rm -r {}", world.mirror().display()));
    world.shell(
        "cp -r \"$MLPKG_HOME\" ../copy; mlpkg remove-store --yes; mv ../copy \"$MLPKG_HOME\"",
    );
    world.shell("chmod -R u+w \"$MLPKG_HOME\"; chmod 0 \"$MLPKG_HOME\"/store/*-app-1/share");
    world.mlpkg(["verify", "--repair"]).succeeds().says("Restored hard links");
    assert_eq!(world.shell("mlpkg verify; stat -c %h \"$(mlpkg path)/share/app/large\""), "2\n");
}

#[test]
fn gc_names_another_hosts_lease_and_releases_it() {
    let world = world_with_app();
    world.shell("mlpkg install -p job app; mlpkg remove profile:job");
    let object = world.object("app-1");
    let lease = format!("holder node1\n{}\n", object.file_name().unwrap().display());
    world.write(world.store().join("leases/aaaaaaaaaaaa.1.1"), lease);
    world.mlpkg(["gc"]).succeeds().says("Keeping 1 object").says("mlpkg gc --release node1");
    world.mlpkg(["remove-store", "--yes"]).fails().says("in use by node1");
    world.mlpkg(["gc", "--release", "node2"]).succeeds().says("`node2` has no lease");
    assert!(object.exists());
    world.mlpkg(["gc", "--release", "node1"]).succeeds().says("Removed 1 object");
}

#[test]
fn sizes_count_what_an_environment_has_written_and_not_what_it_shares() {
    let world = world_with_app();
    let text = [PLACEHOLDER.as_bytes(), &noise(2_000_000)].concat();
    world.conda("filled", "1").file("etc/conf", text).placeholder("etc/conf").publish();
    world.shell("mlpkg install -p job app filled; mlpkg install -p job extra");
    let rows = world.mlpkg(["generations", "-p", "job", "--json"]).succeeds().json();
    let own = rows[0]["own_bytes"].as_u64().unwrap();
    assert!((2_000_000..2_200_000).contains(&own), "{own}");
    let freed = indicatif::DecimalBytes(own).to_string();
    world.mlpkg(["gc", "--older-than", "0d"]).succeeds().says(&freed);
}

#[test]
fn removing_a_store_asks_first_and_spares_what_is_not_its_own() {
    let world = world_with_app();
    world.shell(
        "mlpkg install -p job app; mlpkg export -p job --zip a.zip; touch \"$MLPKG_HOME/notes\"",
    );
    world.mlpkg(["remove-store"]).fails().says("1 profile").says("--yes");
    world.mlpkg(["remove-store", "--yes"]).succeeds().says("left the other files");
    assert_eq!(world.shell("ls -A \"$MLPKG_HOME\""), "notes\n");
}

#[test]
fn removing_a_store_spares_a_labs_files_in_folders_of_common_names() {
    let world = world_with_app();
    let own = ["cache/models/a", "logs/job.log", "modules/gcc/12", "profiles/trace.json"];
    for path in own {
        world.write(world.store().join(path), "mine");
    }
    world.shell("mlpkg install -p job app; mlpkg modulefile -p job; mlpkg remove-store --yes");
    let left = world.shell("cd \"$MLPKG_HOME\"; find * -type f -o -type l -o -empty | sort");
    assert_eq!(Vec::from_iter(left.lines()), own);
}

#[test]
fn a_purge_of_part_of_a_large_profile_is_noticed() {
    let world = world_with_app();
    let paths = (0..4000).map(|number| format!("share/part{}/{number:0>40}", number / 20));
    paths.fold(world.conda("many", "1"), |package, path| package.file(&path, "")).publish();
    world.install("packages.many = '*'").succeeds();
    let count = "find $CONDA_PREFIX/share -type f | wc -l";
    world.sh("cd $CONDA_PREFIX/share; chmod u+w part7?; rm -f part7?/*; chmod u-w part7?");
    assert_eq!(world.sh(count), "3800");
    world.mlpkg(["install"]).succeeds().says("lost files");
    assert_eq!(world.sh(count), "4000");
}
