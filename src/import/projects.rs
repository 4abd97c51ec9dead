//! The lines of a file that name PyPI projects. One project may have many.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, bail};
use url::Url;
use uv_normalize::PackageName;
use uv_pep508::MarkerTree;

use super::omissions::{drop_login, left_out};
use crate::manifest::{ManifestEntry, Origin, Requirement};
use crate::python::parse_requirement;

#[derive(Default)]
pub(super) struct PypiLines {
    pub lines: Vec<Line>,
    /// The projects that nothing may bring in.
    pub excluded: Vec<PackageName>,
    from_source: Vec<PackageName>,
    all_from_source: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum LineRole {
    Required,
    Constraint,
    Override,
}

#[derive(Clone)]
pub(super) struct Line {
    pub role: LineRole,
    pub requirement: Requirement,
    /// The requirement's marker, parsed.
    pub condition: MarkerTree,
    /// The index that alone serves it.
    pub index: Option<Url>,
    /// Whether its name is only that of a git repository.
    pub is_guess: bool,
    pub is_editable: bool,
    pub origin: String,
}

impl PypiLines {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn require(&mut self, line: Line) {
        self.lines.push(line);
    }

    pub fn constrain(&mut self, line: Line) {
        self.limit(Line { role: LineRole::Constraint, ..line }, "constrained");
    }

    pub fn override_with(&mut self, line: Line) {
        self.limit(Line { role: LineRole::Override, ..line }, "overridden");
    }

    fn limit(&mut self, mut line: Line, verb: &str) {
        let Requirement { name, origin, hashes, extras, .. } = &mut line.requirement;
        let why = format!("only versions can be {verb}");
        if !matches!(origin, Origin::Index(_)) {
            let why = format!("{why}; to take it from there, list it under [pypi]");
            return left_out(&line.origin, format_args!("the place of `{name}`"), &why);
        }
        if !hashes.is_empty() || !extras.is_empty() {
            left_out(&line.origin, format_args!("the hashes and extras of `{name}`"), &why);
            hashes.clear();
            extras.clear();
        }
        self.lines.push(line);
    }

    /// `names` is the value of pip's `--no-binary`.
    pub fn build_from_source(&mut self, names: &str) -> Result<()> {
        for name in names.split(',').map(str::trim) {
            match name {
                ":all:" => self.all_from_source = true,
                ":none:" => (self.all_from_source, self.from_source) = Default::default(),
                name => self.from_source.push(name.parse()?),
            }
        }
        Ok(())
    }

    /// Marks the lines whose projects must be built.
    pub fn mark_sources(&mut self) {
        let mut unused = self.from_source.clone();
        for line in self.lines.iter_mut().filter(|line| line.role == LineRole::Required) {
            let requirement = &mut line.requirement;
            unused.retain(|name| *name != requirement.name);
            requirement.from_source = matches!(requirement.origin, Origin::Index(_))
                && (self.all_from_source || self.from_source.contains(&requirement.name));
        }
        for name in unused {
            left_out(&"--no-binary", format_args!("`{name}`"), "it is not among the requirements");
        }
        if self.all_from_source {
            left_out(&"--no-binary", "dependencies", "`source = true` is for listed projects");
        }
    }
}

impl Line {
    pub fn new(mut requirement: Requirement, origin: &dyn Display) -> Result<Self> {
        if let Origin::Url { url, .. } | Origin::Git { url, .. } = &mut requirement.origin {
            drop_login(url, origin);
        }
        let condition = requirement.marker.as_deref().map_or(Ok(MarkerTree::TRUE), parse_marker)?;
        let origin = origin.to_string();
        Ok(Self {
            role: LineRole::Required,
            requirement,
            condition,
            index: None,
            is_guess: false,
            is_editable: false,
            origin,
        })
    }

    /// A relative path starts from `folder`.
    pub fn parse(text: &str, folder: &Path, origin: &dyn Display) -> Result<Self> {
        let (requirement, is_guess) = Requirement::parse_guessing(text, folder)?;
        Ok(Self { is_guess, ..Self::new(requirement, origin)? })
    }

    /// A line for any version of the project `name`.
    pub fn named(name: &str, origin: &dyn Display) -> Result<Self> {
        Self::parse(name.parse::<PackageName>()?.as_str(), Path::new(""), origin)
    }

    pub fn set_origin(&mut self, mut origin: Origin) {
        if let Origin::Url { url, .. } | Origin::Git { url, .. } = &mut origin {
            drop_login(url, &self.origin);
        }
        self.requirement.origin = origin;
    }

    /// Makes it apply only where `marker` holds too.
    pub fn restrict(&mut self, marker: &str) -> Result<()> {
        self.set_marker(match &self.requirement.marker {
            Some(own) => format!("({own}) and ({marker})"),
            None => marker.into(),
        })
    }

    pub fn set_marker(&mut self, marker: String) -> Result<()> {
        self.condition = parse_marker(&marker)?;
        self.requirement.marker = Some(marker).filter(|_| !self.condition.is_true());
        Ok(())
    }

    /// Whether the two differ only in where they apply.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        let bare = |line: &Self| Requirement { marker: None, ..line.requirement.clone() };
        self.index == other.index && bare(self) == bare(other)
    }

    /// Joins a line that applies together with this one.
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        let ours = &mut self.requirement;
        let theirs = other.requirement;
        match (&mut ours.origin, theirs.origin) {
            (Origin::Index(versions), Origin::Index(more)) => join(versions, more),
            (Origin::Index(_), place) => ours.origin = place,
            (_, Origin::Index(_)) => {}
            (place, same) if *place == same => {}
            _ => {
                bail!("{} and {} disagree on `{}`; keep one", self.origin, other.origin, ours.name)
            }
        }
        if theirs.marker.is_none() {
            ours.marker = None;
            self.condition = MarkerTree::TRUE;
        }
        join(&mut ours.extras, theirs.extras);
        join(&mut ours.hashes, theirs.hashes);
        self.index = self.index.take().or(other.index);
        self.is_editable |= other.is_editable;
        Ok(())
    }

    /// Paths are written relative to `project`, if there is one.
    pub fn into_entry(self, project: Option<&Path>) -> Result<ManifestEntry> {
        let index = self.index.filter(|_| matches!(self.requirement.origin, Origin::Index(_)));
        let is_folder = matches!(&self.requirement.origin, Origin::Path(path) if !path.is_file());
        if self.is_editable && !is_folder {
            let what = format_args!("that `{}` is editable", self.requirement.name);
            left_out(&self.origin, what, "only a folder can be; clone it, and give its path");
        }
        let mut entry = self.requirement.into_entry(project).context(self.origin)?;
        if self.is_editable && is_folder {
            entry.fields.insert("editable", true.into());
        }
        if let Some(index) = index {
            entry.fields.insert("index", index.as_str().into());
        }
        Ok(entry)
    }
}

pub(super) fn parse_marker(marker: &str) -> Result<MarkerTree> {
    let parsed = parse_requirement(&format!("x; {marker}")).ok();
    let wrong = || format!("`{marker}` is not a marker such as `python_version < '3'`");
    Ok(parsed.with_context(wrong)?.marker)
}

fn join<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|item| !list.contains(item));
    list.append(&mut more);
}
