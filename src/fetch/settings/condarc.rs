//! What the user has already told conda and mamba.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::Deserialize;

use super::input::{Setting, read_config};
use crate::fetch::vars::Vars;

/// All the files and variables, merged as conda merges them.
#[derive(Default)]
pub struct Condarc {
    pub channel_alias: Option<Setting>,
    pub custom_channels: BTreeMap<String, Setting>,
    pub channels: Vec<Setting>,
    /// Names that stand for several channels, `defaults` among them.
    pub multichannels: BTreeMap<String, Vec<Setting>>,
    pub mirrored_channels: BTreeMap<String, Vec<Setting>>,
    pub ssl_verify: Option<Setting>,
    /// By scheme, or by scheme and host.
    pub proxy_servers: BTreeMap<String, Setting>,
}

/// A key with nothing after it is null, so each is optional.
#[derive(Default, Deserialize)]
struct CondarcFile {
    channel_alias: Option<String>,
    custom_channels: Option<BTreeMap<String, String>>,
    #[serde(alias = "channel")]
    channels: Option<Values>,
    default_channels: Option<Values>,
    custom_multichannels: Option<BTreeMap<String, Option<Values>>>,
    mirrored_channels: Option<BTreeMap<String, Option<Values>>>,
    ssl_verify: Option<Scalar>,
    verify_ssl: Option<Scalar>,
    proxy_servers: Option<BTreeMap<String, Option<Scalar>>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Scalar {
    Text(String),
    Flag(bool),
    Number(i64),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Values {
    One(Scalar),
    Many(Vec<Option<Scalar>>),
}

impl Scalar {
    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Flag(flag) => flag.to_string(),
            Self::Number(number) => number.to_string(),
        }
    }
}

impl Values {
    fn into_texts(self) -> Vec<String> {
        match self {
            Self::One(value) => vec![value.into_text()],
            Self::Many(values) => values.into_iter().flatten().map(Scalar::into_text).collect(),
        }
    }
}

impl CondarcFile {
    fn read(path: &Path) -> Result<Self> {
        // The parser's own message may quote a password.
        let file: Option<Self> = yaml_serde::from_str(&read_config(path)?).map_err(|error| {
            let line = error.location().map_or(1, |at| at.line());
            anyhow!("cannot read {}: line {line} is not valid", path.display())
        })?;
        Ok(file.unwrap_or_default())
    }

    fn from_vars(vars: Vars) -> Self {
        let list = |name| {
            let item = |text: &str| Some(Scalar::Text(text.into()));
            Some(Values::Many(vars.get(name)?.split(',').map(item).collect()))
        };
        Self {
            channel_alias: vars.get("CONDA_CHANNEL_ALIAS"),
            channels: list("CONDA_CHANNELS"),
            default_channels: list("CONDA_DEFAULT_CHANNELS"),
            ssl_verify: vars.get("CONDA_SSL_VERIFY").map(Scalar::Text),
            ..Self::default()
        }
    }
}

impl Condarc {
    pub fn load(vars: Vars) -> Result<Self> {
        let mut merged = Self::default();
        for path in search_path(vars) {
            let origin = |key: &str| format!("`{key}` in {}", path.display());
            merged.add(CondarcFile::read(&path)?, vars, origin);
        }
        let origin = |key: &str| format!("CONDA_{}", key.to_uppercase());
        merged.add(CondarcFile::from_vars(vars), vars, origin);
        Ok(merged)
    }

    /// The values of `file` replace earlier ones, and the items of its lists go in front of theirs.
    fn add(&mut self, file: CondarcFile, vars: Vars, origin: impl Fn(&str) -> String) {
        let setting = |key: &str, text: &str| Setting {
            text: expand(text.trim(), vars),
            origin: origin(key),
        };
        let prepend = |list: &mut Vec<Setting>, key: &str, values: Option<Values>| {
            let texts = values.map(Values::into_texts).unwrap_or_default();
            list.splice(..0, texts.iter().map(|text| setting(key, text)));
        };
        if let Some(alias) = file.channel_alias {
            self.channel_alias = Some(setting("channel_alias", &alias));
        }
        for (name, base) in file.custom_channels.unwrap_or_default() {
            self.custom_channels.insert(name, setting("custom_channels", &base));
        }
        prepend(&mut self.channels, "channels", file.channels);
        let defaults = self.multichannels.entry("defaults".into()).or_default();
        prepend(defaults, "default_channels", file.default_channels);
        for (name, members) in file.custom_multichannels.unwrap_or_default() {
            prepend(self.multichannels.entry(name).or_default(), "custom_multichannels", members);
        }
        for (name, mirrors) in file.mirrored_channels.unwrap_or_default() {
            prepend(self.mirrored_channels.entry(name).or_default(), "mirrored_channels", mirrors);
        }
        if let Some(value) = file.ssl_verify.or(file.verify_ssl) {
            self.ssl_verify = Some(setting("ssl_verify", &value.into_text()));
        }
        for (target, proxy) in file.proxy_servers.unwrap_or_default() {
            let proxy = proxy.map(Scalar::into_text).unwrap_or_default();
            let target = target.trim_end_matches('/').to_lowercase();
            self.proxy_servers.insert(target, setting("proxy_servers", &proxy));
        }
    }
}

/// Replaces each `${NAME}` and `$NAME` that is set, which is how tokens are kept out of the file.
fn expand(text: &str, vars: Vars) -> String {
    let mut pieces = text.split('$');
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let braced = piece.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (name, rest) = braced.unwrap_or(piece.split_at(end.unwrap_or(piece.len())));
        match vars.get(name) {
            Some(value) => expanded.extend([&value, rest]),
            None => expanded.extend(["$", piece]),
        }
    }
    expanded
}

/// Lists the config files. Later ones win.
fn search_path(vars: Vars) -> Vec<PathBuf> {
    // An activated conda exports the path of its program, `ROOT/bin/conda`, and not its root.
    let root = vars.path("CONDA_ROOT");
    let root = root.or_else(|| Some(vars.path("CONDA_EXE")?.parent()?.parent()?.into()));
    let in_folder = |folder: PathBuf| {
        [".condarc", "condarc", "condarc.d", ".mambarc"].map(|name| folder.join(name))
    };
    let folders = [
        Some("/etc/conda".into()),
        Some("/var/lib/conda".into()),
        root,
        vars.path("MAMBA_ROOT_PREFIX"),
        vars.in_config_home("conda"),
        vars.in_home(".conda"),
    ];
    let places = (folders.into_iter().flatten().flat_map(in_folder))
        .chain(vars.in_home(".condarc"))
        .chain(vars.in_home(".mambarc"))
        .chain(vars.path("CONDA_PREFIX").into_iter().flat_map(in_folder))
        .chain(vars.path("CONDARC"))
        .chain(vars.path("MAMBARC"));
    let mut files = Vec::new();
    for file in places.flat_map(files_at) {
        // As in conda, a file that comes up twice keeps its first place: with the base environment
        // active, the root's file must not beat the user's.
        if !files.contains(&file) {
            files.push(file);
        }
    }
    files
}

/// The file at `place`, or the YAML files of the folder there, by name.
fn files_at(place: PathBuf) -> Vec<PathBuf> {
    let entries = match fs_err::metadata(&place) {
        Ok(metadata) if metadata.is_dir() => fs_err::read_dir(&place),
        Ok(_) => return vec![place],
        Err(_) => return Vec::new(),
    };
    let is_yaml = |path: &PathBuf| {
        path.extension().is_some_and(|ending| ending == "yml" || ending == "yaml") && path.is_file()
    };
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = paths.filter(is_yaml).collect();
    files.sort();
    files
}
