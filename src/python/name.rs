//! What the file name of a wheel or an sdist says about it.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use uv_normalize::PackageName;
use uv_pep440::Version;

use super::Tag;
use crate::names::name::is_plain;

pub const SDIST_SUFFIXES: [&str; 3] = [".tar.gz", ".zip", ".tar.bz2"];
/// pip takes these too. They stand apart because the length of the list above is released.
const RARER_SDIST_SUFFIXES: [&str; 5] = [".tgz", ".tar.xz", ".txz", ".tbz", ".tar"];

/// A wheel's file name has the form `project-version[-build]-python-abi-platform.whl`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WheelName {
    pub project: PackageName,
    pub version: Version,
    pub build: Option<BuildTag>,
    /// The tags, with sets such as `py2.py3` expanded.
    pub tags: Vec<Tag>,
}

/// Breaks the tie between wheels that are otherwise alike: the greater wins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BuildTag(u64, String);

impl WheelName {
    pub fn parse(file_name: &str) -> Result<Self> {
        Self::from_parts(file_name).with_context(|| format!("`{file_name}` is not a wheel's name"))
    }

    /// Whether it is built for a platform, and so may hold machine code.
    pub fn is_binary(&self) -> bool {
        self.tags.iter().any(|tag| tag.platform != "any")
    }

    fn from_parts(file_name: &str) -> Result<Self> {
        ensure!(is_plain(file_name), "it is not a plain file name");
        let stem = file_name.strip_suffix(".whl").context("it does not end in `.whl`")?;
        let parts: Vec<&str> = stem.split('-').collect();
        let (project, version, build, tags) = match parts[..] {
            [project, version, python, abi, platform] => {
                (project, version, None, Tag::expand(python, abi, platform))
            }
            [project, version, build, python, abi, platform] => {
                (project, version, Some(build.parse()?), Tag::expand(python, abi, platform))
            }
            _ => bail!("it is not of the form `project-version[-build]-python-abi-platform.whl`"),
        };
        // Old tools escaped the dash of a version such as `1.0-1`.
        let version = version.replace('_', "-").parse()?;
        Ok(Self { project: project.parse()?, version, build, tags })
    }
}

impl FromStr for BuildTag {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = text[..text.len() - rest.len()].parse();
        let number = number.with_context(|| format!("build tag `{text}` has no leading number"))?;
        Ok(Self(number, rest.to_owned()))
    }
}

/// The `3.7` of `lib/python3.7`, if the wheel of this name is for one Python only.
pub fn only_python(file_name: &str) -> Option<String> {
    let abi = WheelName::parse(file_name).ok()?.tags.pop()?.abi;
    let (major, minor) = abi.strip_prefix("cp")?.split_at_checked(1)?;
    Some(format!("{major}.{}", minor.trim_end_matches(['d', 'm', 'u'])))
}

/// The version, if `file_name` names an sdist of `project`.
///
/// Old names have dashes in both halves, so only the project can tell where the version starts.
pub fn sdist_version(project: &PackageName, file_name: &str) -> Option<Version> {
    let stem = sdist_stem(file_name)?;
    let (dash, _) = stem.match_indices('-').find(|(dash, _)| {
        PackageName::from_str(&stem[..*dash]).is_ok_and(|name| name == *project)
    })?;
    stem[dash + 1..].parse().ok()
}

/// Whether `file_name` ends as that of a wheel or an sdist does.
pub(crate) fn is_distribution(file_name: &str) -> bool {
    file_name.ends_with(".whl") || sdist_stem(file_name).is_some()
}

/// The projects that a file of this name could belong to. `a-1-2.zip` fits both `a` and `a-1`.
pub(crate) fn projects_of_file(file_name: &str) -> Vec<PackageName> {
    if let Ok(wheel) = WheelName::parse(file_name) {
        return vec![wheel.project];
    }
    let starts =
        file_name.match_indices('-').filter_map(|(dash, _)| file_name[..dash].parse().ok());
    starts.filter(|project| sdist_version(project, file_name).is_some()).collect()
}

fn sdist_stem(file_name: &str) -> Option<&str> {
    let mut suffixes = SDIST_SUFFIXES.iter().chain(&RARER_SDIST_SUFFIXES);
    suffixes.find_map(|suffix| file_name.strip_suffix(suffix))
}

/// Whether a project with this file needs a compiler.
pub(crate) fn is_compiled_source(path: &str) -> bool {
    [".c", ".cc", ".cpp", ".cxx", ".cu", ".pyx"].iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wheel_name_is_normalised_and_its_tags_expanded() {
        let name =
            WheelName::parse("Foo_Bar-1.4.0+cu100-2b-py2.py3-none-linux_x86_64.whl").unwrap();
        assert_eq!(name.project.as_str(), "foo-bar");
        assert_eq!(name.version.to_string(), "1.4.0+cu100");
        assert_eq!(name.build, Some(BuildTag(2, "b".into())));
        let tags: Vec<_> = name.tags.iter().map(Tag::to_string).collect();
        assert_eq!(tags, ["py2-none-linux_x86_64", "py3-none-linux_x86_64"]);
        assert!(name.is_binary());

        let old = WheelName::parse("a-1.0_1-py2-none-any.whl").unwrap();
        assert_eq!(old.version.to_string(), "1.0.post1");
        assert!(!old.is_binary());
    }

    #[test]
    fn malformed_wheel_names_are_refused() {
        for name in ["a-1.whl", "a-1-py3-none-any.zip", "a-x-py3-none-any.whl", "a-1-b-c-d-e.whl"] {
            assert!(WheelName::parse(name).is_err(), "{name}");
        }
    }

    #[test]
    fn untidy_sdist_names_give_their_version() {
        for (project, file, expected) in [
            ("keras-applications", "Keras_Applications-1.0.8.tar.gz", Some("1.0.8")),
            ("functools32", "functools32-3.2.3-2.zip", Some("3.2.3.post2")),
            ("py-3to2", "py-3to2-1.0-rc1.tar.bz2", Some("1.0rc1")),
            ("a", "a-1.0.tgz", Some("1.0")),
            ("a", "a-1.0.tar.xz", Some("1.0")),
            ("pytz", "pytz-2004d.tar.gz", None),
            ("a", "a-1.0.linux-x86_64.tar.gz", None),
            ("a", "a-1.0-py2.7.egg", None),
            ("a", "b-1.0.tar.gz", None),
        ] {
            let version = sdist_version(&project.parse().unwrap(), file);
            assert_eq!(version.map(|version| version.to_string()).as_deref(), expected, "{file}");
        }
    }
}
