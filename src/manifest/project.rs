//! One entry of a manifest's `[pypi]`.

use serde::{Deserialize, Serialize};
use url::Url;
use uv_normalize::{ExtraName, PackageName};

use crate::names::digest::{Sha256, short_hash};
use crate::names::relpath::RelPath;
use crate::python::{MarkerTooComplex, parse_requirement};
use crate::recipes::packages::OnlyOn;
use crate::recipes::source_recipe::Build;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "ProjectFields")]
pub struct Project {
    pub version: Specifiers,
    pub extras: Vec<ExtraName>,
    pub platforms: OnlyOn,
    pub settings: ProjectSettings,
}

/// An entry, with the keys that [`Project`] has no fields for.
#[derive(Deserialize)]
#[serde(try_from = "ProjectFields")]
pub(super) struct ProjectEntry {
    pub project: Project,
    /// The index that alone serves it.
    pub index: Option<Url>,
    pub is_editable: bool,
}

/// What a requirement cannot say.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ProjectSettings {
    /// Absent for a project of an index.
    pub location: Option<Location>,
    /// The folder of a repository or an archive that holds the project.
    pub subdirectory: Option<RelPath>,
    /// Unless empty, only files with these hashes will do.
    pub sha256: Vec<Sha256>,
    /// Whether to build it even where there is a wheel.
    pub source: bool,
    pub build: Build,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Location {
    /// A wheel, an sdist or a project's folder.
    Path(String),
    Url(Url),
    Git {
        url: String,
        rev: Option<String>,
    },
}

/// What follows a project's name in a PEP 508 requirement: versions, then perhaps a marker.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Specifiers(String);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ProjectFields {
    version: Specifiers,
    extras: Vec<ExtraName>,
    marker: Option<String>,
    platforms: OnlyOn,
    index: Option<Url>,
    path: Option<String>,
    editable: bool,
    url: Option<Url>,
    git: Option<String>,
    rev: Option<String>,
    subdirectory: Option<RelPath>,
    sha256: Vec<Sha256>,
    source: bool,
    build: Option<Build>,
}

impl Project {
    /// The whole PEP 508 requirement, but for its location.
    pub fn requirement(&self, name: &PackageName) -> String {
        let extras: Vec<_> = self.extras.iter().map(ExtraName::as_str).collect();
        let extras =
            if extras.is_empty() { String::new() } else { format!("[{}]", extras.join(",")) };
        format!("{name}{extras}{}", self.version.0)
    }
}

impl Specifiers {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Location {
    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Path(_) => None,
            Self::Url(url) => Some(url.as_str()),
            Self::Git { url, .. } => Some(url),
        }
    }

    /// Lets a lock notice another location without naming it.
    pub fn hash(&self) -> String {
        short_hash(self)
    }
}

impl TryFrom<ProjectFields> for ProjectEntry {
    type Error = String;

    fn try_from(mut fields: ProjectFields) -> Result<Self, String> {
        let index = fields.index.take();
        let is_editable = std::mem::take(&mut fields.editable);
        if is_editable && fields.path.is_none() {
            return Err("only a project with the `path` of its folder can be `editable`".into());
        }
        let project = Project::try_from(fields)?;
        if index.is_some() && project.settings.location.is_some() {
            return Err("a project with a `path`, `url` or `git` comes from no `index`".into());
        }
        Ok(Self { project, index, is_editable })
    }
}

impl TryFrom<ProjectFields> for Project {
    type Error = String;

    fn try_from(fields: ProjectFields) -> Result<Self, String> {
        if fields.index.is_some() || fields.editable {
            return Err("`index` and `editable` are for a whole manifest".into());
        }
        let ProjectFields { mut version, extras, platforms, subdirectory, sha256, build, .. } =
            fields;
        if let Some(marker) = fields.marker {
            version = format!("{}; {marker}", version.0).try_into()?;
        }
        let location = match (fields.path, fields.url, fields.git, fields.rev) {
            (None, None, None, None) => None,
            (Some(path), None, None, None) => Some(Location::Path(path)),
            (None, Some(url), None, None) => Some(Location::Url(url)),
            (None, None, Some(url), rev) => Some(Location::Git { url, rev }),
            _ => {
                return Err(
                    "a project has one of `path`, `url` and `git`, and `rev` goes with `git`"
                        .into(),
                );
            }
        };
        let is_for_recipes = |build: &Build| {
            build.system.is_some() || !build.args.is_empty() || !build.script.is_empty()
        };
        if build.as_ref().is_some_and(is_for_recipes) {
            return Err(
                "`system`, `args` and `script` are for recipes; a project builds itself".into()
            );
        }
        // A wheel would quietly lack the patches and the variables.
        let source = fields.source || build.is_some();
        let settings = ProjectSettings {
            location,
            subdirectory,
            sha256,
            source,
            build: build.unwrap_or_default(),
        };
        Ok(Self { version, extras, platforms, settings })
    }
}

impl TryFrom<String> for Specifiers {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let text = match written.trim().trim_start_matches('*') {
            bare if bare.starts_with(|c: char| c.is_ascii_digit()) => format!("=={bare}"),
            other => other.into(),
        };
        let parsed = parse_requirement(&format!("x{text}"));
        if let Some(complex) =
            parsed.as_ref().err().and_then(|error| error.downcast_ref::<MarkerTooComplex>())
        {
            Err(complex.to_string())
        } else if parsed.is_ok() && text.chars().take(1).all(|c| "=<>!~;".contains(c)) {
            Ok(Self(text))
        } else {
            Err(format!("`{written}` is not a version such as `==1.2`, `>=1.2,<2` or `*`"))
        }
    }
}
