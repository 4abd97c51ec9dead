//! Turns the files of conda and pip into a manifest. Whatever has no place there is reported.

mod conda_list;
mod environment;
mod projects;
mod requirements;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use toml_edit::Value;
use url::Url;

use self::projects::Projects;
use crate::catalog::DEFAULT_CHANNEL;
use crate::error::Hint;
use crate::fetch::Settings;
use crate::lock::channel_name;
use crate::manifest::TOKEN_ADVICE;
use crate::names::name::VariableName;
use crate::names::platform::Platform;
use crate::profile::{Editor, Entry, Section};
use crate::recipes::spec::PackageSpec;
use crate::report;
use crate::secret;
use crate::text;

/// All that a file, and those that it includes, ask for.
pub struct Import<'a> {
    settings: &'a Settings,
    name: Option<String>,
    platforms: Vec<Platform>,
    channels: Vec<String>,
    /// The channels that were left out for having the name of another.
    namesakes: BTreeSet<String>,
    indexes: Vec<String>,
    packages: Vec<PackageSpec>,
    projects: Projects,
    variables: Vec<(VariableName, String)>,
    /// How many files `-r` and `-c` have brought in.
    includes: usize,
}

impl<'a> Import<'a> {
    /// The kind of file is told by its contents, since people name these files freely.
    pub fn read(path: &Path, settings: &'a Settings) -> Result<Self> {
        let text = read_text(path)?;
        let mut import = Self {
            settings,
            name: None,
            platforms: Vec::new(),
            channels: Vec::new(),
            namesakes: BTreeSet::new(),
            indexes: Vec::new(),
            packages: Vec::new(),
            projects: Projects::default(),
            variables: Vec::new(),
            includes: 0,
        };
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

    fn add_package(&mut self, new: PackageSpec) -> Result<()> {
        let Some(old) = self.packages.iter_mut().find(|old| old.name == new.name) else {
            self.packages.push(new);
            return Ok(());
        };
        if old.version.is_any() {
            *old = new;
        } else {
            ensure!(
                new.version.is_any() || *old == new,
                "both `{old}` and `{new}` are listed; keep one"
            );
        }
        Ok(())
    }

    /// By its name where it has one, so that the manifest works through any mirror.
    fn add_channel(&mut self, channel: &str, origin: &dyn Display) {
        let channel = without_login(channel, origin);
        // The mirror's own address may hold the token.
        let channel = without_token(&self.settings.shortest_channel(&channel), origin);
        let channel = self.settings.shortest_channel(&channel);
        match self.channels.iter().find(|other| channel_name(other) == channel_name(&channel)) {
            None => self.channels.push(channel),
            Some(other) if *other != channel && self.namesakes.insert(channel.clone()) => {
                let why = format!("a lock could not tell it from {other}");
                left_out(origin, format_args!("the channel {channel}"), &why);
            }
            Some(_) => {}
        }
    }
}

/// With plain line ends, and without the invisible characters that web pages leave in copied text.
fn read_text(path: &Path) -> Result<String> {
    let text = text::read(path)?.replace("\r\n", "\n").replace('\r', "\n");
    Ok(text.replace('\u{a0}', " ").replace(['\u{200b}', '\u{feff}'], ""))
}

/// A manifest is meant to be shared.
fn drop_login(url: &mut Url, origin: &dyn Display) {
    if secret::has_login(url) {
        left_out(origin, "the login in a URL", "put it in ~/.netrc");
        *url = secret::without_login(url);
    }
}

fn without_login(address: &str, origin: &dyn Display) -> String {
    let Some(mut url) = Url::parse(address).ok().filter(secret::has_login) else {
        return address.into();
    };
    drop_login(&mut url, origin);
    url.into()
}

fn without_token(channel: &str, origin: &dyn Display) -> String {
    let url = Url::parse(channel).ok();
    let Some(token) = url.as_ref().and_then(secret::conda_token) else { return channel.into() };
    left_out(origin, "the token in a URL", TOKEN_ADVICE);
    channel.replacen(token, "", 1)
}

fn left_out(origin: &dyn Display, what: impl Display, why: &str) {
    report::warn(format_args!("{origin}: left out {what}: {why}"));
}

/// A line without its comment, which starts with a `#` at its beginning or after a space.
fn without_comment(line: &str) -> &str {
    let mut hashes = line.match_indices('#').map(|(at, _)| at);
    let start = hashes.find(|&at| at == 0 || line[..at].ends_with(char::is_whitespace));
    line[..start.unwrap_or(line.len())].trim()
}
