//! One lock for conda and PyPI, made for the manifest's target.

use crate::support::{World, host_python};

/// The names of the files that the lock of `manifest` pins.
#[track_caller]
fn locked(world: &World, manifest: &str) -> Vec<String> {
    world.manifest(manifest);
    world.mlpkg(["lock"]).succeeds();
    let lock = world.read("mlpkg.lock");
    let files = lock.lines().filter_map(|line| line.strip_prefix("file = "));
    files.map(|file| file.trim_matches('"').into()).collect()
}

#[track_caller]
fn locked_wheels(world: &World, manifest: &str) -> Vec<String> {
    locked(world, manifest).into_iter().filter(|file| file.ends_with(".whl")).collect()
}

/// A conda package that holds the PyPI project `project`.
fn publish_library(world: &World, name: &str, project: &str, version: &str) {
    let library = world.conda(name, version).noarch();
    let library = library.file(&format!("site-packages/{project}.py"), "origin = 'conda'");
    library.file(&format!("site-packages/{project}-{version}.dist-info/METADATA"), "").publish();
}

#[test]
fn the_target_decides_and_not_this_machine() {
    let world = World::new();
    world.conda("a", "1").publish();
    world.conda("a", "2").depends("__glibc >=2.28").publish();
    world.conda("a", "3").depends("__cuda >=11").depends("__glibc >=2.99").publish();
    for (target, file) in [
        ("glibc = '2.17'", "a-1-0.conda"),
        ("glibc = '2.99'", "a-2-0.conda"),
        ("glibc = '2.99'\ncuda = '11.2'", "a-3-0.conda"),
    ] {
        let _ = fs_err::remove_file(world.project().join("mlpkg.lock"));
        assert_eq!(locked(&world, &format!("[target]\n{target}\n[packages]\na = '*'")), [file]);
    }
    world.install("[packages]\na = '3'").fails().says("under [target]");
}

#[test]
fn wheels_fit_the_targets_python_platform_and_glibc() {
    let world = World::new();
    for version in ["2.7.15", "3.7.5", "3.13.1"] {
        world.conda("python", version).field("subdir", "linux-64").publish();
        world.conda("python", version).field("subdir", "linux-aarch64").publish();
    }
    let cases = [
        ("2.7", "linux-64", "2.17", "cp27-cp27mu-manylinux1_x86_64"),
        ("3.7", "linux-64", "2.17", "cp37-cp37m-manylinux2014_x86_64"),
        ("3.7", "linux-64", "2.28", "cp37-cp37m-manylinux_2_28_x86_64"),
        ("3.7", "linux-aarch64", "2.17", "cp37-cp37m-manylinux2014_aarch64"),
        ("3.13", "linux-64", "2.17", "cp39-abi3-manylinux2014_x86_64"),
    ];
    let decoys = ["cp27-cp27m-manylinux1_x86_64", "cp313-cp313-musllinux_1_1_x86_64"];
    for tag in decoys.into_iter().chain(cases.map(|(.., tag)| tag)) {
        world.wheel("w", "1").tag(tag).publish();
    }
    for (python, platform, glibc, tag) in cases {
        let manifest = format!(
            "platforms = ['{platform}']\ntarget.glibc = '{glibc}'\n\
             packages.python = '{python}'\npypi.w = '*'"
        );
        assert_eq!(locked_wheels(&world, &manifest), [format!("w-1-{tag}.whl")]);
    }
}

#[test]
fn markers_extras_yanks_and_requires_python_are_obeyed() {
    let world = World::new();
    world.conda("python", "2.7.15").publish();
    let app = world.wheel("app", "1+cu100").depends("old (>=1.0.*); python_version < '3'");
    let app = app.depends("new; python_version >= '3'").depends("gpu; extra == 'gpu'");
    app.depends("docs; extra == 'docs'").publish();
    world.wheel("gpu", "1").publish();
    world.wheel("old", "1").publish();
    world.wheel("old", "2").yanked().publish();
    world.wheel("old", "3").requires_python(">=3.6").publish();
    let wheels = locked_wheels(&world, "[pypi]\napp = { version = '==1', extras = ['gpu'] }");
    let stems: Vec<_> =
        wheels.iter().map(|wheel| wheel.trim_end_matches("-py2.py3-none-any.whl")).collect();
    assert_eq!(stems, ["app-1+cu100", "gpu-1", "old-1"]);
}

#[test]
fn what_conda_provides_counts_as_installed_under_its_pypi_name() {
    let world = World::new();
    world.python().publish();
    publish_library(&world, "pytorch", "torch", "1.11");
    world.wheel("torch", "2.0").publish();
    world.wheel("vision", "1").depends("torch>=1").publish();
    world.wheel("vision", "2").depends("torch>=3").publish();
    let wheels = locked_wheels(&world, "packages.pytorch = '*'\npypi.vision = '*'");
    assert_eq!(wheels, ["vision-1-py2.py3-none-any.whl"]);
}

#[test]
fn a_project_has_one_owner() {
    let world = World::new();
    world.python().publish();
    publish_library(&world, "six", "six", "2");
    world.conda("easy", "1").depends("six").publish();
    world.conda("strict", "1").depends("six >=2").publish();
    world.wheel("six", "1").file("six.py", "origin = 'pypi'").publish();

    world.install("packages.six = '*'\npypi.six = '==1'").fails().says("asks for both");
    world.install("packages.strict = '*'\npypi.six = '==1'").fails().says("strict needs six >=2");
    world.install("packages.easy = '*'\npypi.six = '==1'").succeeds().says("replaces six 2");
    assert_eq!(world.sh("python -c 'import six; print(six.origin)'"), "pypi");
    let site_packages = world.profile().join(&host_python().site_packages);
    assert!(!site_packages.join("six-2.dist-info").exists());
}

#[test]
fn binary_wheels_bring_the_libraries_that_they_take_for_granted() {
    let world = World::new();
    world.python().publish();
    for name in ["libgcc-ng", "libstdcxx-ng", "zlib"] {
        world.conda(name, "1").publish();
    }
    world.wheel("pure", "1").publish();
    let tag = format!("py3-none-manylinux2014_{}", std::env::consts::ARCH);
    world.wheel("binary", "1").tag(&tag).publish();
    assert_eq!(locked(&world, "pypi.pure = '*'").len(), 2);
    let files = locked(&world, "pypi.binary = '*'");
    for file in ["libgcc-ng-1-0.conda", "libstdcxx-ng-1-0.conda", "zlib-1-0.conda"] {
        assert!(files.iter().any(|pinned| pinned == file), "{files:?}");
    }
}

#[test]
fn a_lock_is_the_same_through_every_mirror() {
    let world = World::new();
    world.python().publish();
    world.wheel("w", "1").publish();
    locked(&world, "pypi.w = '*'");
    let from_folder = world.read("mlpkg.lock");
    fs_err::remove_file(world.project().join("mlpkg.lock")).unwrap();
    world.serve();
    locked(&world, "pypi.w = '*'");
    assert_eq!(world.read("mlpkg.lock"), from_folder);
    assert!(!from_folder.contains("://"), "{from_folder}");
    assert_eq!(world.objects(), [""; 0]);
}

#[test]
fn pins_stay_while_they_fit() {
    let world = World::new();
    world.python().publish();
    let publish = |version| {
        world.conda("a", version).publish();
        world.wheel("w", version).publish();
    };
    publish("1");
    let mut before = locked(&world, "packages.a = '*'\npypi.w = '*'");
    publish("2");
    world.conda("b", "1").publish();
    before.insert(1, "b-1-0.conda".into());
    assert_eq!(locked(&world, "packages = { a = '*', b = '*' }\npypi.w = '*'"), before);
}

#[test]
fn an_earlier_channel_hides_a_later_one() {
    let world = World::new();
    world.conda("a", "1").channel("lab").script("bin/a", "echo lab").publish();
    world.conda("a", "2").publish();
    world.install("channels = ['lab', 'conda-forge']\npackages.a = '*'").succeeds();
    assert_eq!(world.sh("a"), "lab");
}

#[test]
fn a_failure_names_the_cause_and_a_way_out() {
    let world = World::new();
    world.conda("openssl", "1.0").publish();
    world.conda("openssl", "1.1").publish();
    world.conda("python", "3.7.5").depends("openssl >=1.1").publish();
    world.conda("git", "2.17").depends("openssl 1.0.*").publish();
    let output = world.install("packages = { python = '3.7.5', git = '2.17' }").fails();
    output.says("git needs openssl 1.0.*, python needs openssl >=1.1").says("tool:git@2.17");
    world.install("packages.pyhton = '*'").fails().says("did you mean `python`?");
    world.install("pypi.absent = '*'").fails().says("absent");
    world.install("\n[pakages]").fails().says("mlpkg.toml").says("line 2");
}

#[test]
fn a_date_gives_the_versions_of_its_time() {
    let world = World::new();
    world.python().field("timestamp", serde_json::Value::Null).publish();
    let mut files = Vec::new();
    for (version, milliseconds, uploaded) in [
        ("1", 1_500_000_000_000_u64, "2021-03-01T22:00:00Z"),
        ("2", 1_700_000_000_000, "2021-03-02T01:00:00Z"),
    ] {
        world.conda("a", version).field("timestamp", milliseconds).publish();
        let wheel = world.wheel("b", version).publish();
        let name = wheel.file_name().unwrap().to_str().unwrap();
        let url = format!("../../files/{name}");
        files.push(serde_json::json!({ "filename": name, "url": url, "hashes": {}, "upload-time": uploaded }));
    }
    let page = serde_json::json!({ "meta": { "api-version": "1.1" }, "name": "b", "files": files });
    world.write(world.mirror().join("pypi/simple/b/index.html"), page.to_string());
    for (date, version) in [("2021-03-01", "1"), ("2024-01-01", "2")] {
        world.manifest(&format!("exclude-newer = {date}\npackages.a = '*'\npypi.b = '*'"));
        world.mlpkg(["update"]).succeeds();
        let lock = world.read("mlpkg.lock");
        for name in ["a", "b"] {
            assert!(
                lock.contains(&format!("name = \"{name}\"\nversion = \"{version}\"")),
                "{lock}"
            );
        }
    }
}

#[test]
fn the_cuda_package_and_the_target_stand_in_for_each_other() {
    let world = World::new();
    for (name, version) in
        [("cudatoolkit", "10.1"), ("cuda-version", "12.4"), ("cuda-libraries", "12.4")]
    {
        world.conda(name, version).publish();
    }
    world.conda("framework", "1").publish();
    world.conda("framework", "2").depends("__cuda").publish();
    let locked = |manifest: &str| {
        world.manifest(manifest);
        world.mlpkg(["update"]).succeeds();
        world.read("mlpkg.lock")
    };
    assert!(locked("packages = { framework = '*' }").contains("framework-1"));
    assert!(locked("packages = { framework = '*', cuda = '10.1' }").contains("framework-2"));
    assert!(locked("target.cuda = '10.2'\npackages.cuda = '*'").contains("cudatoolkit-10.1"));
    assert!(locked("target.cuda = '12.6'\npackages.cuda = '>=10'").contains("cuda-libraries-12.4"));
    world.install("packages.cuda = '*'").fails().says("set `cuda` under [target]");
}

#[test]
fn a_dependency_takes_over_only_the_unnamed_project_that_does_not_fit() {
    let world = World::new();
    world.python().publish();
    for name in ["tight", "fine"] {
        let metadata = format!("site-packages/{name}-2.dist-info/METADATA");
        world.conda(name, "2").noarch().depends("python").file(&metadata, "").publish();
        world.wheel(name, "1").publish();
        world.wheel(name, "2").publish();
    }
    world.conda("app", "1").depends("tight").depends("fine").publish();
    world.wheel("user", "1").depends("tight<2").depends("fine").publish();
    world
        .install("packages.app = '*'\npypi.user = '*'")
        .succeeds()
        .says("tight 1 from PyPI replaces")
        .never_says("fine 2 from");
    world.install("packages.tight = '*'\npypi.user = '*'").fails().says("tight");
}

#[test]
fn no_secret_reaches_a_lock_or_a_message() {
    let world = World::new();
    assert_eq!(
        mlpkg::formats::lock::channel_name("https://a.example/t/SECRET/b?token=SECRET"),
        "b"
    );
    for line in [
        "channels = ['http://bob:SECRET@127.0.0.1/c']",
        "chanels = ['http://bob:SECRET@127.0.0.1/c']",
    ] {
        world.install(line).fails().never_says("SECRET");
    }
}

#[test]
fn adding_a_project_downloads_nothing_that_is_installed() {
    let world = World::new();
    let server = world.serve();
    server.set_ranges(false);
    world.python().publish();
    let metadata = "site-packages/c-1.dist-info/METADATA";
    world.conda("c", "1").noarch().depends("python").file(metadata, "").publish();
    world.wheel("large", "1").depends("c").publish();
    world.wheel("small", "1").publish();
    world.install("packages.c = '*'\npypi.large = '*'").succeeds();
    // As for whoever got the lock from a colleague.
    fs_err::remove_dir_all(world.store().join("cache")).unwrap();

    let before = server.requests().len();
    world.mlpkg(["install", "pypi:small"]).succeeds();
    let mut packages = server.requests().split_off(before);
    packages.retain(|path| path.ends_with(".whl") || path.ends_with(".conda"));
    packages.dedup();
    assert_eq!(packages, ["/pypi/files/small-1-py2.py3-none-any.whl"]);
}
