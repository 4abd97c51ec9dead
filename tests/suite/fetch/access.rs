//! TLS, proxies and logins.

use url::Url;

use super::{Site, fails_with, get};
use crate::support::server::{Fault, Server};

fn with_login(url: &Url, login: &str) -> Url {
    url.as_str().replacen("://", &format!("://{login}@"), 1).parse().unwrap()
}

fn logins(server: &Server) -> Vec<String> {
    server.log().iter().map(|request| request.login("authorization").unwrap_or_default()).collect()
}

#[test]
fn tls_needs_a_trusted_certificate_from_a_file_or_a_folder() {
    let mut site = Site::new();
    site.put("f", "data");
    let (server, certificate) = Server::serve_tls(&site.folder());
    fails_with(get(&site.fetcher(), &server.url_of("f"), "data"), &["hint:", "SSL_CERT_FILE"]);
    site.put("roots/ca.pem", certificate);
    for trusted in ["roots/ca.pem", "roots"] {
        site.settings.network.certificates = vec![site.folder().join(trusted)];
        get(&site.fetcher(), &server.url_of("f"), "data").unwrap();
    }
    let plain = Server::serve(&site.folder());
    plain.always("/f", Fault::Redirect(server.url_of("f").into()));
    get(&site.fetcher(), &plain.url_of("f"), "data").unwrap();
}

#[test]
fn proxies_carry_both_schemes_unless_excluded() {
    let (mut site, proxy) = (Site::new(), Server::proxy());
    let plain = site.put("f", "data");
    let (secure, certificate) = Server::serve_tls(&site.folder());
    site.put("ca.pem", certificate);
    site.settings.network.certificates = vec![site.folder().join("ca.pem")];
    site.settings.network.http_proxy = Some(with_login(&proxy.url(), "me:pw").into());
    site.settings.network.https_proxy = Some(format!("me:pw@{}", proxy.url().authority()));
    for no_proxy in ["", "example.invalid, 127.0.0.1", "127.0.0.0/8", "*"] {
        site.settings.network.no_proxy = no_proxy.into();
        get(&site.fetcher(), &plain, "data").unwrap();
        get(&site.fetcher(), &secure.url_of("f"), "data").unwrap();
    }
    assert_eq!(proxy.requests(), [plain.as_str(), secure.url().authority()]);
    assert!(proxy.log().iter().all(|seen| seen.login("proxy-authorization").unwrap() == "me:pw"));
    assert_eq!(secure.log()[0].header("proxy-authorization"), None);
}

#[test]
fn a_mirrors_login_covers_its_origin_and_no_other() {
    let mut site = Site::new();
    let other = Server::serve(&site.folder());
    site.settings.pypi_index = with_login(&site.server.url_of("pypi/simple"), "me:p%40ss");
    site.settings.conda_mirror = with_login(&site.server.url_of("conda"), "conda:pw");
    site.put("pypi/simple/a/index.html", "<a href=../../a-1.zip>a</a>");
    site.put("moved", "data");
    site.server.always("/pypi/a-1.zip", Fault::Redirect("/pypi/hop".into()));
    site.server.always("/pypi/hop", Fault::Redirect(other.url_of("moved").into()));

    let fetcher = site.fetcher();
    let index = fetcher.pypi_index().unwrap();
    let files = fetcher.project_files(&index, &"a".parse().unwrap()).unwrap().unwrap();
    assert_eq!(files[0].url, site.server.url_of("pypi/a-1.zip"));
    get(&fetcher, &files[0].url, "data").unwrap();
    let package = site.put("conda/c/noarch/p", "data");
    assert_eq!(fetcher.conda_url("c", "noarch", "p").unwrap(), package);
    get(&fetcher, &package, "data").unwrap();
    assert_eq!(logins(&site.server), ["me:p@ss", "me:p@ss", "me:p@ss", "conda:pw"]);
    assert_eq!(logins(&other), [""]);
}

#[test]
fn netrc_is_used_but_its_default_follows_no_redirect() {
    let mut site = Site::new();
    let other = Server::serve(&site.folder());
    let url = site.put("f", "data");
    site.settings.network.netrc = Some(site.folder().join("netrc"));
    site.put("netrc", "machine 127.0.0.1\n login me\n password pw\n");
    get(&site.fetcher(), &url, "data").unwrap();

    site.put(
        "netrc",
        "machine example.invalid login a password b\ndefault login any password pw\n",
    );
    site.server.always("/f", Fault::Redirect(other.url_of("f").into()));
    get(&site.fetcher(), &url, "data").unwrap();
    assert_eq!(logins(&site.server), ["me:pw", "any:pw"]);
    assert_eq!(logins(&other), [""]);
}

#[test]
fn no_secret_reaches_an_error_or_the_cache() {
    let mut site = Site::new();
    site.put("t/s3cret/a/index.html", "<a href=a-1.zip>a</a>");
    site.put("t/s3cret/f", "data");
    let base = with_login(&site.server.url_of("t/s3cret/"), "s3cret:s3cret");
    let url = base.join("f?signature=s3cret").unwrap();
    for fault in [Fault::status(401), Fault::status(500), Fault::Cut(0), Fault::Body(vec![1])] {
        site.server.always("/t/s3cret/f", fault);
        let text = fails_with(get(&site.fetcher(), &url, "data"), &["/t/***/f"]);
        assert!(!text.contains("s3cret"), "{text}");
    }

    site.fetcher().project_files(&base, &"a".parse().unwrap()).unwrap().unwrap();
    for entry in walkdir::WalkDir::new(site.cache()) {
        let path = entry.unwrap().into_path();
        let content = fs_err::read_to_string(&path).unwrap_or_default();
        assert!(!format!("{path:?} {content}").contains("s3cret"));
    }

    site.settings.network.http_proxy = Some("http://me:s3cret@[".into());
    assert!(!fails_with(get(&site.fetcher(), &url, "data"), &["HTTP_PROXY"]).contains("s3cret"));
}
