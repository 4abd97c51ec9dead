use std::collections::BTreeMap;
use std::io::Read;

use anyhow::Result;
use mlpkg::fetch::Fetcher;
use mlpkg::formats::digest::Sha256;
use mlpkg::formats::platform::Platform::Linux64;
use rattler_conda_types::{RepoDataRecord, ShardedRepodata};
use serde_json::{Value, json};

use super::{LOGIN_PAGE, Site, fails_with, get, noise, zip_of};
use crate::support::server::Fault;

const SHARD_INDEX: &str = "/c/noarch/repodata_shards.msgpack.zst";

/// Version 1 of each package, in both formats, with its dependencies.
fn repodata(packages: &[(&str, &[&str])]) -> Value {
    let section = |extension: &str| -> BTreeMap<_, _> {
        let entry = |(name, depends): &(&str, &[&str])| {
            let record = json!({
                "name": name, "version": "1", "build": "0", "build_number": 0, "depends": depends,
            });
            (format!("{name}-1-0.{extension}"), record)
        };
        packages.iter().map(entry).collect()
    };
    json!({"packages": section("tar.bz2"), "packages.conda": section("conda")})
}

fn zst(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

fn bz2(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packed = Vec::new();
    let mut encoder = bzip2::read::BzEncoder::new(bytes.as_ref(), bzip2::Compression::fast());
    encoder.read_to_end(&mut packed).unwrap();
    packed
}

fn tar_of(name: &str, content: &str) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.set_mode(0o644);
    header.set_size(content.len() as u64);
    let mut tar = tar::Builder::new(Vec::new());
    tar.append_data(&mut header, name, content.as_bytes()).unwrap();
    tar.into_inner().unwrap()
}

/// Publishes `c/noarch` as shards, and returns their paths.
fn put_shards(site: &Site, base_url: &str, packages: &[(&str, &[&str])]) -> Vec<String> {
    let (mut hashes, mut paths) = (BTreeMap::new(), Vec::new());
    for package in packages {
        let mut shard = repodata(&[*package]);
        // Newer indexes list some builds under `v3`.
        if package.0 == "b" {
            shard["v3"] = json!({"conda": {"b-1-0": shard["packages.conda"]["b-1-0.conda"]}});
            shard["packages.conda"] = json!({});
        }
        let shard = zst(rmp_serde::to_vec_named(&shard).unwrap());
        hashes.insert(package.0, Sha256::of(&shard));
        let url = site.put(&format!("c/noarch/shards/{}.msgpack.zst", Sha256::of(&shard)), shard);
        paths.push(url.path().to_owned());
    }
    let info = json!({"subdir": "noarch", "base_url": base_url, "shards_base_url": "./shards/"});
    // Through rattler's type, which writes the hashes as bytes.
    let index = json!({"info": info, "shards": hashes}).to_string();
    let index: ShardedRepodata = serde_json::from_str(&index).unwrap();
    site.put(&SHARD_INDEX[1..], zst(rmp_serde::to_vec_named(&index).unwrap()));
    paths
}

fn records(fetcher: &Fetcher) -> Result<Vec<RepoDataRecord>> {
    Ok(fetcher.conda_records(&["c".into()], Linux64, &["a".parse()?])?.concat())
}

fn files(fetcher: &Fetcher) -> Vec<String> {
    records(fetcher).unwrap().iter().map(|record| record.identifier.to_string()).collect()
}

#[test]
fn dependencies_are_followed_across_subdirs_and_channels() {
    let mut site = Site::new();
    let first = repodata(&[("a", &["b >=1", "__glibc"]), ("unrelated", &[])]);
    site.put("c/linux-64/repodata.json.zst", zst(first.to_string()));
    site.put("c/noarch/repodata.json.bz2", bz2(repodata(&[("d", &["a"])]).to_string()));
    site.put("e/label/x/noarch/repodata.json", repodata(&[("b", &["d"])]).to_string());
    for mirror in [site.server.url(), site.folder_url()] {
        site.settings.conda_mirror = mirror.clone();
        let (fetcher, channels) = (site.fetcher(), ["c".into(), format!("{mirror}e/label/x/")]);
        let found = fetcher.conda_records(&channels, Linux64, &["a".parse().unwrap()]).unwrap();
        let urls: Vec<Vec<_>> = (found.iter())
            .map(|list| {
                list.iter().map(|record| mirror.make_relative(&record.url).unwrap()).collect()
            })
            .collect();
        assert_eq!(urls[0], ["c/linux-64/a-1-0.conda", "c/noarch/d-1-0.conda"]);
        assert_eq!(urls[1], ["e/label/x/noarch/b-1-0.conda"]);
        assert_eq!(found[1][0].channel.as_ref(), Some(&channels[1]));

        let asked = site.server.requests().len();
        assert_eq!(fetcher.conda_names(&channels, Linux64).unwrap(), ["a", "b", "d", "unrelated"]);
        assert_eq!(site.server.requests().len(), asked);
    }
}

#[test]
fn a_missing_or_closed_channel_is_an_error() {
    let site = Site::new();
    fails_with(records(&site.fetcher()), &["no conda channel at http://", "hint:"]);
    site.server.always("/c/noarch/repodata.json", Fault::status(401));
    fails_with(records(&site.fetcher()), &["401", "netrc"]);
    site.server.always("/c/noarch/repodata.json", Fault::Body(LOGIN_PAGE.into()));
    fails_with(records(&site.fetcher()), &["login page"]);
}

#[test]
fn a_misspelt_name_gets_several_near_ones() {
    let world = super::world_wanting_a();
    for name in ["python", "cython", "ipython", "perl"] {
        world.conda(name, "1").depends("a").publish();
    }
    let output = world.install("[packages]\nperl = '*'\npyhton = '*'").fails().says("line 3");
    output.says("did you mean `python`? Also near: `cython`, `ipython`\n");
}

#[test]
fn a_wish_that_nothing_matches_reads_no_dependencies() {
    let site = Site::new();
    let shards = put_shards(&site, "", &[("a", &["b"]), ("b", &[])]);
    let world = super::World::new();
    world.set_env("MLPKG_CONDA_MIRROR", site.server.url().as_str());
    for (wish, cause) in [("z = '*'", "no package `z`"), ("a = '9'", "nothing in c matches")] {
        let others = if wish.starts_with('z') { "a = '*'" } else { "" };
        world
            .install(&format!("channels = ['c']\n[packages]\n{others}\n{wish}"))
            .fails()
            .says(cause);
    }
    assert!(site.server.requests().contains(&shards[0]));
    assert!(!site.server.requests().contains(&shards[1]));
}

#[test]
fn flat_indexes_are_revalidated_and_kept_for_offline() {
    let site = Site::new();
    fails_with(records(&site.offline()), &["--offline"]);
    site.server.always("/c/noarch/repodata.json.zst", Fault::status(403));
    site.put("c/noarch/repodata.json", repodata(&[("a", &[])]).to_string());
    assert_eq!(files(&site.fetcher()), ["a-1-0.conda"]);
    site.put("c/noarch/repodata.json", repodata(&[("a", &["b"]), ("b", &[])]).to_string());
    assert_eq!(files(&site.offline()), ["a-1-0.conda"]);
    assert_eq!(files(&site.fetcher()), ["a-1-0.conda", "b-1-0.conda"]);
}

#[test]
fn only_the_needed_shards_are_fetched_and_only_once() {
    let site = Site::new();
    let shards = put_shards(&site, "", &[("a", &["b"]), ("b", &[]), ("unrelated", &[])]);
    for fetcher in [site.fetcher(), site.fetcher(), site.offline()] {
        assert_eq!(files(&fetcher), ["a-1-0.conda", "b-1-0.conda"]);
        assert_eq!(records(&fetcher).unwrap()[0].url, site.server.url_of("c/noarch/a-1-0.conda"));
        assert_eq!(fetcher.conda_names(&["c".into()], Linux64).unwrap(), ["a", "b", "unrelated"]);
    }
    let mut asked = site.server.requests();
    asked.retain(|path| path.starts_with("/c/noarch/") && path != SHARD_INDEX);
    assert_eq!(asked, shards[..2]);
}

#[test]
fn any_failure_of_the_shards_falls_back_to_the_flat_index() {
    let junk = Fault::Body(zst("junk"));
    for fault in [Fault::status(403), Fault::status(500), Fault::Cut(5), junk] {
        for breaks_the_index in [true, false] {
            let site = Site::new();
            site.server.set_ranges(false);
            let shards = put_shards(&site, "", &[("a", &[])]);
            site.put("c/noarch/repodata.json", repodata(&[("a", &["a"])]).to_string());
            site.server
                .always(if breaks_the_index { SHARD_INDEX } else { &shards[0] }, fault.clone());
            assert_eq!(records(&site.fetcher()).unwrap()[0].package_record.depends, ["a"]);
        }
    }
}

#[test]
fn base_url_moves_the_packages() {
    let (flat, sharded) = (Site::new(), Site::new());
    let mut index = repodata(&[("a", &[])]);
    index["info"] = json!({"subdir": "noarch", "base_url": "../../pool"});
    flat.put("c/noarch/repodata.json", index.to_string());
    put_shards(&sharded, "/pool/", &[("a", &[])]);
    for site in [&flat, &sharded] {
        let moved = site.put("pool/a-1-0.conda", "package");
        assert_eq!(records(&site.fetcher()).unwrap()[0].url, moved);
        let fetcher = site.fetcher();
        get(&fetcher, &fetcher.conda_url("c", "noarch", "a-1-0.conda").unwrap(), "package")
            .unwrap();
    }
    index["info"]["base_url"] = "http://[".into();
    flat.put("c/noarch/repodata.json", index.to_string());
    fails_with(records(&flat.fetcher()), &["malformed `base_url`"]);
}

#[test]
fn paths_are_listed_from_both_formats_and_kept() {
    let info =
        zst(tar_of("info/paths.json", r#"{"paths": [{"_path": "bin/a"}, {"_path": "b c"}]}"#));
    let conda = zip_of(&[("pkg-a-1-0.tar.zst", &noise(2 << 20)), ("info-a-1-0.tar.zst", &info)]);
    let old = bz2(tar_of("info/files", "bin/a\nb c\n"));
    for (name, bytes, ranges) in
        [("a.conda", &conda, true), ("a.conda", &conda, false), ("a.tar.bz2", &old, true)]
    {
        let site = Site::new();
        site.server.set_ranges(ranges);
        let url = site.put(name, bytes);
        for fetcher in [site.fetcher(), site.offline()] {
            assert_eq!(fetcher.conda_paths(&url, Sha256::of(bytes)).unwrap(), ["bin/a", "b c"]);
        }
        let in_parts = site.server.log().iter().all(|request| request.header("range").is_some());
        assert_eq!(in_parts, ranges && name == "a.conda");
    }
}

#[test]
fn a_flat_index_may_be_in_any_order_and_layout() {
    let site = Site::new();
    let record = |name: &str, version: &str| json!({"name": name, "version": version, "build": "0", "build_number": 0, "depends": []});
    let entries = |files: &[(&str, &str, &str)]| {
        let entry = |(name, version, extension): &(&str, &str, &str)| {
            format!("\"{name}-{version}-0{extension}\" :\r\n {:#}", record(name, version))
        };
        Vec::from_iter(files.iter().map(entry)).join(" ,\n")
    };
    let conda = entries(&[
        ("a", "3", ".conda"),
        ("a-b", "1", ".conda"),
        ("a", "1", ".conda"),
        ("a", "4", ".conda"),
    ]);
    let tar_bz2 =
        entries(&[("a", "4", ".tar.bz2"), ("a", "3", ".tar.bz2"), ("a", "2", ".tar.bz2")]);
    let v3 = entries(&[("a", "5", "")]);
    let index = format!(
        r#"{{"removed": ["a-4-0.conda", "odd", "gone-1-0.conda"], "packages.conda": {{ {conda} }},
        "other": [{{}}], "packages": {{ {tar_bz2} }}, "v3": {{"conda": {{ {v3} }}, "tar.bz2": null}}, "info": null}}"#
    );
    site.put("c/noarch/repodata.json", index);
    let expected = ["a-1-0.conda", "a-2-0.tar.bz2", "a-3-0.conda", "a-4-0.tar.bz2", "a-5-0.conda"];
    assert_eq!(files(&site.fetcher()), expected);
    assert_eq!(site.fetcher().conda_names(&["c".into()], Linux64).unwrap(), ["a", "a-b"]);
}

#[test]
fn what_is_kept_about_a_large_index_follows_its_changes() {
    for is_remote in [true, false] {
        let mut site = Site::new();
        if !is_remote {
            site.settings.conda_mirror = site.folder_url();
        }
        for (needed, padding) in [("b", "aaaa"), ("d", "zzzz")] {
            let mut index = repodata(&[("a", &[needed]), (needed, &[])]);
            // It moves the records, and leaves the size as it is.
            index[padding] = " ".repeat(5 << 20).into();
            site.put("c/noarch/repodata.json", index.to_string());
            for _ in 0..2 {
                assert_eq!(files(&site.fetcher()), ["a-1-0.conda", &format!("{needed}-1-0.conda")]);
            }
        }
    }
}
