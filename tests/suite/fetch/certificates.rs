//! Certificates that the user trusts, and requests to trust any.

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

use super::{Site, fails_with, get, install_afresh, world_wanting_a};
use crate::support::World;
use crate::support::server::Server;

/// As `openssl req -x509` makes it: marked as an authority.
fn self_signed(host: &str) -> CertificateParams {
    let mut params = CertificateParams::new([host.to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

fn serve(folder: &std::path::Path, params: &CertificateParams) -> (Server, String) {
    let key = KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    (Server::serve_as(folder, &certificate, &key), certificate.pem())
}

/// Its mirror's certificate is in `~/ca/mirror.pem`.
fn world_with_a_self_signed_mirror() -> (World, Server) {
    let world = world_wanting_a();
    let (server, pem) = serve(&world.mirror(), &self_signed("127.0.0.1"));
    world.use_mirror(server.url().as_str());
    world.write(world.path("home/ca/mirror.pem"), pem);
    (world, server)
}

#[test]
fn a_trusted_self_signed_certificate_must_still_fit_its_host_and_the_date() {
    let mut site = Site::new();
    site.put("f", "data");
    site.settings.network.certificates = vec![site.folder().join("trusted.pem")];
    let fetch = |params: &CertificateParams| {
        let (server, pem) = serve(&site.folder(), params);
        site.put("trusted.pem", pem);
        get(&site.fetcher(), &server.url_of("f"), "data")
    };
    let mut params = self_signed("127.0.0.1");
    fetch(&params).unwrap();
    let (lookalike, _) = serve(&site.folder(), &params);
    fails_with(get(&site.fetcher(), &lookalike.url_of("f"), "data"), &["SSL_CERT_FILE"]);
    fails_with(fetch(&self_signed("example.invalid")), &["not valid for name", "subjectAltName"]);
    params.not_after = date_time_ymd(2001, 1, 1);
    fails_with(fetch(&params), &["expired", "renewed"]);
    params.not_before = date_time_ymd(3000, 1, 1);
    params.not_after = date_time_ymd(3001, 1, 1);
    fails_with(fetch(&params), &["not valid yet", "clock"]);
}

#[test]
fn certificates_are_taken_from_the_settings_of_conda_pip_and_curl() {
    let (world, _server) = world_with_a_self_signed_mirror();
    install_afresh(&world).fails().says("SSL_CERT_FILE");
    for name in ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT", "CONDA_SSL_VERIFY"] {
        install_afresh(&world).env(name, world.path("home/ca/mirror.pem")).succeeds();
    }
    for (file, text) in [
        (".condarc", "ssl_verify: ~/ca/mirror.pem"),
        (".conda/condarc.d/site.yml", "ssl_verify: $HOME/ca"),
        (".pip/pip.conf", "[global]\ncert = ~/ca/mirror.pem"),
    ] {
        let path = world.write(world.path("home").join(file), text);
        install_afresh(&world).succeeds().never_says("warning");
        fs_err::remove_file(path).unwrap();
    }
}

#[test]
fn verification_stays_on_and_the_setting_that_asks_otherwise_is_named() {
    let (world, server) = world_with_a_self_signed_mirror();
    let by_port = format!("[install]\ntrusted-host =\n other\n {}", server.url().authority());
    for (file, text, key) in [
        (".condarc", "ssl_verify: false", "`ssl_verify` in"),
        (".condarc", "ssl_verify: 'No'", "`ssl_verify` in"),
        (".pip/pip.conf", "[global]\ntrusted-host = 127.0.0.1", "`trusted-host` in"),
        (".pip/pip.conf", &by_port, "`trusted-host` in"),
    ] {
        let path = world.write(world.path("home").join(file), text);
        let refused = install_afresh(&world).fails().says(key).says(file);
        refused.says("cannot be turned off").says("set SSL_CERT_FILE");
        let trusted = install_afresh(&world).env("SSL_CERT_FILE", world.path("home/ca/mirror.pem"));
        assert_eq!(trusted.succeeds().stderr.matches("cannot be turned off").count(), 1);
        world.mlpkg(["install"]).succeeds().never_says("warning");
        fs_err::remove_file(path).unwrap();
    }
    install_afresh(&world).env("PIP_TRUSTED_HOST", "127.0.0.1").fails().says("PIP_TRUSTED_HOST");
    install_afresh(&world).env("PIP_TRUSTED_HOST", "other").fails().never_says("PIP_TRUSTED_HOST");
}
