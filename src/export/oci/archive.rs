//! Cuts an image into layers, and writes them with their manifest as one archive.

use std::cmp::Reverse;
use std::io::BufWriter;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};
use tar::{Builder, EntryType};

use super::base;
use super::config::{Image, PREFIX};
use super::layer::{Contents, Layer};
use crate::export::cache::ExportCache;
use crate::export::files::{Files, OWN_PACKAGE};
use crate::export::tar::header;
use crate::export::write::{Group, by_package};
use crate::names::digest::Sha256;
use crate::names::relpath::RelPath;
use crate::os::disk::{persist, temporary_beside};
use crate::report;

/// A package of this size is worth a layer of its own.
const LARGE: u64 = 8 << 20;
/// Docker stacks about 125 layers, and an image that is built on this one needs some of them.
const MAX_LARGE_LAYERS: usize = 60;
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

impl Image<'_> {
    /// Replaces `path` in one step, and returns the bytes that each layer takes.
    pub fn write(
        &self,
        files: &Files,
        cache: &ExportCache,
        path: &Path,
    ) -> Result<Vec<(String, u64)>> {
        let mut contents = vec![base::contents(self.builder, self.subject.platform, self.needs)?];
        contents.extend(cut(files)?);
        let found: Vec<_> =
            contents.par_iter().map(|layer| layer.find(cache)).collect::<Result<_>>()?;
        let missing = || contents.iter().zip(&found).filter(|(_, layer)| layer.is_none());
        if missing().next().is_some() {
            let all = report::count(contents.len(), "layer");
            report::say(format_args!("Compressing {} of {all}", missing().count()));
        }
        let bar = report::bytes_bar("Compressing", missing().map(|(layer, _)| layer.size()).sum());
        let mut layers = Vec::new();
        for (contents, layer) in contents.iter().zip(found) {
            layers.push(layer.map_or_else(|| contents.pack(cache, &|size| bar.inc(size)), Ok)?);
        }
        let names: Vec<_> = contents.into_iter().map(|layer| layer.name).collect();
        let config = serde_json::to_vec(&self.config(&names, &layers)?)?;
        write_archive(&self.name(), &config, &layers, path)?;
        Ok(names.into_iter().zip(layers.iter().map(|layer| layer.size)).collect())
    }

    /// The manifest's name, in the few characters that an image's may have.
    fn name(&self) -> String {
        let name = self.subject.blueprint.manifest.name.as_deref().unwrap_or_default();
        let words =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        format!("localhost/{}:latest", if name.is_empty() { "profile" } else { &name })
    }
}

/// The largest packages lie lowest, because a node unpacks again all that is above a changed layer.
fn cut(files: &Files) -> Result<Vec<Contents>> {
    let size = |group: &Group| group.iter().map(|(_, content)| content.size()).sum::<u64>();
    let (own, mut packages): (Vec<_>, Vec<_>) =
        by_package(files).into_iter().partition(|(name, _)| *name == OWN_PACKAGE);
    packages.sort_by_cached_key(|(_, group)| Reverse(size(group)));
    let large =
        packages.iter().take(MAX_LARGE_LAYERS).take_while(|(_, group)| size(group) >= LARGE);
    let small = packages.split_off(large.count());
    packages.push(("small packages", small.into_iter().flat_map(|(_, group)| group).collect()));
    let layers = packages.into_iter().chain(own).filter(|(_, group)| !group.is_empty());
    let placed = layers.map(|(name, group)| {
        let files = group.into_iter().map(|(path, content)| {
            Ok((RelPath::new(format!(".{PREFIX}/{path}"))?, content.clone()))
        });
        Contents::new(name, files.collect::<Result<_>>()?, &[])
    });
    placed.collect()
}

fn write_archive(name: &str, config: &[u8], layers: &[Layer], path: &Path) -> Result<()> {
    let blob = |bytes: &[u8]| (Sha256::of(bytes), bytes.len() as u64);
    let config_text = config;
    let config = blob(config_text);
    let pieces = layers;
    let layers = Vec::from_iter(pieces.iter().map(|piece| (piece.index.compressed, piece.size)));
    let describe = |media_type: &str, (hash, size): &(Sha256, u64)| {
        let digest = format!("sha256:{hash}");
        json!({ "mediaType": media_type, "digest": digest, "size": size })
    };
    let describe_layer = |layer| describe("application/vnd.oci.image.layer.v1.tar+gzip", layer);
    let manifest_text = serde_json::to_vec(&json!({
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": describe("application/vnd.oci.image.config.v1+json", &config),
        "layers": Value::from_iter(layers.iter().map(describe_layer)),
    }))?;
    let manifest = blob(&manifest_text);
    let mut entry = describe(MANIFEST_TYPE, &manifest);
    entry["annotations"] =
        json!({ "io.containerd.image.name": name, "org.opencontainers.image.ref.name": "latest" });
    let place = |(digest, _): &(Sha256, u64)| format!("blobs/sha256/{digest}");
    // Docker before version 25 reads this in place of the index.
    let for_docker = json!([{
        "Config": place(&config),
        "RepoTags": [name],
        "Layers": Value::from_iter(layers.iter().map(place)),
    }]);

    let mut out = temporary_beside(path)?;
    let mut archive = Builder::new(BufWriter::with_capacity(1 << 20, &mut out));
    for folder in ["blobs", "blobs/sha256"] {
        archive.append_data(
            &mut header(EntryType::Directory, 0o755, 0),
            folder,
            std::io::empty(),
        )?;
    }
    let mut add = |path: &str, bytes: &[u8]| {
        archive.append_data(&mut header(EntryType::Regular, 0o644, bytes.len() as u64), path, bytes)
    };
    for (path, json) in [
        ("oci-layout", json!({ "imageLayoutVersion": "1.0.0" })),
        ("index.json", json!({ "schemaVersion": 2, "manifests": [entry] })),
        ("manifest.json", for_docker),
    ] {
        add(path, &serde_json::to_vec(&json)?)?;
    }
    add(&place(&manifest), &manifest_text)?;
    add(&place(&config), config_text)?;
    for (layer, piece) in layers.iter().zip(pieces) {
        let mut header = header(EntryType::Regular, 0o644, piece.size);
        archive.append_data(&mut header, place(layer), piece.reader()?)?;
    }
    archive.into_inner()?.into_inner().map_err(std::io::IntoInnerError::into_error)?;
    persist(out, path)
}
