//! What the user has already told pip.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::input::{Setting, read_config};
use crate::fetch::vars::Vars;
use crate::text::{IniDialect, IniEntry, parse_ini};

/// The entries of every `pip.conf`, each with its file. Later ones win.
#[derive(Default)]
pub struct PipConf(Vec<(IniEntry, PathBuf)>);

impl PipConf {
    pub fn load(vars: Vars) -> Result<Self> {
        let mut all = Vec::new();
        for path in search_path(vars) {
            let entries = parse_ini(&read_config(&path)?, IniDialect::Config)
                .with_context(|| format!("cannot read {}", path.display()))?;
            all.extend(entries.into_iter().map(|entry| (entry, path.clone())));
        }
        Ok(Self(all))
    }

    /// The value that `pip install` would use. A list is not merged: the winning one is all of it.
    pub fn get(&self, key: &str, vars: Vars) -> Option<Setting> {
        let variable = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
        if let Some(text) = vars.get(&variable) {
            return Some(Setting { text, origin: variable });
        }
        // As in pip, a command's section beats `[global]`, whichever file it is in.
        ["install", "global"].into_iter().find_map(|section| {
            self.0.iter().rev().find_map(|(entry, path)| {
                let name = entry.key.replace('_', "-");
                let is_wanted = entry.section == section && name.trim_start_matches("--") == key;
                let text = entry.value.clone().filter(|value| is_wanted && !value.is_empty())?;
                Some(Setting { text, origin: format!("`{key}` in {}", path.display()) })
            })
        })
    }
}

/// Lists the config files. Later ones win.
fn search_path(vars: Vars) -> Vec<PathBuf> {
    let chosen = vars.path("PIP_CONFIG_FILE");
    if chosen.as_deref() == Some(Path::new("/dev/null")) {
        return Vec::new();
    }
    let mut system = vars.paths("XDG_CONFIG_DIRS");
    if system.is_empty() {
        system.push("/etc/xdg".into());
    }
    let mut paths: Vec<_> = system.iter().map(|folder| folder.join("pip/pip.conf")).collect();
    paths.push("/etc/pip.conf".into());
    if !chosen.as_deref().is_some_and(Path::exists) {
        paths.extend(vars.in_home(".pip/pip.conf"));
        paths.extend(vars.in_config_home("pip/pip.conf"));
    }
    paths.extend(vars.path("VIRTUAL_ENV").map(|folder| folder.join("pip.conf")));
    paths.extend(chosen);
    paths
}
