//! What is known about projects: conda's, and the index's, each fetched once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use pubgrub::Ranges;
use uv_normalize::PackageName;
use uv_pep440::{Operator, Version, VersionSpecifier};
use uv_pep508::{MarkerEnvironment, MarkerTree, Requirement, VersionOrUrl};

use super::policy::Policy;
use super::release::{FilePicker, Releases};
use super::{Index, Installed, Problem};
use crate::fetch::ProjectFile;
use crate::mutex;
use crate::python::{Metadata, WheelName};

pub struct Knowledge<'a> {
    pub problem: &'a Problem<'a>,
    pub policy: &'a Policy,
    pub markers: MarkerEnvironment,
    pub picker: FilePicker<'a>,
    index: &'a dyn Index,
    pages: Memo<PackageName, Option<Arc<Releases>>>,
    metadata: Memo<String, Arc<Metadata>>,
}

impl<'a> Knowledge<'a> {
    pub fn new(problem: &'a Problem<'a>, policy: &'a Policy, index: &'a dyn Index) -> Result<Self> {
        let tags = problem.target.tags()?;
        Ok(Self {
            problem,
            policy,
            markers: problem.target.markers()?,
            picker: FilePicker { problem, policy, tags, builds_sdists: index.builds_sdists() },
            index,
            pages: Memo(Mutex::default()),
            metadata: Memo(Mutex::default()),
        })
    }

    /// The user's requirements that apply to the target.
    pub fn roots(&self) -> impl Iterator<Item = &'a Requirement> {
        self.problem
            .requirements
            .iter()
            .filter(|requirement| requirement.evaluate_markers(&self.markers, &[]))
    }

    pub fn constraints(&self, project: &PackageName) -> impl Iterator<Item = &'a Requirement> {
        let applies = |constraint: &&Requirement| constraint.evaluate_markers(&self.markers, &[]);
        self.problem
            .constraints
            .iter()
            .filter(move |constraint| constraint.name == *project)
            .filter(applies)
    }

    /// conda's copy of the project, unless PyPI takes it over.
    pub fn installed(&self, project: &PackageName) -> Option<&'a Installed> {
        let installed = self.problem.installed.get(project)?;
        let refused = self
            .roots()
            .any(|root| root.name == *project && !range(root).contains(&installed.version));
        (!refused && !self.problem.from_source.contains(project)).then_some(installed)
    }

    /// `None` if the index has no such project.
    pub fn releases(&self, project: &PackageName) -> Result<Option<Arc<Releases>>> {
        self.pages.get(project, || {
            let files = self.index.files(project)?;
            Ok(files.map(|files| Arc::new(self.picker.releases(project, files))))
        })
    }

    /// The file that the target would use for this version, if any.
    pub fn file(&self, project: &PackageName, version: &Version) -> Result<Option<ProjectFile>> {
        Ok(self.releases(project)?.and_then(|releases| releases.get(version)?.clone().ok()))
    }

    pub fn metadata(&self, project: &PackageName, file: &ProjectFile) -> Result<Arc<Metadata>> {
        self.metadata.get(&file.name, || {
            let parsed =
                self.index.metadata(project, file).and_then(|bytes| Metadata::parse(&bytes));
            match parsed {
                // Whatever examined the sdist has said as much.
                Err(error) if WheelName::parse(&file.name).is_err() => Err(error),
                other => other
                    .map(Arc::new)
                    .with_context(|| format!("cannot tell what {} needs", file.name)),
            }
        })
    }
}

pub fn specifiers(requirement: &Requirement) -> &[VersionSpecifier] {
    match &requirement.version_or_url {
        Some(VersionOrUrl::VersionSpecifier(specifiers)) => specifiers,
        Some(VersionOrUrl::Url(_)) | None => &[],
    }
}

pub fn range(requirement: &Requirement) -> Ranges<Version> {
    let each = specifiers(requirement).iter().cloned().map(Ranges::<Version>::from);
    each.fold(Ranges::full(), |all, one| all.intersection(&one))
}

pub fn without_marker(requirement: &Requirement) -> String {
    Requirement { marker: MarkerTree::TRUE, ..requirement.clone() }.to_string()
}

pub fn is_pin(requirement: &Requirement) -> bool {
    let mut operators = specifiers(requirement).iter().map(VersionSpecifier::operator);
    operators.any(|operator| matches!(operator, Operator::Equal | Operator::ExactEqual))
}

/// Computes each value once, while others who want it wait. Failures are not remembered.
struct Memo<K, V>(Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>);

impl<K: Clone + Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: &K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        let slot = Arc::clone(mutex::lock(&self.0).entry(key.clone()).or_default());
        let mut slot = mutex::lock(&slot);
        match &*slot {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(compute()?).clone()),
        }
    }
}
