//! The keys and value types of every `--json` output.
//!
//! The samples give each key every type that it can have on any machine, such as a string and null.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::help::help_by_command;
use super::snapshots::assert_snapshots;
use crate::support::World;

/// A host is a home folder under `hosts/`.
const SSH: &str = r#"cd "$HOME/../hosts/$3" || exit 255
exec env -i HOME="$PWD" PATH="$PATH" sh -c "$4""#;

/// One fat binary with native code for sm_70, and one with PTX 7.4 for it.
const GPU_LIBRARY: &str = r#"
#define FAT_BINARY(kind, code) \
    0x00100001ba55ed50, 72, 64ul << 32 | kind, 8, 0, 70ul << 32 | 7 << 16 | 4, 0, 0, 0, 0, code
__attribute__((section(".nv_fatbin"))) const unsigned long kernels[] = {
    FAT_BINARY(2, 0x006b2e747865742e), /* ".text.k" */
    FAT_BINARY(1, 0x6b207972746e652e), /* ".entry k" */
};
"#;

/// The types that were seen at each path, such as `$[].name`.
#[derive(Default)]
struct Shape(BTreeMap<String, BTreeSet<&'static str>>);

impl Shape {
    fn add(&mut self, path: &str, value: &Value) {
        let kind = match value {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "float",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(items) => {
                items.iter().for_each(|item| self.add(&format!("{path}[]"), item));
                "array"
            }
            Value::Object(fields) => {
                fields.iter().for_each(|(key, field)| self.add(&format!("{path}.{key}"), field));
                "object"
            }
        };
        self.0.entry(path.into()).or_default().insert(kind);
    }

    fn to_text(&self) -> String {
        let lines = self.0.iter().map(|(path, kinds)| {
            format!("{path}: {}\n", Vec::from_iter(kinds.iter().copied()).join(" or "))
        });
        lines.collect()
    }
}

struct Sampler {
    world: World,
    /// The keys are a command, and then the option that gives it another shape if there is one.
    shapes: BTreeMap<String, Shape>,
}

impl Sampler {
    /// The exit status does not count, since `doctor` also judges the machine that runs the tests.
    #[track_caller]
    fn sample(&mut self, command: &str, arguments: &str) {
        let words = command.split(' ').chain(arguments.split_whitespace());
        let output = self.world.mlpkg(words).args(["--json"]).output();
        let value = serde_json::from_str(&output.stdout)
            .unwrap_or_else(|error| panic!("`{command}` printed no JSON: {error}\n{output:?}"));
        self.shapes.entry(format!("mlpkg {command}")).or_default().add("$", &value);
    }

    fn sample_machine_without_profiles(&mut self) {
        self.sample("doctor", "--driver 535.1 --gpu sm_70 --glibc 2.28");
    }

    /// Between the two generations, packages and projects are added, changed and removed.
    fn install_two_generations(&self) {
        let world = &self.world;
        world.write("kernels.c", GPU_LIBRARY);
        world.command("cc").args(["-shared", "-fPIC", "kernels.c", "-o", "libk.so"]).succeeds();
        let library = fs_err::read(world.project().join("libk.so")).unwrap();
        world.conda("kernels", "1").file("lib/libk.so", library).publish();
        world.python().publish();
        for version in ["1", "2"] {
            world.conda("app", version).depends("kernels").publish();
        }
        world.conda("dropped", "1").publish();
        world.wheel("added", "1").file("added.py", "").publish();
        world.install("[packages]\napp = '1'\ndropped = '1'").succeeds();
        world.install("[packages]\napp = '2'\n[pypi]\nadded = '*'").succeeds();
    }

    fn sample_profile(&mut self) {
        self.sample("list", "");
        self.sample("list --profiles", "");
        self.world.conda("kernels", "2").publish();
        self.sample("list --outdated", "");
        self.sample("search", "app");
        self.sample("search", "python");
        self.sample("tree", "");
        self.sample("why", "kernels");
        self.sample("diff", "");
        self.sample("diff", "2 1");
        self.sample("generations", "");
    }

    /// The driver is a mock and the card is too old, so that findings have details and hints.
    fn sample_machine_with_a_driver(&mut self) {
        let driver = self.world.write(self.world.path("driver/libcuda.so.535.1"), "driver");
        fs_err::os::unix::fs::symlink(&driver, driver.with_file_name("libcuda.so.1")).unwrap();
        self.world.set_env("MLPKG_DRIVER_PATH", self.world.path("driver"));
        self.sample("doctor", "--gpu sm_50 --glibc 2.28");
        self.world.unset_env("MLPKG_DRIVER_PATH");
    }

    fn sample_copy(&mut self) {
        self.world.write_script(self.world.path("bin/ssh"), SSH);
        fs_err::create_dir_all(self.world.path("hosts/reachable")).unwrap();
        self.sample("copy", "--to reachable,unreachable");
    }

    fn sample_caches(&mut self) {
        let key = self.world.mlpkg(["cache", "keygen", "key"]).succeeds().stdout;
        self.world.mlpkg(["cache", "push", "cache", "--key", "key"]).succeeds();
        self.world.mlpkg(["cache", "add", "cache", "--trust", key.trim()]).succeeds();
        self.sample("cache list", "");
    }

    fn sample_damaged_store(&mut self) {
        mlpkg::disk::remove_tree(&self.world.object("dropped-1")).unwrap();
        self.sample("verify", "");
    }
}

fn has_json_option(help: &str) -> bool {
    let options = help.lines().filter(|line| line.trim_start().starts_with('-'));
    options.flat_map(|line| line.split_whitespace().take(2)).any(|word| word == "--json")
}

#[test]
fn every_json_output_has_the_shape_of_its_snapshot() {
    let mut sampler = Sampler { world: World::new(), shapes: BTreeMap::new() };
    sampler.sample_machine_without_profiles();
    sampler.install_two_generations();
    sampler.sample_profile();
    sampler.sample_machine_with_a_driver();
    sampler.sample_copy();
    sampler.sample_caches();
    sampler.sample_damaged_store();

    let Sampler { world, shapes } = sampler;
    for (command, help) in help_by_command(&world) {
        assert_eq!(
            has_json_option(&help),
            shapes.contains_key(&command),
            "`{command}` must be sampled in this test if its help offers --json, and only then"
        );
    }
    let texts = shapes.into_iter().map(|(command, shape)| (command, shape.to_text()));
    assert_snapshots("json", &texts.collect());
}
