//! A user's files as commit b6014ee left them. The archive is never made anew.
//!
//! `fixture_writer.rs` shows what is in it: `project/`, the store `mlpkg/`, `mirror/`, a signed
//! `cache/` with `key.pub`, and the seed's lock. The seed's package was made of a host's programs
//! and is left out, so the builds can be found but never redone. It is for linux-64.

use crate::support::{Run, World};

/// The folder that the fixture was written in. A store, a project's profile and its trust all
/// depend on their paths.
pub const ORIGINAL_ROOT: &str = "/mnt";

/// The project's profile. Its generations 1 and 2 have those versions of the tool `plain`.
pub const PROFILE: &str = "project-gmipuzwt";

/// The fixture in a world's own folder, where its store and its project count as moved.
pub fn unpacked() -> World {
    let world = World::new();
    let bytes = include_bytes!("../../fixtures/format-1-builds.tar.gz");
    let archive = world.write(world.path("fixture.tar.gz"), bytes);
    let flags = ["--delay-directory-restore", "-xpzf"];
    world.command("tar").args(flags).args([archive]).current_dir(world.path("")).succeeds();
    world.set_env("MLPKG_SEED", world.path("seed/seed.toml"));
    world
}

/// Runs a bash script that sees the world at [`ORIGINAL_ROOT`], as if only mlpkg had been replaced.
pub fn in_place(world: &World, script: &str) -> Run {
    // Mounting takes a root, who would ignore modes, so the script runs as another user.
    let enter = format!(
        r#"mount --bind "$1" {ORIGINAL_ROOT} && cd {ORIGINAL_ROOT}/project &&
        exec unshare --map-user=1000 --map-group=1000 bash -euc "$2""#
    );
    world
        .command("unshare")
        .args(["--map-root-user", "--mount", "sh", "-c", &enter, "sh"])
        .args([world.path("")])
        .args([script])
        .env("PATH", format!("{ORIGINAL_ROOT}/bin:/usr/bin:/bin"))
        .env("HOME", format!("{ORIGINAL_ROOT}/home"))
        .env("TMPDIR", format!("{ORIGINAL_ROOT}/tmp"))
        .env("MLPKG_HOME", format!("{ORIGINAL_ROOT}/mlpkg"))
        .env("MLPKG_SEED", format!("{ORIGINAL_ROOT}/seed/seed.toml"))
        .env("MLPKG_CONDA_MIRROR", format!("file://{ORIGINAL_ROOT}/mirror/conda"))
        .env("MLPKG_PYPI_INDEX", format!("file://{ORIGINAL_ROOT}/mirror/pypi/simple"))
        .env("MLPKG_SOURCE_MIRROR", format!("file://{ORIGINAL_ROOT}/mirror/sources"))
}
