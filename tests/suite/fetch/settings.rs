use std::path::{Path, PathBuf};

use anyhow::Result;
use mlpkg::fetch::{Fetcher, Settings};

use super::{Site, fails_with};

/// With the site's folder as the home.
fn load(site: &Site, vars: &[(&str, &str)]) -> Result<Settings> {
    Settings::from_vars(|name| match name {
        "HOME" => Some(site.folder().to_str()?.to_owned()),
        _ => vars.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string()),
    })
}

#[test]
fn variables_beat_the_config_which_beats_conda_and_pip() {
    let site = Site::new();
    let paths = |vars: &[(&str, &str)]| {
        let settings = load(&site, vars).unwrap();
        format!("{} {}", settings.conda_mirror.path(), settings.pypi_index.path())
    };
    site.put(".condarc", "channels: [a]\nchannel_alias: file:///condarc/${TOKEN}\n");
    site.put(".pip/pip.conf", "[global]\n# index-url = /no\nindex_url: /old\n");
    assert_eq!(paths(&[("TOKEN", "x")]), "/condarc/x /old");
    site.put(".condarc", "channel_alias: file:///condarc");
    site.put(".config/pip/pip.conf", "[global]\nindex-url = /no\n[install]\nindex-url =\n  /new\n");
    assert_eq!(paths(&[("MLPKG_PYPI_INDEX", "")]), "/condarc /new");
    site.put("chosen", "[global]\nindex-url=/chosen\n[list]\nindex-url=/no");
    let chosen = site.folder().join("chosen");
    assert_eq!(paths(&[("PIP_CONFIG_FILE", chosen.to_str().unwrap())]), "/condarc /chosen");
    assert_eq!(paths(&[("PIP_INDEX_URL", "/variable")]), "/condarc /variable");
    site.put(".config/mlpkg/config.toml", "conda-mirror = '/c'\npypi-index = '/p'\nother = 1");
    assert_eq!(paths(&[("PIP_INDEX_URL", "/variable")]), "/c /p");
    assert_eq!(paths(&[("MLPKG_CONDA_MIRROR", "/a b"), ("MLPKG_PYPI_INDEX", "/i")]), "/a%20b /i");
}

#[test]
fn custom_channels_apply_unless_mlpkg_has_a_mirror() {
    let site = Site::new();
    site.put(".condarc", "channel_alias: /alias\ncustom_channels:\n  nvidia: /custom\n");
    let path = |vars: &[(&str, &str)], channel: &str| {
        let fetcher = Fetcher::new(load(&site, vars).unwrap(), site.cache(), true);
        fetcher.conda_url(channel, "noarch", "p").map(|url| url.path().to_owned())
    };
    assert_eq!(path(&[], "nvidia/label/x").unwrap(), "/custom/nvidia/label/x/noarch/p");
    assert_eq!(path(&[], "nvidia2").unwrap(), "/alias/nvidia2/noarch/p");
    assert_eq!(path(&[], "file:///own/").unwrap(), "/own/noarch/p");
    assert_eq!(path(&[("MLPKG_CONDA_MIRROR", "/m/")], "nvidia").unwrap(), "/m/nvidia/noarch/p");
    fails_with(path(&[], "../up"), &["`../up` is not a name"]);
}

#[test]
fn the_network_is_read_from_the_usual_variables() {
    let site = Site::new();
    let vars = [
        ("http_proxy", "lower"),
        ("HTTP_PROXY", "upper"),
        ("ALL_PROXY", "all"),
        ("NO_PROXY", "near"),
        ("SSL_CERT_FILE", "/f"),
        ("SSL_CERT_DIR", "/d:/e"),
        ("MLPKG_RETRIES", "0"),
        ("MLPKG_STALL_TIMEOUT", "7"),
    ];
    let network = load(&site, &vars).unwrap().network;
    assert_eq!(network.http_proxy.unwrap(), "lower");
    assert_eq!(network.https_proxy.unwrap(), "all");
    assert_eq!(network.no_proxy, "near");
    assert_eq!(network.certificates, ["/f", "/d", "/e"].map(PathBuf::from));
    assert_eq!((network.retries, network.stall_timeout.as_secs()), (0, 7));
    assert_eq!(network.netrc.unwrap(), site.folder().join(".netrc"));
    assert_eq!(load(&site, &[("NETRC", "/n")]).unwrap().network.netrc.unwrap(), Path::new("/n"));
}

#[test]
fn bad_settings_are_named_but_not_quoted() {
    let site = Site::new();
    let mut texts = fails_with(load(&site, &[("MLPKG_RETRIES", "many")]), &["MLPKG_RETRIES"]);
    texts +=
        &fails_with(load(&site, &[("MLPKG_PYPI_INDEX", "me:s3cret@h")]), &["MLPKG_PYPI_INDEX"]);
    site.put(".condarc", "custom_channels: s3cret");
    texts += &fails_with(load(&site, &[]), &[".condarc"]);
    site.put(".config/mlpkg/config.toml", "\npypi-index = s3cret");
    texts += &fails_with(load(&site, &[]), &["config.toml, line 2"]);
    assert!(!texts.contains("s3cret"), "{texts}");
}

#[test]
fn configs_are_read_in_any_unicode_form_and_in_no_other() {
    let site = Site::new();
    let text = "\u{feff}[global]\r\n  timeout: 5\r\n  Index-URL = file:///a;b\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        site.put(".pip/pip.conf", bytes);
        assert_eq!(load(&site, &[]).unwrap().pypi_index.path(), "/a;b");
    }
    site.put(".pip/pip.conf", b"[global]\nindex-url = /caf\xe9");
    fails_with(load(&site, &[]), &["pip.conf", "line 2 is not UTF-8", "save it as UTF-8"]);
    site.put(".pip/pip.conf", "[global]\n= s3cret");
    assert!(!fails_with(load(&site, &[]), &["pip.conf", "line 2"]).contains("s3cret"));
}
