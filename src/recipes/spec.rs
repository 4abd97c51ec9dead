//! How users name a conda package and its version: `python@3.7.5`, or any of conda's own forms.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use rattler_conda_types::{
    MatchSpec, ParseMatchSpecOptions, ParseStrictness, RepodataRevision, Version,
};

use crate::names::name::Name;
use crate::names::serde_as_text;

#[derive(Clone, Debug, PartialEq)]
pub struct PackageSpec {
    pub name: Name,
    pub version: Constraint,
    /// Whether a recipe builds it, which is written `source:flex@2.6.4`.
    pub source: bool,
}

/// A version as the user wrote it, perhaps followed by a build. A bare `3.7` means any 3.7.
#[derive(Clone, Debug, PartialEq)]
pub struct Constraint(String);

/// Whether a match spec is fit for rattler's parser, which recurses at each bracket.
pub fn is_shallow(spec: &str) -> bool {
    spec.len() <= 1024 && spec.matches('(').count() <= 8
}

/// Reads any spec that a channel may hold, with its extras and its `when` condition.
pub(crate) fn parse_match_spec(text: &str) -> Result<MatchSpec> {
    ensure!(is_shallow(text), "a spec is too long or has too many brackets");
    let options = ParseMatchSpecOptions::lenient().with_repodata_revision(RepodataRevision::V3);
    MatchSpec::from_str(text, options).with_context(|| format!("cannot read the spec `{text}`"))
}

impl PackageSpec {
    /// The same in conda's own language.
    pub fn match_spec(&self) -> String {
        self.version.match_spec(&self.name)
    }
}

impl Constraint {
    pub fn is_any(&self) -> bool {
        self.0 == "*"
    }

    pub(crate) fn names_a_build(&self) -> bool {
        parse_match_spec(&self.match_spec("x")).is_ok_and(|spec| spec.build.is_some())
    }

    pub fn allows(&self, version: &Version) -> bool {
        let spec = MatchSpec::from_str(&self.match_spec("x"), ParseStrictness::Lenient);
        spec.is_ok_and(|spec| spec.version.is_none_or(|allowed| allowed.matches(version)))
    }

    /// The first version that the text mentions: 3.7 for `>=3.7,<3.9`.
    pub fn first_version(&self) -> Option<Version> {
        let text = self.0.trim_start_matches(['=', '>', '~', ' ']);
        let end = text.find([',', '|', ' ', '*', '=']).unwrap_or(text.len());
        text[..end].trim_end_matches('.').parse().ok()
    }

    fn match_spec(&self, name: &str) -> String {
        let (version, build) = self.0.split_once(' ').unwrap_or((&self.0, ""));
        let bare =
            version.starts_with(|c: char| c.is_ascii_digit()) && !version.contains(['*', ',', '|']);
        match (bare, build) {
            _ if self.is_any() => name.into(),
            (true, "") => format!("{name} {version}.*"),
            (true, _) => format!("{name} {version}.* {build}"),
            (false, _) => format!("{name} {}", self.0),
        }
    }
}

impl Default for Constraint {
    fn default() -> Self {
        Self("*".into())
    }
}

impl FromStr for Constraint {
    type Err = anyhow::Error;

    fn from_str(written: &str) -> Result<Self> {
        let text = written.split_whitespace().collect::<Vec<_>>().join(" ");
        let text =
            if text.starts_with("==") { &text } else { text.trim_start_matches('=').trim_start() };
        // conda also puts a build after a second `=`.
        let before_build = |(at, _): &(usize, &str)| {
            text[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '*')
        };
        let constraint = match text.match_indices('=').find(before_build) {
            Some((at, _)) => Self(format!("{} {}", &text[..at], &text[at + 1..])),
            None if text.is_empty() => Self::default(),
            None => Self(text.into()),
        };
        let plausible =
            constraint.0.starts_with(|c: char| c.is_ascii_digit() || "*=<>!~(".contains(c));
        let spec = constraint.match_spec("x");
        ensure!(
            plausible
                && is_shallow(&spec)
                && MatchSpec::from_str(&spec, ParseStrictness::Lenient).is_ok(),
            "`{written}` is not a version such as `3.7`, `>=1.2,<2` or `*`"
        );
        Ok(constraint)
    }
}

impl FromStr for PackageSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let (source, text) =
            text.strip_prefix("source:").map_or((false, text), |rest| (true, rest));
        let end = text.find(['@', '=', '<', '>', '!', '~', ' ']).unwrap_or(text.len());
        let version = text[end..].trim_start();
        Ok(Self {
            name: text[..end].parse()?,
            version: version.trim_start_matches('@').parse()?,
            source,
        })
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for PackageSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.source {
            f.write_str("source:")?;
        }
        if self.version.is_any() {
            write!(f, "{}", self.name)
        } else {
            write!(f, "{}@{}", self.name, self.version)
        }
    }
}

serde_as_text!(Constraint);
serde_as_text!(PackageSpec);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_way_to_write_a_version() {
        for (written, meant) in [
            ("Python", "python"),
            ("python@3.7", "python 3.7.*"),
            ("python=3.7", "python 3.7.*"),
            ("python = 3.7", "python 3.7.*"),
            ("python==3.7", "python ==3.7"),
            ("python>=3.7,<3.9", "python >=3.7,<3.9"),
            ("python@>=3.7,<=3.9", "python >=3.7,<=3.9"),
            ("python=3.7.5=*_cpython", "python 3.7.5.* *_cpython"),
            ("python 3.7.* h1_0", "python 3.7.* h1_0"),
        ] {
            assert_eq!(written.parse::<PackageSpec>().unwrap().match_spec(), meant);
        }
        for bad in ["", "@1", "a/b", "python@latest", "python@>>3"] {
            assert!(bad.parse::<PackageSpec>().is_err(), "{bad}");
        }
    }
}
