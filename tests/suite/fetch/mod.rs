//! Fetching, from folders and from servers on loopback.

mod access;
mod buckets;
mod certificates;
mod conda;
mod condarc;
mod download;
mod faults;
mod git;
mod proxies;
mod pypi;
mod secrets;
mod settings;
mod unconfigured;

use std::io::{Cursor, Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use mlpkg::fetch::{Fetcher, Network, Settings};
use mlpkg::formats::digest::Sha256;
use tempfile::TempDir;
use url::Url;
use zip::write::SimpleFileOptions;

use crate::support::Run;
use crate::support::World;
use crate::support::server::Server;

/// A served folder that is the mirror for everything, and a cache.
struct Site {
    root: TempDir,
    server: Server,
    settings: Settings,
}

impl Site {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        let server = Server::serve(&root.path().join("www"));
        let settings = Settings {
            conda_mirror: server.url(),
            custom_channels: [].into(),
            pypi_index: server.url_of("simple"),
            source_mirror: None,
            network: Network { retries: 2, backoff: Duration::ZERO, ..Network::default() },
        };
        Self { root, server, settings }
    }

    fn folder(&self) -> PathBuf {
        self.root.path().join("www")
    }

    fn folder_url(&self) -> Url {
        Url::from_directory_path(self.folder()).unwrap()
    }

    fn put(&self, path: &str, bytes: impl AsRef<[u8]>) -> Url {
        let file = self.folder().join(path);
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        fs_err::write(file, bytes).unwrap();
        self.server.url_of(path)
    }

    fn cache(&self) -> PathBuf {
        self.root.path().join("cache")
    }

    fn fetcher(&self) -> Fetcher {
        Fetcher::new(self.settings.clone(), self.cache(), false)
    }

    fn offline(&self) -> Fetcher {
        Fetcher::new(self.settings.clone(), self.cache(), true)
    }
}

/// A user whose manifest asks for the conda package `a`.
fn world_wanting_a() -> World {
    let world = World::new();
    world.conda("a", "1").publish();
    world.manifest("packages.a = '*'");
    world
}

/// Locks and installs afresh, so that both the index and the packages are fetched.
fn install_afresh(world: &World) -> Run {
    let _ = fs_err::remove_file(world.project().join("mlpkg.lock"));
    let _ = mlpkg::disk::remove_tree(&world.store());
    world.mlpkg(["install"])
}

/// Reads as an unpacker does, and leaves the verdict to `finish`.
fn get(fetcher: &Fetcher, url: &Url, expected: impl AsRef<[u8]>) -> Result<()> {
    let mut download = fetcher.download(url, Sha256::of(&expected))?;
    let mut bytes = Vec::new();
    let _ = download.read_to_end(&mut bytes);
    download.finish()?;
    assert!(bytes == expected.as_ref());
    Ok(())
}

/// Asserts that the user is shown all of `parts`, and returns the whole text.
#[track_caller]
fn fails_with<T>(outcome: Result<T>, parts: &[&str]) -> String {
    let Err(error) = outcome else { panic!("it succeeded") };
    let text = mlpkg::error::render(&error);
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
    text
}

/// Bytes that neither repeat nor compress.
fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    blake3::Hasher::new().finalize_xof().fill(&mut bytes);
    bytes
}

fn zip_of(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in members {
        zip.start_file(*name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

const LOGIN_PAGE: &str =
    "\n<!DOCTYPE html><html><a href=/help>?</a><form><input type=password></form>";
