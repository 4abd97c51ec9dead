//! Where PyPI files come from: indexes, link pages, folders, and addresses in metadata.

mod by_url;
mod hashes;
mod indexes;
mod links;
mod sdists;

use crate::support::World;
use crate::support::server::Server;

/// Somebody else's index.
struct Vendor {
    world: World,
    server: Server,
}

impl Vendor {
    fn new() -> Self {
        let world = World::new();
        let server = world.serve();
        Self { world, server }
    }

    fn index(&self) -> String {
        self.server.url_of("pypi/simple").into()
    }

    /// Returns the address of the new wheel, whose module prints `vendor VERSION`.
    fn publish(&self, name: &str, version: &str) -> String {
        let file = publish(&self.world, name, version, "vendor");
        self.server.url_of(&format!("pypi/files/{file}")).into()
    }

    fn requests_for(&self, ending: &str) -> usize {
        self.server.requests().iter().filter(|path| path.ends_with(ending)).count()
    }
}

fn world() -> World {
    let world = World::new();
    world.python().publish();
    world
}

/// Returns the name of the new wheel, whose module prints `MAKER VERSION`.
fn publish(world: &World, name: &str, version: &str, maker: &str) -> String {
    let wheel = world.wheel(name, version);
    let path = wheel.file(&format!("{name}.py"), format!("print('{maker} {version}')")).publish();
    path.file_name().unwrap().display().to_string()
}

fn imported(world: &World, modules: &str) -> String {
    world.sh(&format!("python -c 'import {modules}'"))
}

/// As on another machine, with nothing in its store or its cache.
fn start_afresh(world: &World) {
    world.set_env("MLPKG_HOME", format!("{}-next", world.store().display()));
}

/// Installs the lock afresh and offline, from the folder that `mlpkg mirror` fills.
fn install_from_a_mirror(world: &World) {
    world.mlpkg(["mirror", "../saved"]).succeeds();
    start_afresh(world);
    world.use_mirror(&format!("file://{}/", world.path("saved").display()));
    world.mlpkg(["install", "--locked", "--offline"]).succeeds();
}
