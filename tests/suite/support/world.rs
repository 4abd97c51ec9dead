//! A user with an empty environment, a project folder, a store, and registries of their own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use walkdir::WalkDir;

use super::run::Run;
use super::server::Server;

/// Root ignores modes, which would hide faults, so its tests run as this user and group.
const NOBODY: u32 = 65534;

pub struct World {
    root: PathBuf,
    variables: Mutex<BTreeMap<String, OsString>>,
}

impl World {
    pub fn new() -> Self {
        let root = tempfile::Builder::new().prefix("mlpkg-").tempdir().unwrap().keep();
        let world = Self { root: fs_err::canonicalize(root).unwrap(), variables: Mutex::default() };
        for folder in ["bin", "home", "project", "tmp", "mirror/pypi/simple", "mirror/sources"] {
            fs_err::create_dir_all(world.path(folder)).unwrap();
        }
        // The build folder may be closed to that user. A copy made by this process could still be
        // open for writing in another test's child, and then would not run.
        let (built, binary) = (env!("CARGO_BIN_EXE_mlpkg"), world.binary());
        if fs_err::hard_link(built, &binary).is_err() {
            assert!(Command::new("cp").arg(built).arg(&binary).status().unwrap().success());
        }
        world.set_env("PATH", format!("{}:/usr/bin:/bin", world.path("bin").display()));
        world.set_env("HOME", world.path("home"));
        world.set_env("TMPDIR", world.path("tmp"));
        world.set_env("MLPKG_HOME", world.path("mlpkg"));
        world.set_env("MLPKG_RETRIES", "0");
        world.use_mirror(&format!("file://{}/", world.mirror().display()));
        world.add_channel("conda-forge");
        world
    }

    /// A path in the world's folder, which holds `home`, `project`, `mirror` and `mlpkg`.
    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    pub fn binary(&self) -> PathBuf {
        self.path("bin/mlpkg")
    }

    /// Where commands start.
    pub fn project(&self) -> PathBuf {
        self.path("project")
    }

    /// Holds `conda/CHANNEL/SUBDIR/`, `pypi/simple/`, `pypi/files/` and `sources/`.
    pub fn mirror(&self) -> PathBuf {
        self.path("mirror")
    }

    /// `MLPKG_HOME`.
    pub fn store(&self) -> PathBuf {
        self.variables.lock().unwrap()["MLPKG_HOME"].clone().into()
    }

    /// The names of the store's objects, sorted.
    pub fn objects(&self) -> Vec<String> {
        let entries = fs_err::read_dir(self.store().join("store")).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// The folder of the one object with this label, such as `a-1.0`.
    #[track_caller]
    pub fn object(&self, label: &str) -> PathBuf {
        let mut found = self.objects();
        found.retain(|name| name.split_once('-').is_some_and(|(_, rest)| rest == label));
        assert_eq!(found.len(), 1, "objects labelled {label} among {:#?}", self.objects());
        self.store().join("store").join(&found[0])
    }

    /// The folder of the project's profile.
    #[track_caller]
    pub fn profile(&self) -> PathBuf {
        self.mlpkg(["path"]).succeeds().stdout.trim_end().into()
    }

    /// For all later commands.
    pub fn set_env(&self, name: &str, value: impl AsRef<OsStr>) {
        self.variables.lock().unwrap().insert(name.into(), value.as_ref().into());
    }

    pub fn unset_env(&self, name: &str) {
        self.variables.lock().unwrap().remove(name);
    }

    /// From now on, commands reach the mirror over HTTP.
    pub fn serve(&self) -> Server {
        let server = Server::serve(&self.mirror());
        self.use_mirror(server.url().as_str());
        server
    }

    /// `base` ends in `/`, and may be another world's.
    pub fn use_mirror(&self, base: &str) {
        self.set_env("MLPKG_CONDA_MIRROR", format!("{base}conda"));
        self.set_env("MLPKG_PYPI_INDEX", format!("{base}pypi/simple"));
        self.set_env("MLPKG_SOURCE_MIRROR", format!("{base}sources"));
    }

    /// `path` is absolute, or relative to the project.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project().join(path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        fs_err::write(&path, contents).unwrap();
        path
    }

    /// Writes an sh script that can be run.
    pub fn write_script(&self, path: impl AsRef<Path>, body: &str) -> PathBuf {
        let path = self.write(path, format!("#!/bin/sh\n{body}\n"));
        fs_err::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// `path` is absolute, or relative to the project.
    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs_err::read_to_string(self.project().join(path)).unwrap()
    }

    /// Writes the project's `mlpkg.toml`.
    pub fn manifest(&self, text: &str) -> PathBuf {
        self.write("mlpkg.toml", text)
    }

    pub fn mlpkg(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
        self.command(self.binary()).args(args)
    }

    /// Writes the manifest, and runs `mlpkg install`.
    pub fn install(&self, manifest: &str) -> Run {
        self.manifest(manifest);
        self.mlpkg(["install"])
    }

    /// What an sh script prints in the project's profile, less the last newline. It must succeed.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.mlpkg(["run", "--", "/bin/sh", "-ec", script]).succeeds().stdout.trim_end().into()
    }

    /// The same outside any profile.
    pub fn shell(&self, script: &str) -> String {
        self.command("sh").args(["-ec", script]).succeeds().stdout
    }

    /// Any program, as the world's user, who from now on owns all that the test has written.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Run {
        let mut command = Command::new(program);
        command.env_clear().envs(&*self.variables.lock().unwrap()).current_dir(self.project());
        if nix::unistd::geteuid().is_root() {
            self.hand_over();
            command.uid(NOBODY).gid(NOBODY);
        }
        Run::new(command)
    }

    fn hand_over(&self) {
        // Errors are files that a command in the background has just removed.
        for entry in WalkDir::new(&self.root).into_iter().flatten() {
            if entry.path() != self.binary()
                && entry.metadata().is_ok_and(|found| found.uid() != NOBODY)
            {
                let _ = std::os::unix::fs::lchown(entry.path(), Some(NOBODY), Some(NOBODY));
            }
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = mlpkg::disk::remove_tree(&self.root);
    }
}
