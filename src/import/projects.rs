//! pip lets a project be listed many times. A manifest has one entry for each.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result, bail};
use uv_normalize::PackageName;

use super::omissions::left_out;
use crate::manifest::{Entry, Origin, Requirement, Section};
use crate::names::platform::{MajorMinor, Platform};
use crate::python::Target;
use crate::python::parse_requirement;
use crate::recipes::spec::PackageSpec;

/// Stands for whichever Python is the newest.
const NEWEST_PYTHON: &str = "3.999";

#[derive(Default)]
pub struct Projects {
    lines: Vec<Line>,
    from_source: Vec<PackageName>,
    all_from_source: bool,
}

struct Line {
    section: Section,
    requirement: Requirement,
    origin: String,
}

impl Projects {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn require(&mut self, requirement: Requirement, origin: &dyn Display) {
        self.lines.push(Line { section: Section::Pypi, requirement, origin: origin.to_string() });
    }

    pub fn constrain(&mut self, mut requirement: Requirement, origin: &dyn Display) {
        let name = &requirement.name;
        if !matches!(requirement.origin, Origin::Index(_)) {
            let what = format_args!("the constraint on `{name}`");
            return left_out(origin, what, "only versions can be constrained");
        }
        if !requirement.hashes.is_empty() || !requirement.extras.is_empty() {
            let what = format_args!("the hashes and extras of `{name}`");
            left_out(origin, what, "only versions can be constrained");
            (requirement.hashes, requirement.extras) = Default::default();
        }
        let origin = origin.to_string();
        self.lines.push(Line { section: Section::Constraints, requirement, origin });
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

    pub fn into_entries(
        self,
        python: Option<&PackageSpec>,
        platform: Platform,
        project: Option<&Path>,
    ) -> Result<Vec<Entry>> {
        // A range that is open at the top gets the newest.
        let newest = NEWEST_PYTHON.parse()?;
        let python = python.filter(|python| !python.version.allows(&newest));
        let python = python.and_then(|python| python.version.first_version());
        let python = python.map_or(NEWEST_PYTHON.into(), |version| version.to_string()).parse()?;
        // No marker asks about glibc or the ABI.
        let target = Target { platform, python, glibc: MajorMinor(0, 0), abi: None };
        let mut merged: Vec<Line> = Vec::new();
        for line in self.lines {
            let section = line.section;
            let name = &line.requirement.name;
            match merged
                .iter_mut()
                .find(|earlier| earlier.section == section && earlier.requirement.name == *name)
            {
                Some(earlier) => earlier.absorb(line, &target)?,
                None => merged.push(line),
            }
        }
        let is_listed = |name: &&PackageName| {
            merged
                .iter()
                .any(|line| line.section == Section::Pypi && line.requirement.name == **name)
        };
        for name in self.from_source.iter().filter(|name| !is_listed(name)) {
            left_out(&"--no-binary", format_args!("`{name}`"), "it is not among the requirements");
        }
        if self.all_from_source {
            left_out(&"--no-binary", "dependencies", "`source = true` is for listed projects");
        }
        let entry = |Line { section, mut requirement, origin }| {
            requirement.from_source = section == Section::Pypi
                && matches!(requirement.origin, Origin::Index(_))
                && (self.all_from_source || self.from_source.contains(&requirement.name));
            Ok(Entry { section, ..requirement.into_entry(project).context(origin)? })
        };
        merged.into_iter().map(entry).collect()
    }
}

impl Line {
    /// Lines with different markers are alternatives, and the manifest's Python decides.
    fn absorb(&mut self, mut other: Self, target: &Target) -> Result<()> {
        if self.requirement.marker != other.requirement.marker {
            if !self.applies_to(target)? && other.applies_to(target)? {
                std::mem::swap(self, &mut other);
            }
            if !other.applies_to(target)? {
                let Requirement { name, marker, .. } = other.requirement;
                let what = format_args!("`{name}` for `{}`", marker.unwrap_or_default());
                let why = "a project has one entry, and this one is not for the manifest's Python";
                left_out(&other.origin, what, why);
                return Ok(());
            }
            self.requirement.marker = None;
        }
        let ours = &mut self.requirement;
        let theirs = other.requirement;
        match (&mut ours.origin, theirs.origin) {
            (Origin::Index(versions), Origin::Index(more)) => join(versions, more),
            (Origin::Index(versions), place) if versions.is_empty() => ours.origin = place,
            (_, Origin::Index(versions)) if versions.is_empty() => {}
            (place, same) if *place == same => {}
            _ => {
                bail!("{} and {} disagree on `{}`; keep one", self.origin, other.origin, ours.name)
            }
        }
        join(&mut ours.extras, theirs.extras);
        join(&mut ours.hashes, theirs.hashes);
        Ok(())
    }

    fn applies_to(&self, target: &Target) -> Result<bool> {
        let Some(marker) = &self.requirement.marker else { return Ok(true) };
        Ok(parse_requirement(&format!("x; {marker}"))?.marker.evaluate(&target.markers()?, &[]))
    }
}

fn join<T: PartialEq>(list: &mut Vec<T>, mut more: Vec<T>) {
    more.retain(|item| !list.contains(item));
    list.append(&mut more);
}
