//! Where the PyPI resolver's projects come from: a path or an address, else indexes and link pages.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, anyhow, ensure};
use uv_normalize::PackageName;
use uv_pep508::Requirement;

use super::goal::Goal;
use super::listed::{self, ListedFile, LockedFile};
use super::pypi::{Index, Resolved};
use super::refusals::Refusals;
use super::resolver::Resolver;
use super::sdist::Examined;
use crate::error::Hint;
use crate::fetch::ProjectFile;
use crate::lock::{Found, Pin, PinnedClosure, PinnedSdist, PinnedWheel, ProjectNeed, Referrer};
use crate::manifest::ManifestFile;
use crate::manifest::project::{Location, ProjectSettings};
use crate::mutex;
use crate::names::digest::Sha256;
use crate::plan::{Listers, referred_location};
use crate::python;
use crate::realise::offers;

/// A project's files by their names.
type Page = Arc<BTreeMap<String, ListedFile>>;

pub struct Projects<'a> {
    pub(super) resolver: &'a Resolver<'a>,
    pub(super) goal: Goal<'a>,
    /// Its conda and source packages are settled.
    closure: &'a PinnedClosure,
    settings: BTreeMap<PackageName, ProjectSettings>,
    /// Every 403 that was met, to explain a failure.
    pub(super) refusals: Refusals,
    pages: Mutex<BTreeMap<PackageName, Option<Page>>>,
    referred: Mutex<BTreeMap<PackageName, Referred>>,
    /// What was examined, by the name of the file that the resolver knows it as.
    sdists: Mutex<BTreeMap<String, Examined>>,
}

/// A project's location that is not the manifest's word but a wheel's.
#[derive(Clone)]
pub(super) struct Referred {
    pub location: Location,
    pub by: PackageName,
    pub wheel: ProjectFile,
}

impl<'a> Projects<'a> {
    pub fn new(resolver: &'a Resolver<'a>, goal: Goal<'a>, closure: &'a PinnedClosure) -> Self {
        Self {
            resolver,
            goal,
            closure,
            settings: goal.outline.all_settings(),
            refusals: Refusals::default(),
            pages: Mutex::default(),
            referred: Mutex::default(),
            sdists: Mutex::default(),
        }
    }

    /// Adds the resolver's choice to `into`. An sdist's build is not yet bound to its final closure.
    pub fn pin(
        &self,
        project: &Resolved,
        depends: Vec<ProjectNeed>,
        into: &mut PinnedClosure,
    ) -> Result<()> {
        let Resolved { name, version, file, .. } = project;
        let version = version.to_string();
        let location = self.location(name).as_ref().map(Location::hash);
        let found = self.found(name, &file.name)?;
        let page = self.known_page(name);
        let listed = page.as_ref().and_then(|page| page.get(&file.name));
        for index in listed.into_iter().flat_map(|listed| &listed.passed_over) {
            self.resolver.refusals.note(index, name);
        }
        if is_wheel(&file.name) {
            into.wheels.push(PinnedWheel {
                name: name.clone(),
                version,
                file: file.name.clone(),
                sha256: self.sha256(file)?,
                location,
                found,
                depends,
            });
        } else {
            let examined = self.sdist(name, file)?;
            let sdist = self.resolver.complete_sdist(self.goal, self.closure, examined)?;
            into.sdists.push(PinnedSdist { version, location, found, depends, ..sdist });
        }
        Ok(())
    }

    pub(super) fn manifest(&self) -> &ManifestFile {
        self.goal.outline.manifest_file()
    }

    pub(super) fn referred(&self) -> MutexGuard<'_, BTreeMap<PackageName, Referred>> {
        mutex::lock(&self.referred)
    }

    /// The hashes that the manifest allows for a project's files, if it names any.
    fn allowed_hashes(&self, project: &PackageName) -> Option<&[Sha256]> {
        Some(&self.settings.get(project)?.sha256[..]).filter(|hashes| !hashes.is_empty())
    }

    pub(super) fn own_location(&self, project: &PackageName) -> Option<&Location> {
        self.settings.get(project)?.location.as_ref()
    }

    fn location(&self, project: &PackageName) -> Option<Location> {
        let referred = || Some(self.referred().get(project)?.location.clone());
        self.own_location(project).cloned().or_else(referred)
    }

    /// What lets an install find the project's file of this name.
    fn found(&self, project: &PackageName, file: &str) -> Result<Option<Found>> {
        let referred = self.referred().get(project).cloned();
        let Some(Referred { location, by, wheel }) = referred else {
            return Ok(self.known_page(project).and_then(|page| page.get(file)?.found.clone()));
        };
        Ok(Some(Found::Through(Box::new(Referrer {
            found: self.found(&by, &wheel.name)?,
            sha256: self.sha256(&wheel)?,
            address: location.hash(),
            name: by,
            file: wheel.name,
        }))))
    }

    fn sha256(&self, file: &ProjectFile) -> Result<Sha256> {
        file.sha256.map_or_else(|| self.resolver.fetcher().learn_sha256(&file.url), Ok)
    }

    fn sdist(&self, project: &PackageName, file: &ProjectFile) -> Result<Examined> {
        let known = mutex::lock(&self.sdists).get(&self.sdist_key(project, &file.name)).cloned();
        match known {
            Some(sdist) => Ok(sdist),
            None => self.examine(
                project,
                Pin::File { file: file.name.clone(), sha256: self.sha256(file)? },
                Some(&file.name),
            ),
        }
    }

    /// An index may have another sdist of the same name as an address has.
    fn sdist_key(&self, project: &PackageName, file_name: &str) -> String {
        let location = self.location(project).as_ref().map(Location::hash);
        format!("{}/{file_name}", location.unwrap_or_default())
    }

    /// Remembers the result as `file_name`, or else under the name that an sdist of it would have.
    pub(super) fn examine(
        &self,
        project: &PackageName,
        pin: Pin,
        file_name: Option<&str>,
    ) -> Result<Examined> {
        let found = self.found(project, file_name.unwrap_or_default())?;
        let examined = self.resolver.examine_sdist(self.goal, self.closure, project, pin, found)?;
        let name = file_name.map_or_else(|| sdist_file_name(&examined.sdist), String::from);
        let key = self.sdist_key(project, &name);
        mutex::lock(&self.sdists).insert(key, examined.clone());
        Ok(examined)
    }

    /// The page that the project's chosen file is from, unless it has a location.
    fn known_page(&self, project: &PackageName) -> Option<Page> {
        let page = mutex::lock(&self.pages).get(project).cloned().flatten();
        page.filter(|_| self.location(project).is_none())
    }

    /// `None` if none of its places has the project.
    fn page(&self, project: &PackageName) -> Result<Option<Page>> {
        if let Some(page) = mutex::lock(&self.pages).get(project) {
            return Ok(page.clone());
        }
        let listers = Listers::of(project, self.manifest(), self.resolver.catalog.folder());
        let offers = offers::offers(self.resolver.fetcher(), &listers, project)?;
        for offer in offers.iter().filter(|offer| offer.is_forbidden) {
            self.refusals.note(&offer.address, project);
        }
        // Under other settings, a file of the same name may be from another place.
        let settings = &self.closure.request.pypi_settings;
        let previous = self.goal.previous.filter(|old| old.request.pypi_settings == *settings);
        let locked = previous.and_then(|previous| LockedFile::of(previous, project));
        let page = offers.iter().any(|offer| !offer.files.is_empty()).then(|| {
            Arc::new(listed::join(&listers, &offers, locked.as_ref(), self.allowed_hashes(project)))
        });
        mutex::lock(&self.pages).insert(project.clone(), page.clone());
        Ok(page)
    }

    /// Whether the project already comes from the requirement's address, or from the manifest's own.
    fn is_located(&self, requirement: &Requirement, file: &ProjectFile) -> bool {
        self.own_location(&requirement.name).is_some()
            || self.referred().get(&requirement.name).is_some_and(|referred| {
                referred_location(requirement, &file.url).as_ref() == Some(&referred.location)
            })
    }
}

impl Index for Projects<'_> {
    fn files(&self, project: &PackageName) -> Result<Option<Vec<ProjectFile>>> {
        let mut files = match self.location(project) {
            Some(location) => vec![
                self.direct(project, &location)
                    .with_context(|| format!("cannot use the project `{project}`"))?,
            ],
            None => match self.page(project)? {
                Some(page) => page.values().map(|listed| listed.file.clone()).collect(),
                None => return Ok(None),
            },
        };
        if let Some(allowed) = self.allowed_hashes(project) {
            files.retain(|file| file.sha256.is_none_or(|sha256| allowed.contains(&sha256)));
            if files.is_empty() {
                let error = anyhow!(
                    "no file of `{project}` has one of the hashes that the manifest allows"
                );
                return Err(error.hint("check its `sha256`, and the index that it comes from"));
            }
        }
        Ok(Some(files))
    }

    fn metadata(&self, project: &PackageName, file: &ProjectFile) -> Result<Vec<u8>> {
        // An index that lists no hashes could not be filtered by them.
        if let Some(allowed) = self.allowed_hashes(project) {
            ensure!(
                allowed.contains(&self.sha256(file)?),
                "{} has none of the hashes that the manifest allows",
                file.name
            );
        }
        let mut lines = if is_wheel(&file.name) {
            let recipe = self.resolver.catalog.recipe(project.as_str()).unwrap_or_default();
            let supplier = self.resolver.builder.supplier;
            python::resolving_fields(&supplier.wheel_metadata(file, recipe.as_ref())?)
        } else {
            self.sdist(project, file)?.sdist.metadata.core
        };
        for line in &mut lines {
            let requirement = python::url_requirement_in(line);
            if let Some(located) = requirement.filter(|needed| self.is_located(needed, file)) {
                *line = format!("Requires-Dist: {}", python::without_url(located));
            }
        }
        Ok(lines.join("\n").into_bytes())
    }

    fn builds_sdists(&self) -> bool {
        true
    }
}

pub(super) fn is_wheel(file_name: &str) -> bool {
    file_name.ends_with(".whl")
}

pub(super) fn sdist_file_name(sdist: &PinnedSdist) -> String {
    format!("{}-{}.tar.gz", sdist.name, sdist.version)
}
