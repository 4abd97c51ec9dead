//! Pins a project that comes from a path, an address or a repository.

use anyhow::{Result, ensure};
use url::Url;
use uv_normalize::PackageName;

use super::projects::{Projects, is_wheel, sdist_file_name};
use super::resolver::Resolver;
use crate::fetch::ProjectFile;
use crate::lock::Pin;
use crate::manifest::project::Location;
use crate::plan::{Place, SourcePlan};
use crate::python::WheelName;
use crate::realise::locate;

impl Projects<'_> {
    /// The one file of a project that has a path or an address.
    pub(super) fn direct(&self, project: &PackageName, location: &Location) -> Result<ProjectFile> {
        let Resolver { builder, catalog, .. } = self.resolver;
        let fetcher = self.resolver.fetcher();
        let pin = match (location, self.earlier_pin(project, location)) {
            (Location::Path(path), _) => {
                catalog.local_pin(path, self.manifest().is_editable(project))?
            }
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
                let sha256 = fetcher.learn_sha256(url)?;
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
                let place = match location {
                    Location::Url(url) => Place::Url(url.clone()),
                    _ => Place::of(project, None, self.manifest(), catalog.folder()),
                };
                (file.clone(), locate::project_url(fetcher, &place, project, file, sha256)?)
            }
            _ => {
                (sdist_file_name(&self.examine(project, pin, None)?.sdist), Url::parse("file:///")?)
            }
        };
        Ok(ProjectFile::at(name, url, sha256))
    }

    /// A branch or an address keeps what it gave before, until the user updates it.
    fn earlier_pin(&self, project: &PackageName, location: &Location) -> Option<Pin> {
        let location = Some(location.hash());
        self.goal.consumer.into_iter().chain(self.goal.previous).find_map(|closure| {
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
