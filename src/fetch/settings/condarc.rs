//! The mirrors that the user has already told conda about.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use serde::Deserialize;
use url::Url;

use super::input::{location, read_config};
use crate::fetch::vars::Vars;

#[derive(Default)]
pub struct Condarc {
    pub channel_alias: Option<Url>,
    pub custom_channels: BTreeMap<String, Url>,
}

#[derive(Deserialize)]
struct CondarcFile {
    channel_alias: Option<String>,
    custom_channels: Option<BTreeMap<String, String>>,
}

impl Condarc {
    pub fn load(vars: Vars) -> Result<Self> {
        let mut merged = Self::default();
        for path in search_path(vars) {
            // The parser's own message may quote a password.
            let file: Option<CondarcFile> =
                yaml_serde::from_str(&read_config(&path)?).map_err(|error| {
                    let line = error.location().map_or(1, |at| at.line());
                    anyhow!("cannot read {}: line {line} is not valid", path.display())
                })?;
            let Some(file) = file else { continue };
            let url = |text: &str, key: &str| {
                location(&expand(text, vars), &format!("`{key}` in {}", path.display()))
            };
            if let Some(alias) = file.channel_alias {
                merged.channel_alias = Some(url(&alias, "channel_alias")?);
            }
            for (name, base) in file.custom_channels.unwrap_or_default() {
                merged.custom_channels.insert(name, url(&base, "custom_channels")?);
            }
        }
        Ok(merged)
    }
}

/// Replaces each `${NAME}`, which is how tokens are kept out of the file.
fn expand(text: &str, vars: Vars) -> String {
    let mut pieces = text.split("${");
    let mut expanded = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some(vars.get(name)? + rest)) {
            Some(replaced) => expanded += &replaced,
            None => expanded.extend(["${", piece]),
        }
    }
    expanded
}

/// Lists the config files. Later ones win.
fn search_path(vars: Vars) -> Vec<PathBuf> {
    let in_folder = |folder: Option<PathBuf>| {
        folder.into_iter().flat_map(|folder| [folder.join(".condarc"), folder.join("condarc")])
    };
    let folders = [
        Some("/etc/conda".into()),
        Some("/var/lib/conda".into()),
        vars.path("CONDA_ROOT"),
        vars.in_config_home("conda"),
        vars.in_home(".conda"),
    ];
    (folders.into_iter().flat_map(in_folder))
        .chain(vars.in_home(".condarc"))
        .chain(in_folder(vars.path("CONDA_PREFIX")))
        .chain(vars.path("CONDARC"))
        .collect()
}
