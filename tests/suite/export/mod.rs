//! Exports, unpacked by ordinary tools and run once the store is gone.

mod archive;
mod audit;
mod hosts;
mod image;
mod spark;
mod unpacked;
mod wheels;

use std::path::{Path, PathBuf};

use crate::support::World;

fn compile(world: &World, output: &str, source: &str, flags: &[&str]) -> Vec<u8> {
    world.write("source.c", source);
    world.command("cc").args(["source.c", "-fPIC", "-o", output]).args(flags).succeeds();
    fs_err::read(world.project().join(output)).unwrap()
}

/// Exports to `file`, and returns the folder that it was unpacked in, which has an awkward name.
fn unpack(world: &World, file: &str, options: &[&str]) -> PathBuf {
    let is_zip = file.ends_with(".zip");
    world.mlpkg(["export", if is_zip { "--zip" } else { "--tar" }, file]).args(options).succeeds();
    let folder = world.project().join(format!("it's $é/{file}"));
    fs_err::create_dir_all(&folder).unwrap();
    let (program, flag) = if is_zip { ("unzip", "-q") } else { ("tar", "-xf") };
    let archive = world.project().join(file);
    world.command(program).args([Path::new(flag), &archive]).current_dir(&folder).succeeds();
    folder
}

fn remove_store(world: &World) {
    mlpkg::disk::remove_tree(&world.store()).unwrap();
}

/// What `words` print with an empty environment, less the last newline.
#[track_caller]
fn run(world: &World, program: PathBuf, words: &[&str]) -> String {
    let command = world.command("env").args(["-i"]).args([program]).args(words);
    command.succeeds().stdout.trim_end().into()
}

fn names_in_zip(world: &World, file: &str) -> Vec<String> {
    let listed = world.command("unzip").args(["-Z1", file]).succeeds().stdout;
    listed.lines().map(String::from).collect()
}
