//! Crashes, failing disks, races and awkward homes. `docs/guarantees.md` says what must hold.

mod damage;
mod durability;
mod format_1;
mod homes;
mod races;
mod scenario;
mod state;
mod sweeps;

use crate::support::{PLACEHOLDER, Run, World};

/// `a` has every kind of entry, `b` comes in the older format, and `w` is a wheel with a command.
fn stocked() -> World {
    let world = World::new();
    let a = world.conda("a", "1").script("bin/a", "echo a").symlink("bin/also", "a");
    a.file("etc/conf", PLACEHOLDER).placeholder("etc/conf").publish();
    world.conda("b", "1").script("bin/b", "echo b").tar_bz2().publish();
    world.python().publish();
    world
        .wheel("w", "1")
        .file("w.py", "def main(): print('w')")
        .entry_point("w = w:main")
        .publish();
    world.manifest("");
    world
}

impl World {
    /// mlpkg, with the words of `line`.
    fn line(&self, line: &str) -> Run {
        self.mlpkg(line.split(' '))
    }

    /// Runs each line, which must succeed, without waiting for the disk.
    #[track_caller]
    fn does(&self, lines: &[&str]) {
        for line in lines {
            self.line(line).unsynced().succeeded();
        }
    }
}
