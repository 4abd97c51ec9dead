//! Images, shared stores and what a site does to a store. Slurm and modules are among the stacks.

mod image;
mod shared;
mod site;

use crate::support::World;

/// A world in which `app` can be installed, and prints the contents of its data file.
fn world_with_app() -> World {
    let world = World::new();
    let app = world
        .conda("app", "1")
        .script("bin/app", "cat \"$(dirname \"$(readlink -f \"$0\")\")/../share/app/data\"");
    app.file("share/app/data", "hello").file("share/app/large", noise(300_000)).publish();
    world.conda("extra", "1").file("share/extra", "").publish();
    world
}

/// Bytes that do not compress.
fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}
