//! What a world holds, in forms that can be compared.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mlpkg::disk::if_present;
use mlpkg::formats::digest::Blake3;
use mlpkg::store::Store;
use walkdir::WalkDir;

use crate::support::World;

pub type State = BTreeMap<PathBuf, String>;

/// Each profile, generation, root and file of the project, as a program that reads it finds it.
pub fn visible(world: &World) -> State {
    let store = world.store();
    let generations =
        entries(&store.join("generations")).into_iter().flat_map(|profile| entries(&profile));
    // A backup is made again on the next use, so an install does not fail for want of one.
    let generations = generations.filter(|path| {
        path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.'))
    });
    let named = ["profiles", "roots"].into_iter().flat_map(|folder| entries(&store.join(folder)));
    let files = WalkDir::new(world.project()).into_iter().map(|entry| entry.unwrap().into_path());
    let all = generations.chain(named).chain(files.filter(|path| path.is_file()));
    all.filter(|path| !is_temporary(path)).map(|path| (path.clone(), digest(&path))).collect()
}

/// Every path in the store and the project, but for those that may differ from run to run.
pub fn everything(world: &World) -> State {
    let store = world.store();
    let varies = |path: &Path| {
        let path = path.strip_prefix(&store).unwrap_or(path).to_string_lossy();
        ["index.sqlite", "logs", "cache/fetch", "locks/profile-"]
            .iter()
            .any(|folder| path.starts_with(folder))
    };
    let found = [world.store(), world.project()]
        .into_iter()
        .filter(|path| path.exists())
        .flat_map(WalkDir::new);
    let paths = found.map(|entry| entry.unwrap().into_path()).filter(|path| !varies(path));
    paths.map(|path| (path.clone(), describe(&path))).collect()
}

/// The same, less what leases and work in progress hold, and their names.
pub fn outline(world: &World) -> BTreeSet<String> {
    let line = |(path, contents): (PathBuf, String)| {
        let is_passing =
            |path: &Path| is_temporary(path) || path.starts_with(world.store().join("leases"));
        match path.ancestors().find(|above| !is_passing(above)) {
            Some(folder) if folder != path => format!("something in {folder:?}"),
            _ => format!("{path:?} {contents}"),
        }
    };
    let index = ["index.sqlite", "index.sqlite-journal"].map(|name| world.store().join(name));
    let sizes = index.map(|file| file.metadata().ok().map(|found| found.len()));
    everything(world).into_iter().map(line).chain([format!("{sizes:?}")]).collect()
}

/// What `mlpkg verify` would print.
pub fn damage(world: &World) -> BTreeSet<String> {
    if !world.store().join("format").exists() {
        return BTreeSet::new();
    }
    let (_, damage) = Store::open(&world.store()).unwrap().verify().unwrap();
    damage.iter().map(ToString::to_string).collect()
}

/// The paths at which two states differ.
pub fn differences<'s>(a: &'s State, b: &'s State) -> BTreeSet<&'s PathBuf> {
    a.keys().chain(b.keys()).filter(|path| a.get(*path) != b.get(*path)).collect()
}

/// Whether it is, or is in, work in progress.
pub fn is_temporary(path: &Path) -> bool {
    let mut names = path.iter().map(|name| name.to_string_lossy());
    names.any(|name| {
        name.starts_with(".tmp") || name.starts_with(".mlpkg-") && name != ".mlpkg-listing"
    })
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let found = if_present(fs_err::read_dir(folder)).unwrap().into_iter().flatten();
    found.map(|entry| entry.unwrap().path()).collect()
}

fn digest(top: &Path) -> String {
    let found = WalkDir::new(top).follow_links(true).sort_by_file_name().into_iter();
    let lines = found.map(|entry| match entry {
        Ok(entry) => {
            format!("{:?} {:?}", entry.path(), fs_err::read(entry.path()).ok().map(Blake3::of))
        }
        Err(error) => error.to_string(),
    });
    Blake3::of(lines.collect::<String>()).short()
}

fn describe(path: &Path) -> String {
    let metadata = fs_err::symlink_metadata(path).unwrap();
    let hash = metadata.is_file().then(|| Blake3::of(fs_err::read(path).unwrap()));
    format!("{:o} {hash:?} {:?}", metadata.mode(), fs_err::read_link(path).ok())
}
