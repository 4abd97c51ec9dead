//! Source builds, with the host's own shell as the seed.

mod living;
mod outputs;
mod recipes;
mod sandbox;
mod sources;

use std::path::PathBuf;

use crate::support::{Run, World};

/// A world that can build, with an empty project.
fn builder() -> World {
    let world = World::new();
    world.seed();
    world.manifest("");
    world
}

impl World {
    /// Writes the recipe of `name` 1. `head` precedes `[build]`, and `rest` follows its script.
    fn recipe(&self, name: &str, head: &str, script: &str, rest: &str) {
        let text = format!(
            "name = '{name}'\nversion = '1'\n{head}\n[build]\nscript = '''\n{script}\n'''\n{rest}\n"
        );
        self.write(format!("pkgs/{name}.toml"), text);
    }

    /// Gives `a` a recipe that is only a script.
    fn script(&self, script: &str) {
        self.recipe("a", "", script, "");
    }

    fn build(&self) -> Run {
        self.mlpkg(["build", "source:a"])
    }

    /// The object of `a`, which must build.
    #[track_caller]
    fn built(&self) -> PathBuf {
        self.build().succeeds().stdout.trim_end().into()
    }

    /// What the build of `a` wrote into `$PREFIX/out`.
    #[track_caller]
    fn out(&self) -> String {
        self.read(self.built().join("out"))
    }

    /// The half-made folders in the store.
    fn debris(&self) -> Vec<String> {
        self.objects().into_iter().filter(|name| name.starts_with('.')).collect()
    }
}
