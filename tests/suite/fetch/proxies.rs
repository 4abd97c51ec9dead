//! The proxies of conda's and pip's configs.

use super::{install_afresh, world_wanting_a};
use crate::support::server::Server;

#[test]
fn condas_proxy_yields_to_the_variables_and_to_an_entry_for_the_host() {
    let world = world_wanting_a();
    let _server = world.serve();
    let proxy = Server::proxy();
    let other = Server::proxy();
    let condarc = |entries: &str| {
        world.write(world.path("home/.condarc"), format!("proxy_servers: {{{entries}}}"));
    };
    let for_all = format!("http: 'me:pw@{}', https: null", proxy.url().authority());
    condarc(&for_all);
    install_afresh(&world).env("NO_PROXY", "127.0.0.1").succeeds();
    install_afresh(&world).env("HTTP_PROXY", other.url().as_str()).succeeds();
    condarc(&format!("{for_all}, 'http://127.0.0.1': false"));
    install_afresh(&world).succeeds();
    assert_eq!(proxy.requests(), [""; 0]);

    for entries in
        [for_all, format!("'http://127.0.0.1': 'http://me:pw@{}'", proxy.url().authority())]
    {
        let before = proxy.log().len();
        condarc(&entries);
        install_afresh(&world).succeeds();
        assert!(proxy.requests()[before..].iter().any(|url| url.ends_with("a-1-0.conda")));
    }
    assert!(proxy.log().iter().all(|seen| seen.login("proxy-authorization").unwrap() == "me:pw"));
    condarc("http: 'http://me:s3cret@['");
    install_afresh(&world).fails().says("`proxy_servers` in").never_says("s3cret");
}

#[test]
fn pips_proxy_carries_its_index_and_not_the_conda_mirror() {
    let world = world_wanting_a();
    world.python().publish();
    world.wheel("web", "1").publish();
    world.manifest("pypi.web = '*'");
    let _conda = world.serve();
    let index = Server::serve(&world.mirror());
    world.set_env("MLPKG_PYPI_INDEX", index.url_of("pypi/simple").as_str());
    let from_file = Server::proxy();
    let from_variable = Server::proxy();
    world.write(world.path("home/.pip/pip.conf"), format!("[global]\nproxy = {}", from_file.url()));
    install_afresh(&world).succeeds();
    install_afresh(&world).env("PIP_PROXY", from_variable.url().as_str()).succeeds();
    for proxy in [from_file, from_variable] {
        assert!(proxy.requests().iter().any(|url| url.ends_with(".whl")));
        assert!(proxy.requests().iter().all(|url| url.starts_with(index.url().as_str())));
    }
}
