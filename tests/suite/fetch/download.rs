use std::io::Read;
use std::time::{Duration, Instant};

use mlpkg::formats::digest::Sha256;

use super::{LOGIN_PAGE, Site, fails_with, get, noise};
use crate::support::server::Fault;

#[test]
fn finish_reads_what_the_reader_left() {
    let (site, file) = (Site::new(), noise(100_000));
    let url = site.put("f", &file);
    let mut download = site.fetcher().download(&url, Sha256::of(&file)).unwrap();
    assert_eq!(download.size(), Some(100_000));
    download.read_exact(&mut [0; 10]).unwrap();
    download.finish().unwrap();
    assert_eq!(site.server.log()[0].header("accept-encoding"), Some("identity"));
    assert_eq!(site.fetcher().sha256_of(&url).unwrap(), Sha256::of(&file));
}

#[test]
fn a_cut_resumes_where_it_stopped() {
    let (site, file) = (Site::new(), noise(100_000));
    site.server.script("/f", [Fault::Cut(90_000), Fault::status(503)]);
    get(&site.fetcher(), &site.put("f", &file), &file).unwrap();
    let last = site.server.log().pop().unwrap();
    assert_eq!(last.header("range"), Some("bytes=90000-"));
    assert!(last.header("if-range").is_some());
}

#[test]
fn progress_renews_the_retries() {
    let (site, file) = (Site::new(), noise(100_000));
    site.server.always("/f", Fault::Cut(10_000));
    get(&site.fetcher(), &site.put("f", &file), &file).unwrap();
    assert_eq!(site.server.requests().len(), 10);
}

#[test]
fn an_ignored_range_is_skipped_through() {
    let (site, file) = (Site::new(), noise(100_000));
    site.server.set_ranges(false);
    site.server.script("/f", [Fault::Cut(90_000), Fault::Cut(50)]);
    get(&site.fetcher(), &site.put("f", &file), &file).unwrap();
}

#[test]
fn a_stall_resumes() {
    let (mut site, file) = (Site::new(), noise(100_000));
    site.settings.network.stall_timeout = Duration::from_millis(300);
    site.settings.network.retries = 100;
    site.server.script("/f", [Fault::Stall(1000)]);
    get(&site.fetcher(), &site.put("f", &file), &file).unwrap();
    assert!(site.server.requests().len() > 1);
}

#[test]
fn a_lasting_cut_is_reported_by_finish() {
    let (site, file) = (Site::new(), noise(100_000));
    site.server.set_ranges(false);
    site.server.always("/f", Fault::Cut(90_000));
    let outcome = get(&site.fetcher(), &site.put("f", &file), &file);
    fails_with(outcome, &["/f", "the connection failed", "hint: check the network"]);
    assert_eq!(site.server.requests().len(), 3);
}

#[test]
fn busy_servers_are_retried_but_not_for_ever() {
    let site = Site::new();
    let url = site.put("f", "data");
    let busy = |code, when: &str| Fault::Status(code, vec![("Retry-After", when.into())]);
    site.server.script("/f", [busy(429, "1"), busy(503, "Sun, 06 Nov 1994 08:49:37 GMT")]);
    let start = Instant::now();
    get(&site.fetcher(), &url, "data").unwrap();
    assert!(start.elapsed() >= Duration::from_secs(1), "it did not wait as it was asked to");
    site.server.always("/f", Fault::status(502));
    fails_with(get(&site.fetcher(), &url, "data"), &["502 Bad Gateway", "hint: try again later"]);
    assert_eq!(site.server.requests().len(), 6);
}

#[test]
fn a_part_or_an_empty_answer_does_not_pass_for_the_file() {
    let site = Site::new();
    for code in [202, 204, 206, 304] {
        site.server.always("/f", Fault::status(code));
        let hashed = site.fetcher().sha256_of(&site.server.url_of("f"));
        fails_with(hashed, &[&format!("answered {code}")]);
    }
}

#[test]
fn a_missing_file_is_not_retried() {
    let site = Site::new();
    fails_with(
        get(&site.fetcher(), &site.server.url_of("f"), ""),
        &["/f", "no such file", "hint:"],
    );
    assert_eq!(site.server.requests().len(), 1);
}

#[test]
fn a_wrong_hash_names_the_file_and_both_hashes() {
    let site = Site::new();
    let (good, bad) = (Sha256::of("good").to_string(), Sha256::of("bad").to_string());
    let outcome = get(&site.fetcher(), &site.put("a.whl", "bad"), "good");
    fails_with(outcome, &["a.whl", &good, &bad, "hint:"]);
}

#[test]
fn a_login_page_is_recognised() {
    let site = Site::new();
    let url = site.put("a.whl", LOGIN_PAGE);
    fails_with(get(&site.fetcher(), &url, "good"), &["login page", "hint: log in"]);
    fails_with(site.fetcher().sha256_of(&url), &["login page"]);
}

#[test]
fn a_body_that_changes_is_refused() {
    let (site, file) = (Site::new(), noise(100_000));
    let url = site.put("f", &file);
    let faults = [Fault::Cut(50_000), Fault::Body(vec![7; 100_000])];
    site.server.script("/f", faults.clone());
    fails_with(get(&site.fetcher(), &url, &file), &["changed on the server"]);
    site.server.script("/f", faults);
    fails_with(site.fetcher().sha256_of(&url), &["changed on the server"]);
}

#[test]
fn redirects_may_not_loop_or_reach_local_files() {
    let site = Site::new();
    site.put("f", "data");
    site.server.always("/loop", Fault::Redirect("loop".into()));
    site.server.always("/local", Fault::Redirect(format!("{}f", site.folder_url())));
    let fetch = |path| get(&site.fetcher(), &site.server.url_of(path), "data");
    fails_with(fetch("loop"), &["more than 10 times"]);
    fails_with(fetch("local"), &["no HTTP URL"]);
}

#[test]
fn offline_reads_only_folders() {
    let site = Site::new();
    fails_with(get(&site.offline(), &site.put("f", "data"), "data"), &["hint:", "--offline"]);
    get(&site.offline(), &site.folder_url().join("f").unwrap(), "data").unwrap();
    assert!(site.server.requests().is_empty());
}

#[test]
fn sources_come_from_the_mirror_alone_or_else_the_first_url_that_answers() {
    let mut site = Site::new();
    let hash = Sha256::of("source");
    let urls = [site.server.url_of("gone"), site.put("there", "source")];
    site.fetcher().download_source(&urls, hash).unwrap().finish().unwrap();
    fails_with(site.fetcher().download_source(&urls[..1], hash), &["/gone", "MLPKG_SOURCE_MIRROR"]);

    site.settings.source_mirror = Some(site.folder_url());
    fails_with(site.fetcher().download_source(&urls, hash), &[&hash.to_string()]);
    site.put(&hash.to_string(), "source");
    site.fetcher().download_source(&urls, hash).unwrap().finish().unwrap();
    assert_eq!(site.server.requests(), ["/gone", "/there", "/gone"]);
}
