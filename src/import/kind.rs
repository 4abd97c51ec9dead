//! Tells the kinds of file apart, and refuses those that no reader knows.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, anyhow};
use serde::de::IgnoredAny;

use super::lines::without_comment;
use crate::error::Hint;

pub(super) const KNOWN: &str = "mlpkg imports environment.yml, conda's lists, conda-lock.yml, \
    requirements.txt, pyproject.toml, pylock.toml and pixi.toml";

const AS_FOLDER: &str = "install the project with what it needs: `mlpkg install pypi:./FOLDER`";
const FROM_PIPENV: &str = "import what `pipenv requirements` prints";
const FROM_RECIPE: &str = "list its `run` requirements in an environment.yml, and import that";

/// Files that look as if they could be imported, with what to do instead.
const OTHERS: [(&str, &str); 11] = [
    ("pipfile", FROM_PIPENV),
    ("pipfile.lock", FROM_PIPENV),
    ("poetry.lock", "import pyproject.toml, or what `poetry export` prints"),
    ("uv.lock", "import pyproject.toml, or the file from `uv export -o pylock.toml`"),
    ("pdm.lock", "import pyproject.toml, or what `pdm export` prints"),
    ("pixi.lock", "import pixi.toml"),
    ("setup.py", AS_FOLDER),
    ("setup.cfg", AS_FOLDER),
    ("meta.yaml", FROM_RECIPE),
    ("recipe.yaml", FROM_RECIPE),
    ("mlpkg.toml", "it is a manifest already: run `mlpkg install -f FILE`"),
];
const OTHER_EXTENSIONS: [&str; 7] = ["cfg", "ini", "ipynb", "json", "nix", "py", "sh"];

pub(super) enum FileKind {
    Toml,
    CondaLock,
    Environment,
    /// pip's requirements, or one of conda's lists.
    Lines,
}

impl FileKind {
    pub fn of(path: &Path, text: &str) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let refuse = |advice| Err(anyhow!("mlpkg does not read this kind of file").hint(advice));
        if let Some((_, advice)) = OTHERS.iter().find(|(other, _)| *other == name) {
            return refuse(*advice);
        }
        let lines = || text.lines().map(without_comment).filter(|line| !line.is_empty());
        let has_key = |key: &str| {
            let mut rests = text.lines().filter_map(|line| line.strip_prefix(key));
            rests.any(|rest| rest.trim_start().starts_with(':'))
        };
        let is_yaml = matches!(extension, "yml" | "yaml");
        let is_lock = || {
            let keys = yaml_serde::from_str::<BTreeMap<String, IgnoredAny>>(text);
            keys.is_ok_and(|keys| keys.contains_key("package") && keys.contains_key("metadata"))
        };
        let is_json = lines().next().is_some_and(|line| line.starts_with('{'));
        let is_header = |line: &str| line.starts_with('[') && line.ends_with(']');
        if OTHER_EXTENSIONS.contains(&extension) || (is_json && !is_yaml) {
            refuse(KNOWN)
        } else if extension == "toml" {
            Ok(Self::Toml)
        } else if has_key("package") && has_key("metadata") || is_yaml && is_lock() {
            Ok(Self::CondaLock)
        } else if is_yaml || has_key("dependencies") {
            Ok(Self::Environment)
        } else if lines().any(is_header) {
            Ok(Self::Toml)
        } else if lines().next().is_some_and(|line| line.ends_with(':') || line.contains(": ")) {
            refuse(KNOWN)
        } else {
            Ok(Self::Lines)
        }
    }
}
