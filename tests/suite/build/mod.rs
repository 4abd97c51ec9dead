//! Source builds.

use crate::support::World;

#[test]
fn a_script_builds() {
    let world = World::new();
    world.seed();
    world.write("a.toml", "name = 'a'\nversion = '1'\n[build]\nscript = 'echo hello > $PREFIX/a'");
    let object = world.mlpkg(["build", "a.toml"]).succeeds().stdout;
    assert_eq!(world.read(format!("{}/a", object.trim_end())), "hello\n");
}
