//! `export --oci`, read by tar and gzip. The real stacks run an image.

use std::os::unix::fs::PermissionsExt;

use mlpkg::formats::digest::Sha256;
use serde_json::Value;

use super::remove_store;
use crate::support::{PLACEHOLDER, World};

const MANIFEST: &str = "name = 'My_Job'\n[env]\nDATA = '{prefix}/data'\n[packages]\nsmall = '1'\n";

struct Image {
    config: Value,
    /// The files of the layers, lowest first.
    layers: Vec<String>,
}

fn world() -> World {
    let world = World::new();
    world.seed();
    world.conda("cudatoolkit", "10.1.243").file("lib/large", vec![0; 9 << 20]).publish();
    for version in ["1", "2"] {
        world.conda("small", version).script("bin/small", &format!("echo {version}")).publish();
    }
    world
}

/// Exports the project, and checks every digest on the way from the index to the layers' contents.
fn image(world: &World) -> Image {
    world.mlpkg(["export", "--oci", "image.tar"]).succeeds();
    world.command("tar").args(["xf", "image.tar"]).succeeds();
    let blob = |descriptor: &Value| {
        let digest = descriptor["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap();
        let path = format!("blobs/sha256/{digest}");
        let bytes = fs_err::read(world.project().join(&path)).unwrap();
        assert_eq!(Sha256::of(&bytes).to_string(), digest);
        assert_eq!(descriptor["size"], bytes.len());
        path
    };
    let json = |path: String| serde_json::from_str::<Value>(&world.read(path)).unwrap();
    let entry = &json("index.json".into())["manifests"][0];
    assert_eq!(entry["annotations"]["io.containerd.image.name"], "localhost/my-job:latest");
    let manifest = json(blob(entry));
    let config = json(blob(&manifest["config"]));
    let layers: Vec<_> = manifest["layers"].as_array().unwrap().iter().map(blob).collect();
    for (number, layer) in layers.iter().enumerate() {
        let hash = world.command("sh").args(["-c", "gzip -dc <$0 | sha256sum", layer]).succeeds();
        assert_eq!(hash.stderr, "");
        assert_eq!(config["rootfs"]["diff_ids"][number], format!("sha256:{}", &hash.stdout[..64]));
    }
    Image { config, layers }
}

impl Image {
    fn variable(&self, name: &str) -> Option<&str> {
        let all = self.config["config"]["Env"].as_array().unwrap().iter();
        all.filter_map(Value::as_str)
            .find_map(|variable| variable.strip_prefix(name)?.strip_prefix('='))
    }
}

#[test]
fn an_image_runs_with_nothing_from_the_host() {
    let world = world();
    world.install(MANIFEST).succeeds();
    let image = image(&world);
    assert_eq!(image.variable("DATA"), Some("/opt/profile/data"));
    assert_eq!(image.variable("NVIDIA_VISIBLE_DEVICES"), None);
    world.command("mkdir").args(["root"]).succeeds();
    for layer in &image.layers {
        world.command("tar").args(["xpf", layer, "-C", "root"]).succeeds();
    }
    let mode = fs_err::metadata(world.project().join("root/tmp")).unwrap().permissions().mode();
    assert_eq!(mode & 0o7777, 0o1777);
    let script = format!("PATH={}; small; id -un", image.variable("PATH").unwrap());
    let inside = ["--map-root-user", "--root=root", "/bin/sh", "-ec", &script];
    assert_eq!(world.command("unshare").args(inside).succeeds().stdout, "1\nroot\n");
    // NVIDIA's hook adds the driver only to a cache that is there.
    assert!(world.read("root/etc/ld.so.cache").starts_with("glibc-ld.so.cache"));
}

#[test]
fn a_small_change_keeps_the_base_and_cuda() {
    let world = world();
    world.install(&format!("{MANIFEST}cudatoolkit = '*'")).succeeds();
    let before = image(&world);
    assert_eq!(before.config["history"][1]["created_by"], "cudatoolkit-10.1.243");
    assert_eq!(before.variable("NVIDIA_VISIBLE_DEVICES"), Some("all"));
    assert_eq!(before.variable("NVIDIA_DRIVER_CAPABILITIES"), Some("compute,utility"));
    assert_eq!(before.variable("NVIDIA_REQUIRE_CUDA"), Some("cuda>=10.1"));
    world.mlpkg(["install", "small@2"]).succeeds();
    mlpkg::disk::remove_tree(&world.store().join("cache")).unwrap();
    let after = image(&world);
    assert_eq!(before.layers[..2], after.layers[..2]);
    assert_ne!(before.layers[2], after.layers[2]);
}

#[test]
fn two_stores_give_the_same_bytes() {
    let world = world();
    let export = || {
        world.install(MANIFEST).succeeds();
        world.mlpkg(["export", "--oci", "image.tar"]).succeeds();
        Sha256::of_file(&world.project().join("image.tar")).unwrap()
    };
    let first = export();
    assert_eq!(export(), first);
    remove_store(&world);
    world.set_env("MLPKG_HOME", world.path("another/store"));
    world.set_env("RAYON_NUM_THREADS", "1");
    assert_eq!(export(), first);
}

#[test]
fn a_prefix_that_cannot_follow_an_export_is_the_images_own() {
    let world = world();
    (world.conda("a", "1").file("text", PLACEHOLDER).placeholder("text"))
        .file("binary", format!("{PLACEHOLDER}/lib\0"))
        .binary_placeholder("binary", PLACEHOLDER)
        .publish();
    world.install(&format!("{MANIFEST}a = '1'")).succeeds();
    for layer in image(&world).layers.iter().skip(1) {
        world.command("tar").args(["xf", layer]).succeeds();
    }
    assert_eq!(world.read("opt/profile/text"), "/opt/profile");
    assert!(world.read("opt/profile/binary").starts_with("/opt/profile/lib\0"));
}
