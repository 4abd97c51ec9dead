//! Where the PyPI resolver's projects come from: the manifest's paths and addresses, else an index.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, anyhow, ensure};
use url::Url;
use uv_normalize::PackageName;

use super::pypi::{Index, Resolved};
use super::resolver::Resolver;
use super::task::Task;
use crate::error::Hint;
use crate::fetch::ProjectFile;
use crate::lock::{Pin, PinnedClosure, PinnedSdist, PinnedWheel, ProjectNeed};
use crate::manifest::project::{Location, Settings};
use crate::names::digest::Sha256;
use crate::plan::{Place, SourcePlan};
use crate::python::WheelName;
use crate::realise::downloads;

pub struct Projects<'a> {
    resolver: &'a Resolver<'a>,
    task: Task<'a>,
    /// Its conda and source packages are settled.
    closure: &'a PinnedClosure,
    settings: BTreeMap<PackageName, Settings>,
    /// What was examined, by the name of the file that the resolver knows it as.
    sdists: Mutex<BTreeMap<String, PinnedSdist>>,
}

impl<'a> Projects<'a> {
    pub fn new(resolver: &'a Resolver<'a>, task: Task<'a>, closure: &'a PinnedClosure) -> Self {
        Self {
            resolver,
            task,
            closure,
            settings: task.outline.all_settings(),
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
        if is_wheel(&file.name) {
            into.wheels.push(PinnedWheel {
                name: name.clone(),
                version,
                file: file.name.clone(),
                sha256: self.sha256(file)?,
                location: self.location(name).map(Location::hash),
                depends,
            });
        } else {
            into.sdists.push(PinnedSdist { version, depends, ..self.sdist(name, file)? });
        }
        Ok(())
    }

    /// The hashes that the manifest allows for a project's files, if it names any.
    fn allowed_hashes(&self, project: &PackageName) -> Option<&[Sha256]> {
        Some(&self.settings.get(project)?.sha256[..]).filter(|hashes| !hashes.is_empty())
    }

    fn location(&self, project: &PackageName) -> Option<&Location> {
        self.settings.get(project)?.location.as_ref()
    }

    fn sha256(&self, file: &ProjectFile) -> Result<Sha256> {
        file.sha256.map_or_else(|| self.resolver.fetcher().sha256_of(&file.url), Ok)
    }

    fn sdist(&self, project: &PackageName, file: &ProjectFile) -> Result<PinnedSdist> {
        let known =
            self.sdists.lock().unwrap_or_else(PoisonError::into_inner).get(&file.name).cloned();
        match known {
            Some(sdist) => Ok(sdist),
            None => self.examine(
                project,
                Pin::File { file: file.name.clone(), sha256: self.sha256(file)? },
                Some(&file.name),
            ),
        }
    }

    /// Remembers the result as `file_name`, or else under the name that an sdist of it would have.
    fn examine(
        &self,
        project: &PackageName,
        pin: Pin,
        file_name: Option<&str>,
    ) -> Result<PinnedSdist> {
        let mut sdist = self.resolver.examine_sdist(self.task, self.closure, project, pin)?;
        sdist.location = self.location(project).map(Location::hash);
        let name = file_name.map_or_else(|| sdist_file_name(&sdist), String::from);
        self.sdists.lock().unwrap_or_else(PoisonError::into_inner).insert(name, sdist.clone());
        Ok(sdist)
    }

    /// The one file of a project that the manifest gives a path or an address for.
    fn direct(&self, project: &PackageName, location: &Location) -> Result<ProjectFile> {
        let Resolver { builder, catalog, .. } = self.resolver;
        let fetcher = self.resolver.fetcher();
        let pin = match (location, self.earlier_pin(project, location)) {
            (Location::Path(path), _) => catalog.local(path)?.clone(),
            (_, Some(pin)) => pin,
            (Location::Git { url, rev }, None) => {
                let repository = SourcePlan::repository(url, catalog.folder());
                Pin::Commit {
                    commit: builder
                        .supplier
                        .find_commit(&repository, rev.as_deref().unwrap_or("HEAD"))?,
                }
            }
            (Location::Url(url), None) => {
                let last = url.path_segments().and_then(Iterator::last).unwrap_or_default();
                let file = percent_encoding::percent_decode_str(last).decode_utf8_lossy().into();
                let sha256 = fetcher.sha256_of(url)?;
                let stated = url.fragment().and_then(|fragment| {
                    fragment.split('&').find_map(|pair| pair.strip_prefix("sha256="))
                });
                ensure!(
                    stated.is_none_or(|stated| stated == sha256.to_string()),
                    "its SHA-256 is {sha256}, not the one in its address"
                );
                Pin::File { file, sha256 }
            }
        };
        let sha256 = if let Pin::File { sha256, .. } = pin { Some(sha256) } else { None };
        let (name, url) = match &pin {
            Pin::File { file, .. } if is_wheel(file) => {
                let holds = WheelName::parse(file)?.project;
                ensure!(holds == *project, "{file} is a wheel of `{holds}`");
                let place = Place::of(project, self.task.outline.manifest_file(), catalog.folder());
                (file.clone(), downloads::project_url(fetcher, &place, project, file)?)
            }
            _ => (sdist_file_name(&self.examine(project, pin, None)?), Url::parse("file:///")?),
        };
        let (size, requires_python, yanked, uploaded, metadata_sha256) = Default::default();
        Ok(ProjectFile {
            name,
            url,
            sha256,
            size,
            requires_python,
            yanked,
            uploaded,
            has_metadata_file: false,
            metadata_sha256,
        })
    }

    /// A branch or an address keeps what it gave before, until the user updates it.
    fn earlier_pin(&self, project: &PackageName, location: &Location) -> Option<Pin> {
        let location = Some(location.hash());
        self.task.consumer.into_iter().chain(self.task.previous).find_map(|closure| {
            let is_same =
                |name, its_location: &Option<String>| name == project && *its_location == location;
            let sdist = closure.sdists.iter().find(|sdist| is_same(&sdist.name, &sdist.location));
            let wheel = closure.wheels.iter().find(|wheel| is_same(&wheel.name, &wheel.location));
            let of_wheel =
                wheel.map(|wheel| Pin::File { file: wheel.file.clone(), sha256: wheel.sha256 });
            sdist.map(|sdist| sdist.pin.clone()).or(of_wheel)
        })
    }
}

impl Index for Projects<'_> {
    fn files(&self, project: &PackageName) -> Result<Option<Vec<ProjectFile>>> {
        let indexes = &self.task.outline.manifest_file().indexes;
        let mut files = match self.location(project) {
            Some(location) => vec![
                self.direct(project, location)
                    .with_context(|| format!("cannot use the project `{project}`"))?,
            ],
            None => match downloads::project_page(self.resolver.fetcher(), indexes, project)? {
                Some((_, files)) => files,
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
        if is_wheel(&file.name) {
            let recipe = self.resolver.catalog.recipe(project.as_str()).unwrap_or_default();
            return self.resolver.builder.supplier.wheel_metadata(file, recipe.as_ref());
        }
        Ok(self.sdist(project, file)?.metadata.core.join("\n").into_bytes())
    }

    fn builds_sdists(&self) -> bool {
        true
    }
}

fn is_wheel(file_name: &str) -> bool {
    file_name.ends_with(".whl")
}

fn sdist_file_name(sdist: &PinnedSdist) -> String {
    format!("{}-{}.tar.gz", sdist.name, sdist.version)
}
