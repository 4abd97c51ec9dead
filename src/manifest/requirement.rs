//! A Python requirement in any form that pip takes: a name, a file, a folder, a URL or a git commit.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use toml_edit::{Array, InlineTable};
use url::Url;
use uv_normalize::{ExtraName, PackageName};
use uv_pep508::VersionOrUrl;

use super::declared_name::declared_name;
use super::entry::{ManifestEntry, Section};
use crate::error::Hint;
use crate::names::digest::Sha256;
use crate::names::relpath::RelPath;
use crate::python::{is_distribution, parse_requirement};

#[derive(Clone, Debug, PartialEq)]
pub struct Requirement {
    pub name: PackageName,
    pub extras: Vec<ExtraName>,
    pub origin: Origin,
    /// As written, since the normal form is harder to recognise.
    pub marker: Option<String>,
    pub hashes: Vec<Sha256>,
    pub from_source: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// With the version specifiers, of which there may be none.
    Index(Vec<String>),
    /// Absolute.
    Path(PathBuf),
    Url {
        url: Url,
        subdirectory: Option<String>,
    },
    Git {
        url: Url,
        rev: Option<String>,
        subdirectory: Option<String>,
    },
}

impl Requirement {
    /// A relative path starts from `folder`.
    pub fn parse(written: &str, folder: &Path) -> Result<Self> {
        Ok(Self::parse_guessing(written, folder)?.0)
    }

    /// Also tells whether the name is only that of a git repository.
    pub(crate) fn parse_guessing(written: &str, folder: &Path) -> Result<(Self, bool)> {
        let mut is_guess = false;
        let (text, marker) = split_marker(written.trim());
        if let Some(marker) = marker {
            parse_requirement(&format!("x; {marker}")).map_err(|_| {
                anyhow!("`{marker}` is not a marker such as `python_version < '3'`")
            })?;
        }
        let marker = marker.map(String::from);
        let named = text.split_once('@').filter(|(name, _)| !name.contains([':', '/']));
        let (head, origin, hashes) = match named {
            // As for conda's packages, `name@1.2` asks for a version.
            Some((name, version)) if !is_location(version.trim()) => {
                let exact = version.trim().starts_with(|c: char| c.is_ascii_digit());
                (format!("{name}{}{version}", if exact { "==" } else { "" }), None, Vec::new())
            }
            Some((name, location)) => {
                let place = ParsedLocation::parse(location.trim(), folder)?;
                (name.into(), Some(place.origin), place.hashes)
            }
            None if is_location(text) => {
                let at = text.rfind('[').filter(|_| text.ends_with(']')).unwrap_or(text.len());
                let place = ParsedLocation::parse(&text[..at], folder)?;
                is_guess = place.egg.is_none() && matches!(place.origin, Origin::Git { .. });
                (place.project_name()? + &text[at..], Some(place.origin), place.hashes)
            }
            None => (text.into(), None, Vec::new()),
        };
        let parsed = parse_requirement(&head)?;
        let versions = match &parsed.version_or_url {
            Some(VersionOrUrl::VersionSpecifier(all)) => {
                all.iter().map(|specifier| specifier.to_string()).collect()
            }
            _ => Vec::new(),
        };
        let origin = origin.unwrap_or(Origin::Index(versions));
        let name = parsed.name;
        let extras = parsed.extras.into();
        Ok((Self { name, extras, origin, marker, hashes, from_source: false }, is_guess))
    }

    /// Paths are written relative to `project`, if there is one.
    pub fn into_entry(self, project: Option<&Path>) -> Result<ManifestEntry> {
        let mut fields = InlineTable::new();
        let mut set =
            |key: &str, text: Option<String>| text.map(|text| fields.insert(key, text.into()));
        let mut marker = self.marker;
        match self.origin {
            Origin::Index(versions) if versions.is_empty() && marker.is_none() => None,
            Origin::Index(versions) => {
                let versions = if versions.is_empty() { "*".into() } else { versions.join(",") };
                let marker = marker.take().map(|marker| format!("; {marker}")).unwrap_or_default();
                set("version", Some(versions + &marker))
            }
            Origin::Path(path) => set("path", Some(written_path(&path, project)?)),
            Origin::Url { url, subdirectory } => {
                set("url", Some(url.into()));
                set("subdirectory", subdirectory)
            }
            Origin::Git { url, rev, subdirectory } => {
                set("git", Some(url.into()));
                set("rev", rev);
                set("subdirectory", subdirectory)
            }
        };
        set("marker", marker);
        let extras: Array = self.extras.iter().map(ExtraName::as_str).collect();
        let hashes: Array = self.hashes.iter().map(Sha256::to_string).collect();
        for (key, list) in [("extras", extras), ("sha256", hashes)] {
            if !list.is_empty() {
                fields.insert(key, list.into());
            }
        }
        if self.from_source {
            fields.insert("source", true.into());
        }
        Ok(ManifestEntry { section: Section::Pypi, name: self.name.to_string(), fields })
    }
}

/// A path or a URL, with what pip reads from the URL's fragment.
struct ParsedLocation {
    origin: Origin,
    egg: Option<String>,
    hashes: Vec<Sha256>,
}

impl ParsedLocation {
    fn parse(text: &str, folder: &Path) -> Result<Self> {
        if !text.contains("://") {
            let path = match (text.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => folder.join(text.strip_prefix("file:").unwrap_or(text)),
            };
            return Ok(Self { origin: Origin::Path(path), egg: None, hashes: Vec::new() });
        }
        let git = text.strip_prefix("git+").or(text.starts_with("git:").then_some(text));
        let mut url = Url::parse(git.unwrap_or(text)).context("cannot read the URL")?;
        let fragment = url.fragment().unwrap_or_default().to_owned();
        url.set_fragment(None);
        let mut egg = None;
        let mut subdirectory = None;
        let mut hashes = Vec::new();
        for (key, value) in url::form_urlencoded::parse(fragment.as_bytes()) {
            match &*key {
                "egg" => egg = value.split("==").next().map(String::from),
                "subdirectory" if matches!(&*value, "" | "." | "./") => {}
                "subdirectory" => subdirectory = Some(RelPath::new(value)?.to_string()),
                "sha256" => hashes.push(value.to_ascii_lowercase().parse()?),
                _ => crate::report::warn(format_args!("ignoring `#{key}` in a URL")),
            }
        }
        let origin = match url.scheme() {
            _ if git.is_some() => {
                let path = url.path().to_owned();
                let (path, rev) =
                    path.rsplit_once('@').map_or((&*path, None), |(path, rev)| (path, Some(rev)));
                url.set_path(path);
                Origin::Git { url, rev: rev.map(String::from), subdirectory }
            }
            "file" => {
                let path = url.to_file_path().map_err(|()| anyhow!("{url} is not a local file"))?;
                Origin::Path(path.join(subdirectory.unwrap_or_default()).components().collect())
            }
            "http" | "https" => Origin::Url { url, subdirectory },
            other => bail!("mlpkg cannot fetch `{other}:` URLs; use a checkout's path"),
        };
        Ok(Self { origin, egg, hashes })
    }

    fn project_name(&self) -> Result<String> {
        let last =
            |url: &Url| url.path().trim_end_matches('/').rsplit('/').next().map(String::from);
        let name = match &self.origin {
            _ if self.egg.is_some() => self.egg.clone(),
            Origin::Path(path) if !path.exists() => {
                bail!("there is no file or folder {}", path.display())
            }
            Origin::Path(folder) if folder.is_dir() => {
                declared_name(folder).map(|name| name.to_string())
            }
            Origin::Path(file) => file.file_name().and_then(|name| name_of_archive(name.to_str()?)),
            Origin::Url { url, .. } => last(url).and_then(|file| name_of_archive(&file)),
            // A guess, which resolving checks against the project's metadata.
            Origin::Git { url, .. } => last(url).map(|name| name.trim_end_matches(".git").into()),
            Origin::Index(_) => None,
        };
        name.context("cannot tell which project that is").hint("write it as `NAME @ LOCATION`")
    }
}

/// A URL may hold `;`, so there only one beside a space starts a marker.
fn split_marker(text: &str) -> (&str, Option<&str>) {
    let split = if text.contains("://") {
        text.split_once(" ;").or_else(|| text.split_once("; "))
    } else {
        text.split_once(';')
    };
    split.map_or((text, None), |(text, marker)| (text.trim(), Some(marker.trim())))
}

fn is_location(text: &str) -> bool {
    text.starts_with('.')
        || text.starts_with("file:")
        || text.contains('/')
        || text.split('[').next().is_some_and(is_distribution)
}

fn name_of_archive(file: &str) -> Option<String> {
    let mut dashes = file.match_indices('-').map(|(at, _)| at);
    let end = dashes.find(|at| file[at + 1..].starts_with(|c: char| c.is_ascii_digit()))?;
    Some(file[..end].into())
}

/// A path as a manifest has it: relative to `project`, if there is one.
pub(crate) fn written_path(path: &Path, project: Option<&Path>) -> Result<String> {
    let path = fs_err::canonicalize(path)
        .map_err(|_| anyhow!("there is no file or folder {}", path.display()))?;
    let path = project.map_or(path.clone(), |project| relative(&path, project));
    let not_text = || format!("the path {} is not UTF-8", path.display());
    Ok(path.to_str().with_context(not_text)?.into())
}

/// Both are canonical. A path that shares only the root with `base` stays absolute.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    match up.chain(path.components().skip(shared)).collect::<PathBuf>() {
        _ if shared <= 1 => path.into(),
        same if same.as_os_str().is_empty() => ".".into(),
        other => other,
    }
}
