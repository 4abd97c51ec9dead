//! conda's environment.yml, written by hand or by `conda env export`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use yaml_serde::{Mapping, Value};

use super::Import;
use super::kind::KNOWN;
use super::lines::{advise_on_yaml, without_comment};
use super::omissions::left_out;
use super::packages::{OTHER_BUILDS, Transfer, VENDORS};
use super::selectors;
use crate::error::{Hint, closest};
use crate::lock::DEFAULT_CHANNEL;

const KEYS: [&str; 6] = ["name", "channels", "dependencies", "variables", "platforms", "prefix"];

/// A key with nothing after it is null, so each is optional.
#[derive(Deserialize)]
#[serde(expecting = "keys such as `name` and `dependencies`")]
struct Environment {
    name: Option<String>,
    channels: Option<Vec<String>>,
    dependencies: Option<Vec<Value>>,
    variables: Option<BTreeMap<String, String>>,
    platforms: Option<Vec<String>>,
    prefix: Option<String>,
}

impl Import<'_> {
    pub(super) fn read_environment(&mut self, path: &Path, text: &str) -> Result<()> {
        let file = path.display();
        let keys: Mapping =
            yaml_serde::from_str(text).map_err(|error| advise_on_yaml(error.into(), text))?;
        let keys: Vec<_> = keys.keys().map(show).collect();
        check_keys(&keys, &file)?;
        let parse = |text: &str| yaml_serde::from_str::<Environment>(text);
        for platform in parse(text)?.platforms.iter().flatten() {
            self.add_platform(platform, &file);
        }
        let platform = self.platform()?;
        let selected = selectors::apply(text, platform);
        if self.platforms.iter().any(|&other| selectors::apply(text, other) != selected) {
            self.keep_one_platform(&file)?;
        }
        for (line, number) in
            text.lines().zip(selected.lines()).zip(1..).filter_map(|((line, kept), number)| {
                (line != kept).then_some((without_comment(line), number))
            })
        {
            let what = format_args!("`{}`", line.trim_start_matches(['-', ' ']));
            left_out(&format!("{file}:{number}"), what, &format!("it is not for {platform}"));
        }
        let environment = parse(&selected)?;
        // A path here is where conda kept the environment, as `prefix` is.
        self.name = environment.name.filter(|name| !name.contains(['/', '\\']));
        let listed = environment.channels.unwrap_or_default();
        for channel in listed.iter().filter(|name| *name != "nodefaults") {
            self.add_channel(channel.trim(), &file);
        }
        for dependency in environment.dependencies.iter().flatten() {
            self.add_dependency(dependency, path, &selected)?;
        }
        for (name, value) in environment.variables.into_iter().flatten() {
            self.variables.push((name.parse()?, value));
        }
        self.conda.is_for_conda = true;
        self.conda.adds_pip = true;
        self.prefers_pypi = !self.projects.is_empty();
        let is_closed = listed.iter().any(|name| name == "nodefaults");
        self.replace_defaults(is_closed, environment.prefix.as_deref(), &file);
        Ok(())
    }

    /// conda adds `defaults` to any list of channels that is not closed by `nodefaults`.
    fn replace_defaults(&mut self, is_closed: bool, prefix: Option<&str>, file: &dyn Display) {
        let position = |name| self.channels.iter().position(|channel| channel == name);
        let vendors = position(VENDORS);
        let ours = position(DEFAULT_CHANNEL);
        let mut bound = self.conda.packages.iter().filter_map(|package| package.channel.as_ref());
        let is_named = vendors.is_some() || bound.any(|channel| channel == VENDORS);
        let is_export = prefix.is_some() || self.conda.looks_exported();
        let is_implied = is_export && !is_closed && ours.is_none();
        let is_first = is_implied || vendors.is_some_and(|at| ours.is_none_or(|ours| at < ours));
        let foreign_builds = match prefix {
            Some(prefix) if prefix.contains('\\') || prefix.starts_with("/Users/") => {
                Some("the file was exported on Windows or macOS")
            }
            _ => is_first.then_some(OTHER_BUILDS),
        };
        if is_named || foreign_builds.is_some() {
            self.conda.transfer = Some(Transfer { is_export, foreign_builds });
        }
        if is_first {
            // These choose among the channel's own builds.
            let is_plumbing = |name: &str| name.starts_with('_') && name.ends_with("mutex");
            for package in
                self.conda.packages.extract_if(.., |package| is_plumbing(&package.spec.name))
            {
                let what = format_args!("`{}`", package.spec);
                left_out(&package.origin, what, "it only serves `defaults`");
            }
        }
        if is_named {
            left_out(file, "the channel `defaults`", "conda-forge takes its place");
            self.channels.retain(|channel| channel != VENDORS);
        }
        if is_named || !is_closed {
            self.add_channel(DEFAULT_CHANNEL, file);
        }
        self.list_bound_channels();
    }

    fn add_dependency(&mut self, dependency: &Value, path: &Path, text: &str) -> Result<()> {
        // The parser keeps no positions, so an item's line is found by its text.
        let line_of = |item: &str| {
            let has_item = |line: &str| !line.trim_start().starts_with('#') && line.contains(item);
            let is_item = |line: &str| {
                without_comment(line).trim_start_matches('-').trim_matches([' ', '"', '\'']) == item
            };
            let index = text.lines().position(is_item).or_else(|| text.lines().position(has_item));
            index.map_or(1, |index| index + 1)
        };
        let origin = |item: &str| format!("{}:{}", path.display(), line_of(item));
        match dependency {
            Value::Null => {}
            Value::Mapping(sections) => {
                for (key, value) in sections {
                    match (&*show(key), value) {
                        ("pip", Value::Null) => {}
                        ("pip", Value::Sequence(items)) => {
                            let items = items.iter().filter(|item| !item.is_null()).map(show);
                            self.read_pip_lines(
                                path,
                                items.map(|item| (line_of(&item), item)).collect(),
                            )?;
                        }
                        ("sel(linux)" | "sel(unix)", Value::Sequence(items)) => items
                            .iter()
                            .try_for_each(|item| self.add_dependency(item, path, text))?,
                        ("sel(linux)" | "sel(unix)", _) => {
                            self.add_dependency(value, path, text)?
                        }
                        (key @ ("sel(osx)" | "sel(win)"), _) => {
                            let what = format_args!("`{}`", show(value));
                            left_out(&origin(key), what, "it is not for Linux");
                        }
                        (key, _) => bail!(
                            "line {} is wrong\nexpected `- NAME=VERSION`, or `- pip:` above a list",
                            line_of(key)
                        ),
                    }
                }
            }
            other => {
                let spec = show(other);
                self.add_conda_spec(&spec, &origin(&spec))
                    .with_context(|| format!("line {} is wrong", line_of(&spec)))?;
            }
        }
        Ok(())
    }
}

fn check_keys(keys: &[String], file: &dyn Display) -> Result<()> {
    let unknown: Vec<_> = keys.iter().filter(|key| !KEYS.contains(&key.as_str())).collect();
    for key in &unknown {
        let same = KEYS.into_iter().find(|known| key.eq_ignore_ascii_case(known));
        if let Some(near) = same.or(closest(&key.to_lowercase(), KEYS)) {
            bail!("`{key}` means nothing to conda; did you mean `{near}`?");
        }
    }
    if !keys.iter().any(|key| key == "dependencies") && (keys.is_empty() || !unknown.is_empty()) {
        return Err(
            anyhow!("it is YAML, but has no `dependencies` as conda's files do").hint(KNOWN)
        );
    }
    for key in unknown {
        left_out(file, format_args!("`{key}`"), "it means nothing to conda");
    }
    Ok(())
}

fn show(value: &Value) -> String {
    let text = value.as_str().map(String::from).or_else(|| yaml_serde::to_string(value).ok());
    text.unwrap_or_default().trim().into()
}
