//! Hands a file to the reader of its kind.

use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::kind::{FileKind, KNOWN};
use super::lines::read_text;
use super::toml_node::TomlFile;
use super::{Import, conda_list};
use crate::error::Hint;
use crate::fetch::Settings;
use crate::report;

impl<'a> Import<'a> {
    /// The kind of file is told by its contents, since people name these files freely.
    pub fn read(path: &Path, settings: &'a Settings) -> Result<Self> {
        let text = read_text(path)?;
        let mut import = Self::empty(path, settings);
        let outcome = FileKind::of(path, &text).and_then(|kind| match kind {
            FileKind::Toml => import.read_toml(path, &text),
            FileKind::CondaLock => import.read_conda_lock(path, &text),
            FileKind::Environment => import.read_environment(path, &text),
            FileKind::Lines if conda_list::is_one(&text) => import.read_conda_list(path, &text),
            FileKind::Lines => import.read_requirements(path, &text),
        });
        outcome.with_context(|| format!("cannot import {}", path.display()))?;
        if import.conda.packages.is_empty() && import.projects.is_empty() {
            report::warn(format_args!("{} lists no packages", path.display()));
        }
        Ok(import)
    }

    fn read_toml(&mut self, path: &Path, text: &str) -> Result<()> {
        let file = TomlFile::parse(path, text)?;
        let root = file.root();
        let has_any = |keys: &[&str]| keys.iter().any(|key| root.at(key).is_some());
        if has_any(&["lock-version"]) {
            self.read_pylock(root)
        } else if has_any(&["workspace.channels", "workspace.platforms", "project.channels"]) {
            self.read_pixi(root)
        } else if has_any(&["project", "dependency-groups", "build-system", "tool"]) {
            self.read_pyproject(root)
        } else {
            Err(anyhow!("it is TOML, but not of a kind that can be imported").hint(KNOWN))
        }
    }
}
