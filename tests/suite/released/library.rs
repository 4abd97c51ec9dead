//! A program that was written against the released library still locks and installs a project.

use mlpkg::fetch::{Fetcher, Network, Settings};
use mlpkg::formats::lock::Lock;
use mlpkg::formats::name::ProfileName;
use mlpkg::formats::platform::Platform;
use mlpkg::profile::{Definition, Installer, Profile};
use mlpkg::realise::BuildOptions;
use mlpkg::resolve::{Resolver, Update};
use mlpkg::store::Store;
use url::Url;

use crate::support::World;

/// A project with a recipe and a tool, and the store and the fetcher that a program would make.
fn project() -> (World, Store, Fetcher) {
    let world = World::new();
    world.conda("lib", "1").publish();
    world.conda("app", "1").depends("lib").script("bin/app", "echo app $A").publish();
    world.conda("hammer", "1").script("bin/hammer", "echo hammer").publish();
    world.write("pkgs/app.toml", "env.A = 'set'");
    world.manifest("[packages]\napp = '*'\n[tools]\nhammer = '*'");
    let folder = |path| Url::from_directory_path(world.mirror().join(path)).unwrap();
    let settings = Settings {
        conda_mirror: folder("conda"),
        custom_channels: [].into(),
        pypi_index: folder("pypi/simple"),
        source_mirror: None,
        network: Network::default(),
    };
    let store = Store::open(&world.store()).unwrap();
    let fetcher = Fetcher::new(settings, world.path("cache"), false);
    (world, store, fetcher)
}

/// Installs `definition`, and asserts that the command line agrees with all that this did.
fn install(world: &World, store: &Store, fetcher: &Fetcher, definition: &Definition) {
    let name: ProfileName = "made".parse().unwrap();
    let installer = Installer { store, fetcher, options: BuildOptions::default() };
    assert!(definition.save_lock().unwrap().is_some());
    let object = installer.prepare(&name, definition).unwrap().unwrap();
    assert_eq!(installer.switch(&name, &object).unwrap(), 1);
    assert!(installer.prepare(&name, definition).unwrap().is_none());

    let closures = Profile::current(store, &name).unwrap().closures().unwrap();
    assert_eq!(closures, definition.lock.closures);
    assert_eq!(Lock::parse(&world.read("mlpkg.lock")).unwrap(), definition.lock);
    let run = world.mlpkg(["run", "-p", "made", "sh", "-c", "app; hammer"]);
    assert_eq!(run.succeeds().stdout, "app set\nhammer\n");
    world.mlpkg(["install", "--locked"]).succeeds().never_says("Fetching");
}

#[test]
fn a_definition_resolves_itself_and_installs() {
    let (world, store, fetcher) = project();
    let mut definition = Definition::from_file(&world.project().join("mlpkg.toml")).unwrap();
    assert!(definition.require_fresh_lock().is_err());
    definition.resolve(&store, &fetcher, &Update::Nothing).unwrap();
    install(&world, &store, &fetcher, &definition);
}

#[test]
fn a_resolvers_lock_is_realised_and_installs() {
    let (world, store, fetcher) = project();
    let mut definition = Definition::from_file(&world.project().join("mlpkg.toml")).unwrap();
    let realiser = definition.realiser(&store, &fetcher);
    let resolver = Resolver::new(realiser);
    let lock = resolver.lock(&definition.manifest, &Lock::default(), &Update::Nothing).unwrap();
    let outline = definition.outline(Platform::host().unwrap()).unwrap();
    let tree = realiser.tree(&definition.manifest, &outline, &lock).unwrap();
    assert!(store.path(&tree.environments["main"]).join("bin/app").is_file());
    assert!(store.path(&tree.environments["tool:hammer"]).join("bin/hammer").is_file());

    definition.lock = lock;
    install(&world, &store, &fetcher, &definition);
}
