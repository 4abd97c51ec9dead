use anyhow::Result;
use mlpkg::fetch::{Fetcher, ProjectFile};
use mlpkg::formats::digest::Sha256;
use serde_json::json;

use super::{LOGIN_PAGE, Site, fails_with, noise, zip_of};
use crate::support::server::{Fault, Server};

const PAGE: &str = "simple/a/index.html";
const WHEEL: &str = "a-1-py3-none-any.whl";
const METADATA: &[u8] = b"Name: a\nVersion: 1\n";

fn files(fetcher: &Fetcher) -> Result<Option<Vec<ProjectFile>>> {
    fetcher.project_files(&fetcher.pypi_index()?, &"A".parse()?)
}

fn names(fetcher: &Fetcher) -> Vec<String> {
    files(fetcher).unwrap().unwrap().into_iter().map(|file| file.name).collect()
}

/// Publishes a large wheel whose link has these attributes.
fn wheel(site: &Site, attributes: &str) -> ProjectFile {
    let bytes = zip_of(&[
        ("a-1.dist-info/METADATA", METADATA),
        ("a/data", &noise(3 << 20)),
        ("z-1.dist-info/METADATA", b"vendored"),
    ]);
    site.put(WHEEL, &bytes);
    site.put(PAGE, format!("<a href=../../{WHEEL}#sha256={} {attributes}>", Sha256::of(bytes)));
    files(&site.fetcher()).unwrap().unwrap().remove(0)
}

#[test]
fn untidy_html_is_read() {
    let (site, hash) = (Site::new(), Sha256::of("x"));
    let other = Server::serve(&site.folder()).url_of("a-2.zip?x=1&y=2");
    let (escaped, local) = (other.as_str().replace('&', "&amp;"), site.folder_url());
    let page = format!(
        r#"<meta name="pypi:repository-version" content="1.9"><a href="../">up</a><a name=top>
        <!-- <a href="comment.whl"> --><script>"<a href='script.whl'>"</script>
        <A HREF='/f/a-1%2Bcu100.whl#sha256={hash}' data-requires-python="&gt;=3.6,&#60;4"
           data-core-metadata=sha256={hash} data-dist-info-metadata=false data-yanked>a-1+cu..&gt;<br>
        <a href="{escaped}#md5=00" data-yanked="it's &quot;bad&quot;" data-dist-info-metadata="true">
        <a href=a-3.zip></a><a href="{local}a-4.zip"><a href="..%2Fa-5.zip">"#
    );
    site.put(PAGE, page);
    let [first, second, third] = &files(&site.fetcher()).unwrap().unwrap()[..] else { panic!() };
    let expected = ProjectFile {
        name: "a-1+cu100.whl".into(),
        url: site.server.url_of("f/a-1%2Bcu100.whl"),
        sha256: Some(hash),
        size: None,
        requires_python: Some(">=3.6,<4".into()),
        yanked: Some(String::new()),
        uploaded: None,
        has_metadata_file: true,
        metadata_sha256: Some(hash),
    };
    assert_eq!(*first, expected);
    assert_eq!((&second.url, second.sha256, second.has_metadata_file), (&other, None, true));
    assert_eq!(second.yanked.as_deref(), Some("it's \"bad\""));
    assert_eq!((third.yanked.as_ref(), third.has_metadata_file), (None, false));
}

#[test]
fn json_is_preferred_and_read() {
    let (site, hash) = (Site::new(), Sha256::of("x"));
    let page = json!({"meta": {"api-version": "1.1"}, "files": [
        {"filename": "a-1.whl", "url": "../../a-1.whl", "hashes": {"sha256": hash}, "size": 7,
         "requires-python": ">=3", "yanked": "bad", "upload-time": "2020-01-02T03:04:05.123456Z",
         "core-metadata": {"sha256": hash}, "dist-info-metadata": false},
        {"filename": "a-2.whl", "url": "a-2.whl", "hashes": {}, "requires-python": null,
         "yanked": false, "dist-info-metadata": true},
    ]});
    site.put(PAGE, page.to_string());
    site.server.always("/simple/a/", Fault::Gzip);
    let [first, second] = &files(&site.fetcher()).unwrap().unwrap()[..] else { panic!() };
    let expected = ProjectFile {
        name: "a-1.whl".into(),
        url: site.server.url_of("a-1.whl"),
        sha256: Some(hash),
        size: Some(7),
        requires_python: Some(">=3".into()),
        yanked: Some("bad".into()),
        uploaded: "2020-01-02T03:04:05.123456Z".parse().ok(),
        has_metadata_file: true,
        metadata_sha256: Some(hash),
    };
    assert_eq!(*first, expected);
    assert_eq!(
        (second.sha256, second.yanked.as_ref(), second.has_metadata_file),
        (None, None, true)
    );
    let accept = site.server.log()[0].header("accept").unwrap().to_owned();
    assert!(accept.starts_with("application/vnd.pypi.simple.v1+json, application/"), "{accept}");
}

#[test]
fn links_resolve_against_the_last_redirect_or_the_base() {
    let site = Site::new();
    site.server.always("/simple/a/", Fault::Redirect("/moved/a/".into()));
    let link = |fetcher| files(&fetcher).unwrap().unwrap().remove(0).url;
    site.put("moved/a/index.html", "<a href=../a-1.zip>");
    assert_eq!(link(site.fetcher()), site.server.url_of("moved/a-1.zip"));
    assert_eq!(link(site.offline()), site.server.url_of("moved/a-1.zip"));
    site.put("moved/a/index.html", "<base href=../files/><a href=a-1.zip>");
    assert_eq!(link(site.fetcher()), site.server.url_of("moved/files/a-1.zip"));
}

#[test]
fn newer_formats_and_login_pages_are_refused() {
    let site = Site::new();
    for (page, reason) in [
        ("<meta name=pypi:repository-version content=2.0>", "version 2.0"),
        (r#"{"meta": {"api-version": "2.0"}}"#, "version 2.0"),
        (LOGIN_PAGE, "login page"),
        ("<html><script src=sso.js></script>", "login page"),
        ("<meta http-equiv=Refresh content='0; url=/sso'>", "login page"),
    ] {
        site.put(PAGE, page);
        fails_with(files(&site.fetcher()), &["/simple/a/", reason]);
    }
}

#[test]
fn pages_are_revalidated_and_kept_for_offline() {
    let site = Site::new();
    fails_with(files(&site.offline()), &["--offline"]);
    assert_eq!(files(&site.fetcher()).unwrap(), None);
    assert_eq!(files(&site.offline()).unwrap(), None);
    site.put(PAGE, "<a href=a-1.zip>");
    site.server.script("/simple/a/", [Fault::Cut(3), Fault::status(500)]);
    assert_eq!(names(&site.fetcher()), ["a-1.zip"]);
    assert_eq!(names(&site.fetcher()), ["a-1.zip"]);
    assert!(site.server.log().pop().unwrap().header("if-none-match").is_some());
    site.put(PAGE, "<a href=a-2.zip>");
    assert_eq!(names(&site.offline()), ["a-1.zip"]);
    assert_eq!(names(&site.fetcher()), ["a-2.zip"]);
}

#[test]
fn a_damaged_cache_is_refilled() {
    let site = Site::new();
    let file = wheel(&site, "");
    site.fetcher().wheel_metadata(&file, || None).unwrap();
    for entry in walkdir::WalkDir::new(site.cache()) {
        let path = entry.unwrap().into_path();
        if path.is_file() && path.extension().is_none() {
            fs_err::write(path, [0; 40]).unwrap();
        }
    }
    assert_eq!(names(&site.fetcher()), [WHEEL]);
    assert_eq!(site.fetcher().wheel_metadata(&file, || None).unwrap(), METADATA);
}

#[test]
fn a_folder_is_an_index() {
    let mut site = Site::new();
    site.settings.pypi_index = site.folder_url().join("simple").unwrap();
    assert_eq!(files(&site.offline()).unwrap(), None);
    assert_eq!(
        site.offline().wheel_metadata(&wheel(&site, "data-core-metadata=true"), || None).unwrap(),
        METADATA
    );
    assert!(site.server.requests().is_empty());
}

#[test]
fn a_metadata_file_is_checked_and_kept() {
    let site = Site::new();
    let file = wheel(&site, &format!("data-core-metadata=sha256={}", Sha256::of(METADATA)));
    site.put(&format!("{WHEEL}.metadata"), "tampered");
    fails_with(site.fetcher().wheel_metadata(&file, || None), &[".metadata has the wrong SHA-256"]);
    site.put(&format!("{WHEEL}.metadata"), METADATA);
    assert_eq!(site.fetcher().wheel_metadata(&file, || None).unwrap(), METADATA);
    assert_eq!(site.offline().wheel_metadata(&file, || None).unwrap(), METADATA);
    assert!(!site.server.requests().contains(&format!("/{WHEEL}")));
}

#[test]
fn without_a_metadata_file_a_few_ranges_do() {
    let site = Site::new();
    let file = wheel(&site, "data-core-metadata=true");
    assert_eq!(site.fetcher().wheel_metadata(&file, || None).unwrap(), METADATA);
    let mut log = site.server.log();
    log.retain(|request| request.path.ends_with(".whl"));
    assert!(
        log.len() <= 4 && log.iter().all(|request| request.header("range").is_some()),
        "{log:?}"
    );
}

#[test]
fn without_ranges_the_whole_wheel_is_fetched() {
    let site = Site::new();
    let file = wheel(&site, "");
    site.server.script(&format!("/{WHEEL}"), [Fault::status(501)]);
    assert_eq!(site.fetcher().wheel_metadata(&file, || None).unwrap(), METADATA);
    site.server.set_ranges(false);
    let unhashed = ProjectFile { sha256: None, ..file.clone() };
    assert_eq!(site.fetcher().wheel_metadata(&unhashed, || None).unwrap(), METADATA);
    let replaced = ProjectFile { sha256: Some(Sha256::of("other")), ..file };
    fails_with(site.fetcher().wheel_metadata(&replaced, || None), &["wrong SHA-256"]);
}
