//! conda's environment.yml, written by hand or by `conda env export`.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Error, Result, bail};
use serde::Deserialize;
use yaml_serde::{Mapping, Value};

use super::Import;
use super::omissions::left_out;
use crate::error::{Hint, closest};
use crate::lock::DEFAULT_CHANNEL;
use crate::recipes::spec::PackageSpec;

const KEYS: [&str; 6] = ["name", "channels", "dependencies", "variables", "platforms", "prefix"];
/// The vendor's channels, which conda knows by an alias and which have terms of their own.
const VENDORS: &str = "defaults";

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

pub fn is_one(text: &str) -> bool {
    text.lines().any(|line| line.starts_with("dependencies:"))
}

impl Import<'_> {
    pub(super) fn read_environment(&mut self, path: &Path, text: &str) -> Result<()> {
        let file = path.display();
        let environment: Environment =
            yaml_serde::from_str(text).map_err(|error| advise(error.into(), text))?;
        for key in yaml_serde::from_str::<Mapping>(text)?.keys().map(show) {
            match closest(&key.to_lowercase(), KEYS)
                .or(KEYS.into_iter().find(|known| key.eq_ignore_ascii_case(known)))
            {
                _ if KEYS.contains(&&*key) => {}
                Some(near) => bail!("`{key}` means nothing to conda; did you mean `{near}`?"),
                None => left_out(&file, format_args!("`{key}`"), "it means nothing to conda"),
            }
        }
        // A path here is where conda kept the environment, as `prefix` is.
        self.name = environment.name.filter(|name| !name.contains(['/', '\\']));
        for channel in environment.channels.iter().flatten().filter(|name| *name != "nodefaults") {
            self.add_channel(channel.trim(), &file);
        }
        for platform in environment.platforms.iter().flatten() {
            match platform.parse() {
                Ok(platform) => self.platforms.push(platform),
                Err(_) => left_out(&file, format_args!("`{platform}`"), "mlpkg is for Linux"),
            }
        }
        for dependency in environment.dependencies.iter().flatten() {
            self.add_dependency(dependency, path, text)?;
        }
        for (name, value) in environment.variables.into_iter().flatten() {
            self.variables.push((name.parse()?, value));
        }

        let position = |name| self.channels.iter().position(|channel| channel == name);
        let vendors = position(VENDORS);
        let ours = position(DEFAULT_CHANNEL);
        let prefix = environment.prefix.unwrap_or_default();
        if prefix.contains('\\') || prefix.starts_with("/Users/") {
            self.forget_builds(path, "the file was exported on Windows or macOS")?;
        } else if vendors.is_some_and(|at| ours.is_none_or(|ours| at < ours)) {
            self.forget_builds(path, "conda-forge has other builds than `defaults`")?;
            // By convention, a leading `_` marks a channel's own plumbing, such as its mutexes.
            for spec in self.packages.extract_if(.., |spec| spec.name.starts_with('_')) {
                left_out(&file, format_args!("`{spec}`"), "it only serves `defaults`");
            }
        }
        if vendors.is_some() {
            left_out(&file, "the channel `defaults`", "conda-forge takes its place");
            self.channels.retain(|channel| channel != VENDORS);
        }
        // conda adds `defaults` to any list that does not say `nodefaults`.
        let closed = environment.channels.iter().flatten().any(|name| name == "nodefaults");
        if vendors.is_some() || !closed {
            self.add_channel(DEFAULT_CHANNEL, &file);
        }
        Ok(())
    }

    fn add_dependency(&mut self, dependency: &Value, path: &Path, text: &str) -> Result<()> {
        // The parser keeps no positions, so an item's line is the first that has its text.
        let line_of = |item: &str| {
            let has_item = |line: &str| !line.trim_start().starts_with('#') && line.contains(item);
            text.lines().position(has_item).map_or(1, |index| index + 1)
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

    fn forget_builds(&mut self, path: &Path, why: &str) -> Result<()> {
        let before = self.packages.clone();
        for PackageSpec { version, .. } in &mut self.packages {
            if let Some((bare, _)) = version.to_string().split_once(' ')
                && bare.ends_with(|c: char| c.is_alphanumeric() || c == '*')
            {
                *version = bare.parse()?;
            }
        }
        if self.packages != before {
            left_out(&path.display(), "the build strings", why);
        }
        Ok(())
    }
}

/// YAML's own message for these does not say which character it means.
fn advise(error: Error, text: &str) -> Error {
    if text.lines().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        error.hint("indent with spaces, since YAML forbids tabs")
    } else if text.lines().any(|line| line.starts_with("```")) {
        error.hint("remove the ``` lines, which are Markdown")
    } else {
        error
    }
}

fn show(value: &Value) -> String {
    let text = value.as_str().map(String::from).or_else(|| yaml_serde::to_string(value).ok());
    text.unwrap_or_default().trim().into()
}
