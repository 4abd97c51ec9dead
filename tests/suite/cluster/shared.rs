//! `MLPKG_SHARED`. What happens between two real users is among the stacks.

use super::world_with_app;
use crate::support::{SUBDIR, World};

/// A lab has the profile `base`, whose package the mirror no longer has.
fn world_of_member() -> World {
    let world = world_with_app();
    world.set_env("MLPKG_SHARED", world.path("lab"));
    in_lab(&world, "mlpkg install -p base app");
    world.shell(&format!("mv {}/conda/conda-forge/{SUBDIR}/app-* .", world.mirror().display()));
    world
}

fn in_lab(world: &World, script: &str) -> String {
    world.shell(&format!("export MLPKG_HOME=$MLPKG_SHARED; {{ {script}; }} 2>&1"))
}

#[test]
fn a_labs_profile_serves_by_name_and_the_lab_is_not_written_to() {
    let world = world_of_member();
    let state = || world.shell("find $MLPKG_SHARED -printf '%p %T@\\n'");
    let before = state();
    // The index of sizes is kept for whoever may write to this folder, as no other user can.
    world.shell("chmod a-w $MLPKG_SHARED");
    world.mlpkg(["run", "-p", "base", "app"]).succeeds().prints("hello");
    world.mlpkg(["list", "--profiles"]).succeeds().prints("shared from");
    world.mlpkg(["path", "-p", "base"]).succeeds().prints("lab/profiles/base");
    for command in ["list", "check", "generations", "doctor", "export --zip a.zip", "modulefile"] {
        world.shell(&format!("mlpkg {command} -p base"));
    }
    let activated = world
        .command("bash")
        .args(["-ec", "eval \"$(mlpkg hook bash)\"; mlpkg activate base; app"]);
    activated.succeeds().prints("hello");
    world.shell("mlpkg verify; mlpkg gc; mlpkg remove-store --yes");
    assert_eq!(state(), before);
}

#[test]
fn a_member_extends_a_labs_profile_without_downloading_it() {
    let world = world_of_member();
    world.mlpkg(["install", "-p", "base", "extra"]).succeeds().says("+ extra");
    assert!(world.object("app-1").is_symlink());
    world.mlpkg(["list", "-p", "base"]).succeeds().prints("app").prints("extra");
    assert_eq!(world.shell("mlpkg verify; mlpkg gc; mlpkg run -p base app"), "hello");
    assert!(!in_lab(&world, "mlpkg list -p base").contains("extra"));
}

#[test]
fn a_member_pushes_borrowed_packages_whole() {
    let world = world_of_member();
    world.install("packages = { app = '*', extra = '*' }").succeeds();
    let key = world.shell("mlpkg cache keygen ../key; mlpkg cache push ../cache --key ../key >&2");
    world.set_env("MLPKG_SHARED", "");
    world.set_env("MLPKG_HOME", world.path("elsewhere"));
    world.mlpkg(["cache", "add", "../cache", "--trust", key.trim()]).succeeds();
    assert_eq!(world.shell("mlpkg install; mlpkg run app"), "hello");
}

#[test]
fn a_labs_gc_spares_what_members_have_said_that_they_borrow() {
    let world = world_of_member();
    world.shell("mkdir -m 1777 $MLPKG_SHARED/borrowers; mlpkg install -p mine app extra");
    let said = in_lab(&world, "mlpkg remove profile:base; mlpkg gc");
    assert!(said.contains(&format!("gc --release {}", world.store().display())), "{said}");
    assert_eq!(world.shell("mlpkg run -p mine app; mlpkg remove profile:mine; mlpkg gc"), "hello");
    assert!(in_lab(&world, "mlpkg gc").contains("Removed 1 object"));
}

#[test]
fn what_a_lab_has_removed_is_named_and_can_be_got_again() {
    for repair in ["mlpkg install -p mine", "mlpkg verify --repair >/dev/null"] {
        let world = world_of_member();
        world.shell("mlpkg install -p mine app extra; mlpkg run -p mine app");
        in_lab(&world, "mlpkg remove profile:base; mlpkg gc");
        let refusal = world.mlpkg(["run", "-p", "mine", "app"]).fails();
        refusal.says("a shared store no longer has").says("app-1").says("mlpkg install -p mine");
        world.shell(&format!("mv app-* {}/conda/conda-forge/{SUBDIR}", world.mirror().display()));
        assert_eq!(world.shell(&format!("{repair}; mlpkg verify; mlpkg run -p mine app")), "hello");
    }
}

#[test]
fn a_shared_store_that_is_not_there_is_named_and_not_made() {
    let world = world_with_app();
    world.set_env("MLPKG_SHARED", world.path("nowhere"));
    world.mlpkg(["install", "-p", "mine", "app"]).succeeds().says("MLPKG_SHARED").says("nowhere");
    assert!(!world.path("nowhere").exists());
}
