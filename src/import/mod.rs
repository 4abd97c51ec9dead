//! Turns the files of conda and pip into a manifest. Whatever has no place there is reported.

mod conda_list;
mod environment;
mod gathered;
mod lines;
mod omissions;
mod projects;
mod requirements;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use toml_edit::Value;

pub use self::gathered::Import;
use self::lines::read_text;
use crate::error::Hint;
use crate::fetch::Settings;
use crate::lock::DEFAULT_CHANNEL;
use crate::manifest::{Editor, Entry, Section};
use crate::names::platform::Platform;
use crate::recipes::spec::PackageSpec;
use crate::report;

impl<'a> Import<'a> {
    /// The kind of file is told by its contents, since people name these files freely.
    pub fn read(path: &Path, settings: &'a Settings) -> Result<Self> {
        let text = read_text(path)?;
        let mut import = Self::empty(settings);
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let outcome = if extension == "toml" {
            Err(anyhow!("only environment.yml, conda's lists and requirements.txt can be imported")
                .hint("to install a Python project's folder, run `mlpkg install pypi:./FOLDER`"))
        } else if matches!(&*extension, "yml" | "yaml") || environment::is_one(&text) {
            import.read_environment(path, &text)
        } else if conda_list::is_one(&text) {
            import.read_conda_list(path, &text)
        } else {
            import.read_requirements(path, &text)
        };
        outcome.with_context(|| format!("cannot import {}", path.display()))?;
        if import.packages.is_empty() && import.projects.is_empty() {
            report::warn(format_args!("{} lists no packages", path.display()));
        }
        Ok(import)
    }

    /// `python` overrides the file's. Paths are written relative to `project`, if there is one.
    pub fn write(
        mut self,
        editor: &mut Editor,
        python: Option<PackageSpec>,
        project: Option<&Path>,
    ) -> Result<()> {
        if let Some(python) = python {
            self.packages.retain(|package| package.name != python.name);
            self.packages.insert(0, python);
        }
        if let Some(name) = self.name.as_deref().filter(|_| project.is_some()) {
            editor.set("name", name);
        }
        let platforms = self.platforms.iter().map(Platform::to_string).collect();
        let channels = if self.channels == [DEFAULT_CHANNEL] { Vec::new() } else { self.channels };
        for (key, list) in
            [("platforms", platforms), ("channels", channels), ("indexes", self.indexes)]
        {
            if !list.is_empty() {
                editor.set(key, Value::from_iter(list));
            }
        }
        for package in &self.packages {
            editor.add(Entry::conda(Section::Packages, package))?;
        }
        let python = self.packages.iter().find(|package| &*package.name == "python");
        if python.is_none() && !self.projects.is_empty() {
            report::say(
                "The file names no Python, so the newest will be used; `--python` picks one",
            );
        }
        let platform = self.platforms.first().copied().map_or_else(Platform::host, Ok)?;
        for entry in self.projects.into_entries(python, platform, project)? {
            editor.add(entry)?;
        }
        self.variables.iter().try_for_each(|(name, value)| editor.set_variable(name, value))
    }
}
