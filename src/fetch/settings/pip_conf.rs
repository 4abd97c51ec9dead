//! The index that the user has already told pip about.

use std::path::{Path, PathBuf};

use anyhow::Result;
use url::Url;

use super::{Vars, location, read_config};

pub fn index_url(vars: Vars) -> Result<Option<Url>> {
    if let Some(text) = vars.get("PIP_INDEX_URL") {
        return location(&text, "PIP_INDEX_URL").map(Some);
    }
    let paths = search_path(vars);
    // As in pip, a command's section beats `[global]`, whichever file it is in.
    for section in ["install", "global"] {
        for path in paths.iter().rev() {
            if let Some(text) = index_url_in(&read_config(path)?, section) {
                return location(text, &format!("`index-url` in {}", path.display())).map(Some);
            }
        }
    }
    Ok(None)
}

fn index_url_in<'a>(ini: &'a str, section: &str) -> Option<&'a str> {
    let header = format!("[{section}]");
    let lines = ini.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';']));
    let mut body = lines.skip_while(|line| *line != header).skip(1);
    while let Some(line) = body.next().filter(|line| !line.starts_with('[')) {
        if let Some((key, value)) = line.split_once(['=', ':'])
            && key.trim().replace('_', "-").eq_ignore_ascii_case("index-url")
        {
            // A value may start on the next line.
            let value = if value.is_empty() { body.next()? } else { value.trim() };
            return Some(value).filter(|value| !value.is_empty());
        }
    }
    None
}

/// Later files win.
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
