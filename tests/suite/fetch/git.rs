//! Repositories on a plain web server, which cannot make shallow clones.

use crate::support::World;
use crate::support::server::Server;

/// A project that is its own build backend, and whose version tells the commit.
const BACKEND: &str = r#"
import zipfile
def build_wheel(folder, *args, **options):
    version = open("version").read().strip()
    name, info = f"demo-{version}-py3-none-any.whl", f"demo-{version}.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: demo\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"#;

const HISTORY: &str =
    "cd repo; git init -q -b trunk; git config user.name a; git config user.email a@b
    commit() { echo $1 > version; git add .; git commit -qm $1; }
    commit 1; git tag -am first v1
    git checkout -qb feature/x; commit 2; git rev-parse HEAD; commit 3
    git checkout -q --detach; commit 4; git update-ref refs/pull/7/head HEAD
    git checkout -q trunk; commit 5; git update-server-info";

#[test]
fn branches_tags_and_commits_need_no_shallow_clone() {
    let world = crate::sdist::world();
    let system = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']";
    world.write("repo/pyproject.toml", system);
    world.write("repo/backend.py", BACKEND);
    let commit = world.command("sh").args(["-ec", HISTORY]).succeeds().stdout;
    let server = Server::serve(&world.project().join("repo"));
    let lock = |world: &World, rev: &str| {
        world.manifest(&format!(
            "pypi.demo = {{ git = '{}', rev = '{rev}' }}",
            server.url_of(".git")
        ));
        world.mlpkg(["lock"])
    };
    for (rev, version) in [
        ("v1", 1),
        (&commit[..8], 2),
        ("feature/x", 3),
        (commit.trim(), 2),
        ("refs/pull/7/head", 4),
        ("HEAD", 5),
        ("feature/x~1", 2),
        ("trunk", 5),
    ] {
        lock(&world, rev).succeeds();
        assert!(world.read("mlpkg.lock").contains(&format!("version = \"{version}\"")), "{rev}");
    }
    lock(&world, "absent").fails().says("cannot get `absent`").says("no branch or tag");
}
