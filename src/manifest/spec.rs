//! What a SPEC on the command line becomes in a manifest.

use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::entry::{ManifestEntry, Section};
use super::requirement::{Origin, Requirement};
use crate::error::{Hint, closest};
use crate::text::shell::quote;

const PREFIXES: [&str; 4] = ["profile", "pypi", "source", "tool"];

impl ManifestEntry {
    /// Any SPEC but `profile:NAME`. Paths are written relative to `project`, if there is one.
    pub fn from_spec(spec: &str, project: Option<&Path>) -> Result<Self> {
        Self::from_spec_naming(spec, project, |_| {})
    }

    /// `correct_name` gets a requirement whose name is only that of its git repository.
    pub(crate) fn from_spec_naming(
        spec: &str,
        project: Option<&Path>,
        correct_name: impl FnOnce(&mut Requirement),
    ) -> Result<Self> {
        if let Some(text) = spec.strip_prefix("tool:pypi:") {
            return Self::of_tool_project(text);
        }
        if let Some(text) = spec.strip_prefix("pypi:") {
            // Only a path needs it, and a path in a deleted folder is reported as missing.
            let here = std::env::current_dir().unwrap_or_default();
            let (mut requirement, is_guess) = Requirement::parse_guessing(text, &here)?;
            if is_guess {
                correct_name(&mut requirement);
            }
            return requirement.into_entry(project);
        }
        // A conda package's name may end in these too, as `ruamel.yaml` does.
        if [".txt", ".yml", ".yaml", ".toml"].iter().any(|ending| spec.ends_with(ending))
            && Path::new(spec).is_file()
        {
            let import = format!("mlpkg init --from {}", quote(spec));
            return Err(anyhow!("`{spec}` is a file, not a package").hint(match project {
                Some(_) => {
                    format!("run `{import} -f imported.toml`, and copy the lines from there")
                }
                None => format!("import it: `{import}`"),
            }));
        }
        let (section, rest) = match spec.strip_prefix("tool:") {
            Some(rest) => (Section::Tools, rest),
            None => (Section::Packages, spec),
        };
        let from_source = rest.strip_prefix("source:");
        let package = from_source.unwrap_or(rest).parse();
        let package = package.with_context(|| format!("cannot understand `{spec}`"));
        let mut entry = Self::conda(section, &package.map_err(|error| advise(error, spec))?);
        if from_source.is_some() {
            entry.fields.insert("source", true.into());
        }
        Ok(entry)
    }

    fn of_tool_project(text: &str) -> Result<Self> {
        let Requirement { name, extras, origin, .. } = Requirement::parse(text, Path::new(""))?;
        let Origin::Index(versions) = origin else {
            return Err(anyhow!("a tool comes from an index, not from a path or an address")
                .hint(format!("ask for {} instead", quote(&format!("pypi:{text}")))));
        };
        let extras: Vec<_> = extras.iter().map(ToString::to_string).collect();
        let extras =
            if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
        let fields =
            [("pypi", format!("{name}{extras}{}", versions.join(",")))].into_iter().collect();
        Ok(Self { section: Section::Tools, name: name.to_string(), fields })
    }
}

/// The two parts of conda's `CHANNEL::SPEC`, without the platform that may follow the channel.
pub(crate) fn split_channel(text: &str) -> (Option<&str>, &str) {
    let Some((channel, spec)) = text.rsplit_once("::") else { return (None, text) };
    let subdir = channel
        .rsplit_once('/')
        .filter(|(_, name)| *name == "noarch" || name.starts_with("linux-"));
    (Some(subdir.map_or(channel, |(channel, _)| channel).trim()), spec)
}

/// Guesses what was meant by a spec that names no conda package.
fn advise(error: anyhow::Error, spec: &str) -> anyhow::Error {
    if let Some((channel, _)) = spec.split_once("::") {
        let channel = channel.trim_start_matches("tool:").trim_start_matches("source:");
        return error.hint(format!(
            "put \"{channel}\" in the manifest's `channels`, or give the package's entry \
             `channel = \"{channel}\"`"
        ));
    }
    if spec.contains(['/', '[']) || spec.starts_with('.') {
        let spec = quote(&format!("pypi:{spec}"));
        return error.hint(format!("if it is a Python project, ask for `{spec}`"));
    }
    let Some((prefix, rest)) = spec.split_once(':') else { return error };
    let meant = if prefix == "pip" { Some("pypi") } else { closest(prefix, PREFIXES) };
    anyhow!("`{prefix}:` is not a kind of package").hint(match meant {
        Some(meant) => format!("did you mean `{meant}:{rest}`?"),
        None => "use `pypi:`, `tool:`, `source:`, `profile:`, or nothing for conda's".into(),
    })
}
