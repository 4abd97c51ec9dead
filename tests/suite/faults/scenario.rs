//! One command in one prepared world, which can be put back and run again.

use std::process::Command;

use mlpkg::disk::remove_tree;
use mlpkg::formats::digest::Sha256;

use super::stocked;
use crate::support::{Run, World};

pub struct Scenario {
    pub world: World,
    pub line: String,
    /// Whether a failure must leave all as it was, and not only each part whole.
    pub is_one_change: bool,
}

impl Scenario {
    pub fn new(world: World, line: &str) -> Self {
        let saved = world.path("saved");
        fs_err::create_dir(&saved).unwrap();
        let mut folders = vec![world.store(), world.project()];
        folders.retain(|folder| folder.exists());
        assert!(Command::new("cp").arg("-a").args(folders).arg(saved).status().unwrap().success());
        Self { world, line: line.into(), is_one_change: false }
    }

    pub fn reset(&self) {
        remove_tree(&self.world.store()).unwrap();
        remove_tree(&self.world.project()).unwrap();
        let (saved, top) = (self.world.path("saved/."), self.world.path(""));
        assert!(Command::new("cp").arg("-a").args([saved, top]).status().unwrap().success());
    }

    pub fn command(&self) -> Run {
        self.world.line(&self.line)
    }

    fn one_change(self) -> Self {
        Self { is_one_change: true, ..self }
    }
}

/// There is no store yet.
pub fn first_install() -> Scenario {
    Scenario::new(stocked(), "install a").one_change()
}

/// It edits the manifest, unpacks a wheel and compiles bytecode.
pub fn install() -> Scenario {
    let world = stocked();
    world.does(&["install python"]);
    Scenario::new(world, "install pypi:w").one_change()
}

pub fn build() -> Scenario {
    let world = stocked();
    world.seed();
    let sha256 = Sha256::of("text");
    world.write(world.mirror().join(format!("sources/{sha256}")), "text");
    let source =
        format!("[[source]]\nurl = 'http://127.0.0.1:1/in'\nsha256 = '{sha256}'\npath = 'in'");
    for (name, source, script) in
        [("early", "", "touch $PREFIX/out"), ("c", &source, "cp in $PREFIX/out")]
    {
        let recipe =
            format!("name = '{name}'\nversion = '1'\n{source}\n[build]\nscript = '{script}'");
        world.write(format!("pkgs/{name}.toml"), recipe);
    }
    // This unpacks the seed, which is an install like any other.
    world.does(&["build source:early"]);
    Scenario::new(world, "build source:c").one_change()
}

pub fn rollback() -> Scenario {
    Scenario::new(with_two_generations(), "rollback 1").one_change()
}

pub fn remove() -> Scenario {
    let world = stocked();
    world.does(&["install -p p a", "install -p p b"]);
    Scenario::new(world, "remove profile:p")
}

/// The first generation goes, and `a` with it.
pub fn gc() -> Scenario {
    let world = stocked();
    world.does(&["install a b", "remove a"]);
    Scenario::new(world, "gc --older-than 0s")
}

/// A file has changed that a package shares with its environment.
pub fn repair() -> Scenario {
    let world = stocked();
    world.does(&["install a"]);
    let edit = "chmod u+w $0; echo 'echo damaged' >> $0";
    world.command("sh").args(["-ec", edit]).args([world.object("a-1").join("bin/a")]).succeeds();
    Scenario::new(world, "verify --repair")
}

/// It replaces an earlier archive.
pub fn export() -> Scenario {
    let world = stocked();
    world.does(&["install b", "export --zip out.zip", "install a"]);
    Scenario::new(world, "export --zip out.zip")
}

pub fn push() -> Scenario {
    let world = stocked();
    world.does(&["install a b", "cache keygen key"]);
    Scenario::new(world, "cache push ./cache --key key")
}

/// The mirror has lost the package, so only the cache can give it.
pub fn substitute() -> Scenario {
    let world = stocked();
    let key = world.line("cache keygen key").unsynced().succeeded().stdout;
    world.does(&["install a", "cache push ./cache --key key"]);
    remove_tree(&world.store()).unwrap();
    remove_tree(&world.mirror()).unwrap();
    world.does(&[&format!("cache add ./cache --trust {}", key.trim())]);
    Scenario::new(world, "install").one_change()
}

fn with_two_generations() -> World {
    let world = stocked();
    world.does(&["install a", "install b"]);
    world
}
