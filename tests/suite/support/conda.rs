//! Builds conda packages, and publishes them in a world's channels.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::PathBuf;

use mlpkg::formats::digest::Sha256;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;

use super::World;

/// This machine's.
pub const SUBDIR: &str = match std::env::consts::ARCH.as_bytes() {
    b"aarch64" => "linux-aarch64",
    b"powerpc64" => "linux-ppc64le",
    _ => "linux-64",
};

/// Stands for the prefix in a package's files. It has 255 bytes, as conda-build's does.
pub const PLACEHOLDER: &str = "/build/_h_env_placehold_placehold_placehold_placehold_placehold_\
    placehold_placehold_placehold_placehold_placehold_placehold_placehold_placehold_placehold_\
    placehold_placehold_placehold_placehold_placehold_placehold_placehold_placehold_placehold_\
    placehold_p";

enum Content {
    File { bytes: Vec<u8>, mode: u32 },
    Symlink(String),
}

#[must_use = "it is not published yet"]
pub struct Conda<'w> {
    world: &'w World,
    channel: String,
    /// `info/index.json`, and the start of the channel's record.
    index: Value,
    contents: BTreeMap<String, Content>,
    /// For each path, the stand-in and `text` or `binary`.
    placeholders: BTreeMap<String, (String, &'static str)>,
    entry_points: Vec<String>,
    tar_bz2: bool,
    has_prefix: bool,
}

impl World {
    pub fn conda(&self, name: &str, version: &str) -> Conda<'_> {
        Conda {
            world: self,
            channel: "conda-forge".into(),
            index: json!({
                "name": name, "version": version, "build": "0", "build_number": 0,
                "depends": [], "subdir": SUBDIR,
            }),
            contents: BTreeMap::new(),
            placeholders: BTreeMap::new(),
            entry_points: Vec::new(),
            tar_bz2: false,
            has_prefix: false,
        }
    }

    /// Gives a channel its empty indexes, unless it has them.
    pub(super) fn add_channel(&self, channel: &str) {
        for subdir in ["noarch", "linux-64", "linux-aarch64", "linux-ppc64le"] {
            let path = self.mirror().join(format!("conda/{channel}/{subdir}/repodata.json"));
            if !path.exists() {
                let empty =
                    json!({"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}});
                self.write(path, empty.to_string());
            }
        }
    }
}

impl Conda<'_> {
    /// Adds one spec, such as `b >=2`.
    pub fn depends(mut self, spec: &str) -> Self {
        self.index["depends"].as_array_mut().unwrap().push(spec.into());
        self
    }

    /// Sets a field of the record, such as `build`, `subdir` or `constrains`.
    pub fn field(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.index[name] = value.into();
        self
    }

    pub fn channel(mut self, channel: &str) -> Self {
        self.channel = channel.into();
        self
    }

    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.with(path, Content::File { bytes: contents.as_ref().into(), mode: 0o664 })
    }

    pub fn executable(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.with(path, Content::File { bytes: contents.as_ref().into(), mode: 0o775 })
    }

    /// An sh script, such as `.script("bin/a", "echo a")`.
    pub fn script(self, path: &str, body: &str) -> Self {
        self.executable(path, format!("#!/bin/sh\n{body}\n"))
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.with(path, Content::Symlink(target.into()))
    }

    /// Declares that the file at `path` holds [`PLACEHOLDER`] as text.
    pub fn placeholder(mut self, path: &str) -> Self {
        self.placeholders.insert(path.into(), (PLACEHOLDER.into(), "text"));
        self
    }

    /// Declares that the file at `path` holds `stand_in` in C strings.
    pub fn binary_placeholder(mut self, path: &str, stand_in: &str) -> Self {
        self.placeholders.insert(path.into(), (stand_in.into(), "binary"));
        self
    }

    /// `noarch: python`, whose files are in `site-packages/` and `python-scripts/`.
    pub fn noarch(self) -> Self {
        self.field("noarch", "python").field("subdir", "noarch").depends("python")
    }

    /// Such as `a = a.cli:main`.
    pub fn entry_point(mut self, line: &str) -> Self {
        self.entry_points.push(line.into());
        self
    }

    pub fn tar_bz2(mut self) -> Self {
        self.tar_bz2 = true;
        self
    }

    /// Has `info/has_prefix` in place of `info/paths.json`, as the oldest packages do.
    pub fn has_prefix(mut self) -> Self {
        self.has_prefix = true;
        self
    }

    /// Returns the package's file in the mirror.
    pub fn publish(self) -> PathBuf {
        let field = |name: &str| self.index[name].as_str().unwrap();
        let stem = format!("{}-{}-{}", field("name"), field("version"), field("build"));
        let info = self.info();
        let (section, name, bytes) = if self.tar_bz2 {
            let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            encoder.write_all(&tar(info.iter().chain(&self.contents))).unwrap();
            ("packages", format!("{stem}.tar.bz2"), encoder.finish().unwrap())
        } else {
            let bytes = conda_zip(&stem, &tar(&info), &tar(&self.contents));
            ("packages.conda", format!("{stem}.conda"), bytes)
        };

        let Self { world, channel, .. } = &self;
        world.add_channel(channel);
        let folder = world.mirror().join("conda").join(channel).join(field("subdir"));
        let index = folder.join("repodata.json");
        let mut repodata: Value = serde_json::from_str(&world.read(&index)).unwrap();
        let record = &mut repodata[section][&name];
        *record = self.index.clone();
        record["sha256"] = Sha256::of(&bytes).to_string().into();
        record["size"] = bytes.len().into();
        world.write(index, repodata.to_string());
        world.write(folder.join(name), bytes)
    }

    fn with(mut self, path: &str, content: Content) -> Self {
        self.contents.insert(path.into(), content);
        self
    }

    fn info(&self) -> BTreeMap<String, Content> {
        let names = self.contents.keys().map(|path| format!("{path}\n")).collect();
        let mut info = vec![("index.json", self.index.to_string()), ("files", names)];
        if self.has_prefix {
            let lines = self.placeholders.iter();
            let lines =
                lines.map(|(path, (stand_in, mode))| format!("{stand_in} {mode} \"{path}\"\n"));
            info.push(("has_prefix", lines.collect()));
        } else {
            let paths: Vec<_> = self.contents.keys().map(|path| self.describe(path)).collect();
            info.push(("paths.json", json!({"paths": paths, "paths_version": 1}).to_string()));
        }
        if !self.entry_points.is_empty() {
            let link = json!({"noarch": {"type": "python", "entry_points": self.entry_points}});
            info.push(("link.json", link.to_string()));
        }
        let file = |text: String| Content::File { bytes: text.into(), mode: 0o644 };
        info.into_iter().map(|(name, text)| (format!("info/{name}"), file(text))).collect()
    }

    fn describe(&self, path: &str) -> Value {
        let is_symlink = matches!(self.contents[path], Content::Symlink(_));
        let mut entry =
            json!({"_path": path, "path_type": if is_symlink { "softlink" } else { "hardlink" }});
        if let Some((stand_in, mode)) = self.placeholders.get(path) {
            entry["prefix_placeholder"] = json!(stand_in);
            entry["file_mode"] = json!(mode);
        }
        entry
    }
}

fn tar<'a>(contents: impl IntoIterator<Item = (&'a String, &'a Content)>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (path, content) in contents {
        let mut header = tar::Header::new_gnu();
        header.set_mtime(1_600_000_000);
        match content {
            Content::File { bytes, mode } => {
                header.set_mode(*mode);
                header.set_size(bytes.len() as u64);
                builder.append_data(&mut header, path, bytes.as_slice()).unwrap();
            }
            Content::Symlink(target) => {
                header.set_mode(0o777);
                header.set_size(0);
                header.set_entry_type(tar::EntryType::Symlink);
                builder.append_link(&mut header, path, target).unwrap();
            }
        }
    }
    builder.into_inner().unwrap()
}

fn conda_zip(stem: &str, info: &[u8], payload: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for (name, bytes) in [
        ("metadata.json".into(), br#"{"conda_pkg_format_version": 2}"#.to_vec()),
        (format!("pkg-{stem}.tar.zst"), zstd::encode_all(payload, 1).unwrap()),
        (format!("info-{stem}.tar.zst"), zstd::encode_all(info, 1).unwrap()),
    ] {
        zip.start_file(name, options).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}
