//! Credentials, followed through whole commands.

use mlpkg::formats::digest::Sha256;
use walkdir::WalkDir;

use crate::support::server::{Fault, Server};
use crate::support::{Run, SUBDIR, World};

const SECRET: &str = "s3cret";

#[track_caller]
fn discreetly(run: Run, status: i32) -> String {
    let output = run.exits(status).never_says(SECRET);
    assert!(!output.stdout.contains(SECRET), "{}", output.stdout);
    output.stderr
}

/// In no name, link or file.
#[track_caller]
fn assert_absent_from(world: &World, folders: &[&str]) {
    for entry in folders.iter().flat_map(|folder| WalkDir::new(world.path(folder))) {
        let path = entry.unwrap().into_path();
        let names = format!("{path:?} {:?}", fs_err::read_link(&path).ok());
        let bytes = [names.into_bytes(), fs_err::read(&path).unwrap_or_default()].concat();
        assert!(memchr::memmem::find(&bytes, SECRET.as_bytes()).is_none(), "it is in {path:?}");
    }
}

#[test]
fn a_mirrors_credentials_reach_no_output_and_no_file() {
    let world = World::new();
    world.seed();
    world.python().publish();
    world.wheel("w", "1").file("w.py", "").publish();
    let sha256 = Sha256::of("source");
    world.write(world.mirror().join(format!("sources/{sha256}")), "source");
    let recipe = format!(
        "name = 'a'\nversion = '1'\n[[source]]\nmanual = ''\nsha256 = '{sha256}'\npath = 'file'\n\
         [build]\nscript = 'env; env > $PREFIX/variables'"
    );
    world.write("pkgs/a.toml", recipe);
    world.manifest("packages.a = { source = true }\npypi.w = '*'");

    let (server, proxy) = (world.serve(), Server::proxy());
    let top = format!("/t/{SECRET}");
    fs_err::create_dir(world.mirror().join("t")).unwrap();
    fs_err::os::unix::fs::symlink("..", world.mirror().join(&top[1..])).unwrap();
    world.use_mirror(&format!("http://{SECRET}:{SECRET}@{}{top}/", server.url().authority()));
    world.set_env("http_proxy", format!("http://me:{SECRET}@{}", proxy.url().authority()));
    let signed = Fault::Redirect(format!("index.html?signature={SECRET}"));
    server.always(&format!("{top}/pypi/simple/w/"), signed);

    let wheel = format!("{top}/pypi/files/w-1-py2.py3-none-any.whl");
    let index = format!("{top}/conda/conda-forge/{SUBDIR}/repodata.json");
    let echo = Fault::Body(format!("not found: {}{top}", server.url()).into());
    for fault in [Fault::status(401), Fault::status(500), Fault::Cut(9), echo] {
        server.script(&index, [fault]);
        discreetly(world.mlpkg(["lock"]), 1);
    }
    discreetly(world.mlpkg(["lock"]), 0);
    server.script(&wheel, [Fault::Body(vec![0])]);
    discreetly(world.mlpkg(["install"]), 1);
    discreetly(world.mlpkg(["install", "absent"]), 1);
    for command in [
        "install",
        "list --json",
        "search python",
        "log",
        "export --zip a.zip",
        "export --tar a.tar.gz",
    ] {
        discreetly(world.mlpkg(command.split(' ')), 0);
    }
    world
        .command("sh")
        .args(["-ec", "unzip -qd zip a.zip; mkdir tar; tar -xf a.tar.gz -C tar"])
        .succeeds();

    assert_absent_from(&world, &["mlpkg", "project", "home", "tmp"]);
    let login = format!("{SECRET}:{SECRET}");
    assert!(
        server.log().iter().all(|request| request.login("authorization") == Some(login.clone()))
    );
    assert!(server.requests().iter().all(|path| path.starts_with(&top)));
}

#[test]
fn no_login_follows_a_redirect_to_another_host() {
    for place in ["url", "machine 127.0.0.1", "default"] {
        let world = World::new();
        let package = world.conda("a", "1").publish();
        let (server, other) = (world.serve(), Server::serve(&world.mirror()));
        if place == "url" {
            world.use_mirror(&format!("http://me:{SECRET}@{}/", server.url().authority()));
        } else {
            world.write(world.path("home/.netrc"), format!("{place} login me password {SECRET}\n"));
        }
        let port = other.url().port().unwrap();
        for file in [package.with_file_name("repodata.json"), package] {
            let path = format!("/{}", file.strip_prefix(world.mirror()).unwrap().display());
            server.always(&path, Fault::Redirect(format!("http://localhost:{port}{path}")));
            other.script(&path, [Fault::Cut(9)]);
        }
        world.install("packages.a = '*'").env("MLPKG_RETRIES", "1").succeeds();
        assert!(
            server.log().iter().all(|request| request.login("authorization").is_some()),
            "{place}"
        );
        assert_eq!(other.log().len(), 4);
        assert!(!format!("{:?}", other.log()).contains("authorization"), "{place}");
    }
}

#[test]
fn a_redirect_cannot_ask_for_the_token() {
    let site = super::Site::new();
    let other = Server::serve(&site.folder());
    site.put("t/***/a/index.html", "<a href=a-1.zip>");
    site.server
        .always(&format!("/t/{SECRET}/a/"), Fault::Redirect(other.url_of("t/***/a/").into()));
    let index = site.server.url_of(&format!("t/{SECRET}"));
    let files = site.fetcher().project_files(&index, &"a".parse().unwrap()).unwrap().unwrap();
    assert!(!files[0].url.as_str().contains(SECRET));
}

#[test]
fn a_manifest_or_a_recipe_with_a_credential_is_refused() {
    let world = World::new();
    let server = world.serve();
    let host = server.url().authority().to_owned();
    let recipe = format!(
        "name = 'a'\nversion = '1'\n[build]\nscript = 'true'\n[[source]]\n\
         url = 'http://me:{SECRET}@{host}/a'\nsha256 = '{}'",
        Sha256::of("")
    );
    world.write("pkgs/a.toml", recipe);
    for (manifest, advice) in [
        (format!("channels = ['http://{SECRET}@{host}/c']"), ".netrc"),
        (format!("channels = ['http://{host}/t/{SECRET}/c']"), "custom_channels"),
        (format!("indexes = ['http://{SECRET}@{host}/']"), ".netrc"),
        (format!("indexes = ['http://me:a/{SECRET}@{host}/']"), "line 1"),
        (format!("pypi.a.git = 'http://{SECRET}@{host}/a'"), ".netrc"),
        (format!("pypi.a = 'http://me:{SECRET}@{host}/a'"), "not a version"),
        ("packages.a.source = true".into(), ".netrc"),
    ] {
        let said = discreetly(world.install(&manifest), 1);
        assert!(said.contains(advice), "{said}");
    }
    discreetly(world.install(""), 0);
    discreetly(world.mlpkg(["install", &format!("pypi:a @ http://{SECRET}@{host}/a-1.zip")]), 1);
    assert_absent_from(&world, &["mlpkg", "project/mlpkg.toml"]);
}

#[test]
fn an_import_leaves_credentials_behind() {
    let world = World::new();
    let at = format!("https://me:{SECRET}@host.invalid");
    for (text, status) in [
        (format!("-i {at}/simple\na @ {at}/a-1.zip\ngit+https://{SECRET}@host.invalid/b.git"), 0),
        (format!("@EXPLICIT\nhttps://host.invalid/t/{SECRET}/c/noarch/a-1-0.conda"), 0),
        (format!("channels: ['{at}/t/{SECRET}/c']\ndependencies: [a]"), 0),
        (format!("a b {at}/a"), 1),
    ] {
        world.write(world.path("given"), text);
        discreetly(world.mlpkg(["init", "--offline", "--from", "../given"]), status);
        assert_absent_from(&world, &["project"]);
        let _ = fs_err::remove_file(world.project().join("mlpkg.toml"));
    }
}
