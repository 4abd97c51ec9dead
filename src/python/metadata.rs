//! Core metadata: a wheel's `METADATA` or an sdist's `PKG-INFO`.
//!
//! Published files cannot be mended, so old mistakes are repaired here or else reported as flaws.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, ensure};
use uv_normalize::{ExtraName, PackageName};
use uv_pep440::{Version, VersionSpecifiers};
use uv_pep508::{Requirement, VerbatimUrl};
use uv_pypi_types::{LenientRequirement, LenientVersionSpecifiers};

use super::markers::{self, MarkerTooComplex};

/// The parser of markers recurses, and a stack overflow cannot be caught.
const MAX_BRACKETS: usize = 100;
const MAX_REQUIREMENT_LENGTH: usize = 8192;

#[derive(Clone, Debug)]
pub struct Metadata {
    pub name: PackageName,
    /// The version is absent if it does not follow PEP 440.
    pub version: Option<Version>,
    pub requires_python: Option<VersionSpecifiers>,
    pub requires_dist: Vec<Requirement>,
    pub extras: BTreeSet<ExtraName>,
    /// The fields that could not be understood, as written, for the caller to warn about.
    pub flaws: Vec<String>,
}

impl Metadata {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // The fields that matter are ASCII; authors' names come in any encoding.
        let fields = fields(&String::from_utf8_lossy(bytes));
        let first = |wanted: &str| {
            fields
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(wanted))
                .map(|(_, value)| value.as_str())
        };
        let mut metadata = Self {
            name: first("name").context("the metadata has no `Name`")?.parse()?,
            version: first("version").and_then(|text| text.parse().ok()),
            requires_python: None,
            requires_dist: Vec::new(),
            extras: BTreeSet::new(),
            flaws: Vec::new(),
        };
        for (key, value) in &fields {
            match metadata.read_field(key, value) {
                Ok(()) => {}
                // It may be valid, so leaving it out could lose a dependency.
                Err(error) if error.is::<MarkerTooComplex>() => return Err(error),
                Err(_) => metadata.flaws.push(format!("{key}: {value}")),
            }
        }
        Ok(metadata)
    }

    fn read_field(&mut self, key: &str, value: &str) -> Result<()> {
        match key.to_ascii_lowercase().as_str() {
            // Old setuptools wrote a placeholder for what it was not told.
            _ if value.is_empty() || value == "UNKNOWN" => {}
            "requires-python" => self.requires_python = Some(parse_specifiers(value)?),
            "requires-dist" => self.requires_dist.push(parse_requirement(value)?),
            "provides-extra" => drop(self.extras.insert(value.parse()?)),
            _ => {}
        }
        Ok(())
    }
}

/// The lines of core metadata that [`Metadata::parse`] reads.
pub fn resolving_fields(bytes: &[u8]) -> Vec<String> {
    let wanted = ["name", "version", "requires-python", "requires-dist", "provides-extra"];
    let fields = fields(&String::from_utf8_lossy(bytes)).into_iter();
    let fields = fields.filter(|(key, _)| wanted.iter().any(|name| key.eq_ignore_ascii_case(name)));
    fields.map(|(key, value)| format!("{key}: {value}")).collect()
}

/// PEP 643: from version 2.2 on, what an sdist's PKG-INFO does not call dynamic holds for every build.
pub(crate) fn has_static_needs(pkg_info: &[u8]) -> bool {
    let fields = fields(&String::from_utf8_lossy(pkg_info).to_ascii_lowercase());
    let promises = fields.iter().any(|(key, value)| {
        key == "metadata-version"
            && value.parse::<Version>().is_ok_and(|version| version >= Version::new([2, 2]))
    });
    let may_change = fields.iter().any(|(key, value)| {
        key == "dynamic" && ["requires-dist", "requires-python", "version"].contains(&&**value)
    });
    promises && !may_change
}

/// The mail-style headers before the description, unfolded.
fn fields(text: &str) -> Vec<(String, String)> {
    let mut fields: Vec<(String, String)> = Vec::new();
    for line in text.trim_start_matches('\u{feff}').lines().take_while(|line| !line.is_empty()) {
        if line.starts_with([' ', '\t']) {
            if let Some((_, value)) = fields.last_mut() {
                value.push_str(line.trim_end());
            }
        } else if let Some((key, value)) = line.split_once(':') {
            fields.push((key.to_owned(), value.trim().to_owned()));
        }
    }
    fields
}

/// A PEP 508 requirement, with the mistakes that pip long accepted, such as `>=1.9.*`.
pub fn parse_requirement(text: &str) -> Result<Requirement> {
    ensure!(
        text.len() <= MAX_REQUIREMENT_LENGTH && text.matches('(').count() <= MAX_BRACKETS,
        "a requirement has over {MAX_REQUIREMENT_LENGTH} bytes or {MAX_BRACKETS} brackets"
    );
    markers::check(text).with_context(|| {
        format!("cannot use `{}`", text.split(';').next().unwrap_or_default().trim())
    })?;
    let parsed = text.trim().parse::<LenientRequirement<VerbatimUrl>>();
    let parsed = parsed.map_err(|error| anyhow!("{}", error.message));
    Ok(parsed
        .with_context(|| format!("`{text}` is not a requirement such as `numpy>=1.17`"))?
        .into())
}

/// Reads version specifiers, as leniently as [`parse_requirement`].
pub fn parse_specifiers(text: &str) -> Result<VersionSpecifiers> {
    let parsed = text.parse::<LenientVersionSpecifiers>().ok();
    Ok(parsed.with_context(|| format!("`{text}` is not a version range such as `>=1.17`"))?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_mistakes_are_repaired() {
        let metadata = Metadata::parse(
            b"Name: Old_Thing\r\nVersion: 1.0\r\nAuthor: Andr\xe9\r\n\
              License: one\r\n        \r\n        Requires-Dist: folded\r\n\
              requires-python: >=2.7.*, !=3.0.*\r\n\
              Requires-Dist: pytz (>dev)\r\n\
              Requires-Dist: six;\r\n extra == 'Dev_Tools'\r\n\
              Provides-Extra: Dev_Tools\r\n\
              \r\nRequires-Dist: description\r\n",
        )
        .unwrap();
        assert_eq!(metadata.name.as_str(), "old-thing");
        assert_eq!(metadata.requires_python.unwrap().to_string(), ">=2.7, !=3.0.*");
        let requirements: Vec<_> =
            metadata.requires_dist.iter().map(|requirement| requirement.to_string()).collect();
        assert_eq!(requirements, ["pytz>0.0.0.dev0", "six ; extra == 'dev-tools'"]);
        assert_eq!(metadata.extras, ["dev-tools".parse().unwrap()].into());
        assert!(metadata.flaws.is_empty());
    }

    #[test]
    fn what_cannot_be_repaired_is_reported() {
        let metadata =
            Metadata::parse(b"Name: a\nRequires-Python: three\nRequires-Dist: b (>=new)\n")
                .unwrap();
        assert_eq!(metadata.flaws, ["Requires-Python: three", "Requires-Dist: b (>=new)"]);
        assert!(Metadata::parse(b"<html>").is_err());
    }
}
