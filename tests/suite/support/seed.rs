//! A seed for the build sandbox, made of the host's own commands and the libraries that they need.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use walkdir::WalkDir;

use super::World;

const COMMANDS: &str = "basename bash cat chmod cp date dirname env grep head id install ln ls \
    mkdir mkfifo mv patch readlink rm sed sleep sort tar touch uname";
const MANIFEST: &str = "channels = ['seed']\n[packages]\nseed = '*'\n";

impl World {
    /// Lets later commands build. The test Python needs the host, and so `--no-sandbox`.
    pub fn seed(&self) {
        static FILES: OnceLock<Vec<(PathBuf, Vec<u8>)>> = OnceLock::new();
        for (path, contents) in FILES.get_or_init(locked_seed) {
            self.write(self.path(path), contents);
        }
        self.set_env("MLPKG_SEED", self.path("seed/seed.toml"));
    }
}

/// The seed's channel, manifest and lock, by their paths in a world.
fn locked_seed() -> Vec<(PathBuf, Vec<u8>)> {
    let world = World::new();
    let probe = world.command("unshare").args(["--user", "--map-root-user", "--mount", "true"]);
    let probe = { probe }.output();
    assert!(
        probe.status == Some(0),
        "the build tests need unprivileged user namespaces, which are off here: {}",
        probe.stderr
    );

    let programs: Vec<_> = COMMANDS.split_whitespace().map(host_program).collect();
    let mut package = world.conda("seed", "1").channel("seed").symlink("bin/sh", "bash");
    for (folder, files) in [("lib64", libraries(&programs)), ("bin", programs)] {
        for file in files {
            let path = format!("{folder}/{}", file.file_name().unwrap().display());
            package = package.executable(&path, fs_err::read(file).unwrap());
        }
    }
    package.publish();
    let manifest = world.write(world.path("seed/seed.toml"), MANIFEST);
    world.mlpkg(["lock", "-f"]).args([manifest]).succeeds();

    let found = ["seed", "mirror/conda/seed"]
        .into_iter()
        .flat_map(|folder| WalkDir::new(world.path(folder)));
    let files = found.map(|entry| entry.unwrap().into_path()).filter(|path| path.is_file());
    files
        .map(|path| {
            (path.strip_prefix(world.path("")).unwrap().into(), fs_err::read(path).unwrap())
        })
        .collect()
}

fn host_program(name: &str) -> PathBuf {
    let mut places = ["/usr/bin", "/bin"].into_iter().map(|folder| Path::new(folder).join(name));
    places.find(|path| path.exists()).unwrap_or_else(|| panic!("the build tests need {name}"))
}

/// All that `programs` load, the loader included.
fn libraries(programs: &[PathBuf]) -> Vec<PathBuf> {
    let output = Command::new("ldd").args(programs).output().expect("the build tests need ldd");
    let text = String::from_utf8(output.stdout).unwrap();
    let words =
        text.split_whitespace().filter(|word| word.starts_with('/') && !word.ends_with(':'));
    words.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect()
}
