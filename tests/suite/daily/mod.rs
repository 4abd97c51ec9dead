//! Daily work in a project. `tests/stacks/test_daily.py` has what needs a real Python.

mod folders;
mod one_offs;
mod profiles;
mod pyproject;
mod tasks;
mod variants;

use crate::support::World;

fn world() -> World {
    let world = World::new();
    world.python().publish();
    world
}

impl World {
    /// Publishes a wheel whose module prints its version.
    fn publish_speaking(&self, name: &str, version: &str) {
        self.wheel(name, version)
            .file(&format!("{name}.py"), format!("print('{version}')"))
            .publish();
    }

    /// What `mlpkg run` prints, less the last line end.
    #[track_caller]
    fn prints(&self, args: &[&str]) -> String {
        self.mlpkg(["run"]).args(args).succeeds().stdout.trim_end().into()
    }
}
