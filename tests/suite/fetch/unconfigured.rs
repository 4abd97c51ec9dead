//! The public registries, played by a proxy in a network namespace that holds nothing else.

use std::collections::BTreeSet;
use std::process::Command;

use fs_err::os::unix::fs::symlink;

use super::install_afresh;
use crate::support::Output;
use crate::support::World;
use crate::support::server::Server;

/// Names the namespace of the process that started this one.
const OUTER_NETWORK: &str = "MLPKG_TEST_OUTER_NETWORK";

/// Runs `body` in another process of the current test, which has loopback and no other network.
fn cut_off(body: impl FnOnce()) {
    let network = fs_err::read_link("/proc/self/ns/net").unwrap();
    if let Some(outer) = std::env::var_os(OUTER_NETWORK) {
        assert_ne!(outer, network.as_os_str());
        return body();
    }
    let output = Command::new("unshare")
        .args(["--net", "--map-user=1000", "--map-group=1000", "--keep-caps", "sh", "-ec"])
        .args(["PATH=$PATH:/usr/sbin:/sbin ip link set lo up; exec \"$@\"", "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(OUTER_NETWORK, network)
        .output();
    Output::from(output.unwrap()).succeeded().prints("1 passed");
}

#[test]
fn with_no_mirror_set_the_public_registries_are_asked_over_tls() {
    cut_off(|| {
        let world = World::new();
        world.python().publish();
        world.wheel("web", "1").publish();
        world.manifest("pypi.web = '*'");
        for name in ["MLPKG_CONDA_MIRROR", "MLPKG_PYPI_INDEX", "MLPKG_SOURCE_MIRROR"] {
            world.unset_env(name);
        }
        let site = world.mirror().join("pypi");
        symlink("../conda/conda-forge", site.join("conda-forge")).unwrap();
        let (proxy, authority) = Server::proxy_for_any_host(&site);
        let authority = world.write(world.path("home/ca.pem"), authority);
        install_afresh(&world).fails().says("HTTPS_PROXY");

        let with_proxy = || install_afresh(&world).env("HTTPS_PROXY", proxy.url().as_str());
        with_proxy().fails().says("SSL_CERT_FILE");
        with_proxy().env("SSL_CERT_FILE", &authority).succeeds();
        world.object("web-1");
        let tunnels = proxy.log().into_iter().filter(|request| request.method == "CONNECT");
        let servers: BTreeSet<_> = tunnels.map(|request| request.path).collect();
        assert_eq!(servers.len(), 2);
        for server in servers {
            assert!(!world.read("mlpkg.lock").contains(server.strip_suffix(":443").unwrap()));
        }

        // Either tool's config is enough to reach both registries.
        let url = proxy.url();
        for (file, text) in [
            (".condarc", format!("proxy_servers: {{https: '{url}'}}\nssl_verify: ~/ca.pem")),
            (".pip/pip.conf", format!("[global]\nproxy = {url}\ncert = ~/ca.pem")),
        ] {
            let path = world.write(world.path("home").join(file), text);
            install_afresh(&world).succeeds();
            fs_err::remove_file(path).unwrap();
        }
    });
}
