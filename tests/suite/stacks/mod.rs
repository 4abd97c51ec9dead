//! The stacks that users bring lock as conda, pip and uv would install them.

mod channels;
mod gpu;
mod projects;
mod together;

use crate::support::{Output, World};

impl World {
    /// Writes the manifest, and runs `mlpkg lock`, whose result must pass its own check.
    #[track_caller]
    fn locks(&self, manifest: &str) -> Output {
        self.manifest(manifest);
        let output = self.mlpkg(["lock"]).succeeds();
        self.mlpkg(["install", "--locked", "--dry-run"]).succeeds();
        output
    }

    #[track_caller]
    fn cannot_lock(&self, manifest: &str) -> Output {
        self.manifest(manifest);
        self.mlpkg(["lock"]).fails()
    }

    /// The main closure's files without their endings, as in `a-1-0` and `pypi:b-2`, but for Python.
    fn pinned(&self) -> Vec<String> {
        let mut pinned = self.pinned_with_python();
        pinned.retain(|file| !file.starts_with("python-"));
        pinned
    }

    fn pinned_with_python(&self) -> Vec<String> {
        let lock: toml::Table = self.read("mlpkg.lock").parse().unwrap();
        let mut closures = lock["closure"].as_array().unwrap().iter();
        let main = closures.find(|closure| closure["name"].as_str() == Some("main")).unwrap();
        let pins = |kind| main.get(kind).and_then(toml::Value::as_array).into_iter().flatten();
        let text = |pin: &toml::Value, key: &str| pin[key].as_str().unwrap().to_string();
        let conda = pins("conda").map(|pin| text(pin, "file").replace(".conda", ""));
        let wheels =
            pins("wheel").map(|pin| format!("pypi:{}-{}", text(pin, "name"), text(pin, "version")));
        conda.chain(wheels).collect()
    }

    fn forget_lock(&self) {
        fs_err::remove_file(self.project().join("mlpkg.lock")).unwrap();
    }

    /// Publishes a conda package that holds these PyPI projects, in its own version.
    fn publish_holding(&self, name: &str, version: &str, projects: &[&str]) {
        let mut package = self.conda(name, version).noarch().depends("python");
        for project in projects {
            package =
                package.file(&format!("site-packages/{project}-{version}.dist-info/METADATA"), "");
        }
        package.publish();
    }
}
