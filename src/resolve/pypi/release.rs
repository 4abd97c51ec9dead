//! Turns a project's page into versions, each with the one file that the target would use.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use uv_normalize::PackageName;
use uv_pep440::{Version, VersionSpecifiers};

use super::Problem;
use super::policy::Policy;
use crate::fetch::ProjectFile;
use crate::names::platform::MajorMinor;
use crate::python::{CompatibleTags, WheelName, parse_specifiers, sdist_version};

pub type Releases = BTreeMap<Version, Result<ProjectFile, Unusable>>;

/// Why a version has no file for the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unusable {
    TooNew,
    /// It is built for this major version of CUDA, which the target's driver cannot run.
    NeedsCuda(u32),
    RequiresPython(VersionSpecifiers),
    /// It must be built from source, but has only wheels.
    NoSdist,
    /// `sdist` says whether building would have been a way out.
    NoWheel {
        nearest: Option<OtherWheels>,
        sdist: bool,
    },
}

/// What a version's wheels are for, when none is for the target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OtherWheels {
    Glibc(MajorMinor),
    Pythons(BTreeSet<String>),
    Platforms(BTreeSet<String>),
}

struct OfferedFile {
    file: ProjectFile,
    /// Absent for an sdist.
    wheel: Option<WheelName>,
}

pub struct FilePicker<'a> {
    pub problem: &'a Problem<'a>,
    pub policy: &'a Policy,
    pub tags: CompatibleTags,
    pub builds_sdists: bool,
}

impl Unusable {
    pub fn is_for_other_pythons(&self) -> bool {
        matches!(
            self,
            Self::RequiresPython(_) | Self::NoWheel { nearest: Some(OtherWheels::Pythons(_)), .. }
        )
    }
}

impl FilePicker<'_> {
    /// Eggs, installers and files without a valid version are passed over, as pip does.
    pub fn releases(&self, project: &PackageName, files: Vec<ProjectFile>) -> Releases {
        let mut offers = BTreeMap::<Version, Vec<OfferedFile>>::new();
        for file in files {
            let wheel = WheelName::parse(&file.name).ok().filter(|wheel| wheel.project == *project);
            let version = wheel.as_ref().map(|wheel| wheel.version.clone());
            if let Some(version) = version.or_else(|| sdist_version(project, &file.name)) {
                offers.entry(version).or_default().push(OfferedFile { file, wheel });
            }
        }
        let mut releases = Releases::new();
        // Below a version that has wheels for other Pythons, an sdist is no better than that one's.
        let mut passed_over = None;
        for (version, offers) in offers.into_iter().rev() {
            let other_wheels =
                self.policy.wheels_only.then(|| self.other_wheels(&offers)).flatten();
            let mut picked = match self.policy.too_new_cuda(project, &version) {
                Some(needed) => Err(Unusable::NeedsCuda(needed)),
                None => self.pick(project, offers),
            };
            let is_sdist = picked.as_ref().is_ok_and(|file| !file.name.ends_with(".whl"));
            let lacks_wheel = is_sdist || matches!(picked, Err(Unusable::NoWheel { .. }));
            if lacks_wheel && matches!(other_wheels, Some(OtherWheels::Pythons(_))) {
                passed_over = other_wheels;
            }
            if is_sdist && passed_over.is_some() && !self.problem.from_source.contains(project) {
                picked = Err(Unusable::NoWheel { nearest: passed_over.clone(), sdist: false });
            }
            releases.insert(version, picked);
        }
        releases
    }

    /// As in pip, a pre-release of Python counts as the release that it leads to.
    pub fn accepts_python(&self, required: &VersionSpecifiers) -> bool {
        required.contains(&self.problem.target.python.only_release())
    }

    /// Why a version that the solver wanted was not offered to it.
    pub fn obstacle(&self, file: &Result<ProjectFile, Unusable>) -> String {
        match file {
            Ok(file) if file.yanked.is_some() => "is yanked, so only `==` selects it".into(),
            Ok(_) => "is a pre-release, which nothing asks for".into(),
            Err(Unusable::TooNew) => "was uploaded after `exclude-newer`".into(),
            Err(Unusable::NeedsCuda(major)) => {
                format!("is built for CUDA {major}, which is newer than the target's")
            }
            Err(Unusable::RequiresPython(required)) => format!("needs Python {required}"),
            Err(Unusable::NoSdist) => "has no sdist to build from".into(),
            Err(Unusable::NoWheel { nearest: None, .. }) => {
                "has only an sdist, which mlpkg cannot build here".into()
            }
            Err(Unusable::NoWheel { nearest: Some(nearest), sdist }) => {
                let audience = match nearest {
                    OtherWheels::Glibc(needed) => {
                        let glibc = self.problem.target.glibc;
                        format!("glibc {needed} or newer (the target has {glibc})")
                    }
                    OtherWheels::Pythons(names) | OtherWheels::Platforms(names) => {
                        list(names.iter())
                    }
                };
                let sdist = if *sdist { ", and an sdist that mlpkg cannot build here" } else { "" };
                format!("has wheels only for {audience}{sdist}")
            }
        }
    }

    fn pick(
        &self,
        project: &PackageName,
        mut offers: Vec<OfferedFile>,
    ) -> Result<ProjectFile, Unusable> {
        if let Some(limit) = self.problem.exclude_newer {
            offers.retain(|offer| offer.file.uploaded.is_none_or(|uploaded| uploaded <= limit));
            if offers.is_empty() {
                return Err(Unusable::TooNew);
            }
        }
        if self.problem.from_source.contains(project) {
            offers.retain(|offer| offer.wheel.is_none());
        }
        let first = offers.first().ok_or(Unusable::NoSdist)?;
        let unmet = self.unmet_python(&first.file);
        offers.retain(|offer| self.unmet_python(&offer.file).is_none());
        if let Some(required) = unmet.filter(|_| offers.is_empty()) {
            return Err(Unusable::RequiresPython(required));
        }

        let ranked = offers.iter().filter_map(|OfferedFile { file, wheel }| {
            let (rank, build) = match wheel {
                Some(wheel) => (self.tags.rank(&wheel.tags)?, wheel.build.as_ref()),
                None => (self.builds_sdists.then_some(usize::MAX)?, None),
            };
            // The name breaks ties, so that the order of a mirror's page cannot change a lock.
            Some(((file.yanked.is_some(), rank, Reverse(build), &file.name), file))
        });
        let best = ranked.min_by_key(|(key, _)| *key).map(|(_, file)| file.clone());
        best.ok_or_else(|| Unusable::NoWheel {
            nearest: self.other_wheels(&offers),
            sdist: offers.iter().any(|offer| offer.wheel.is_none()),
        })
    }

    /// A page's invalid `Requires-Python` excludes nothing.
    fn unmet_python(&self, file: &ProjectFile) -> Option<VersionSpecifiers> {
        let required = parse_specifiers(file.requires_python.as_deref()?).ok()?;
        (!self.accepts_python(&required)).then_some(required)
    }

    fn other_wheels(&self, offers: &[OfferedFile]) -> Option<OtherWheels> {
        let platform = self.problem.target.platform;
        let plain_linux = format!("linux_{}", platform.arch());
        let tags = offers.iter().flat_map(|offer| &offer.wheel).flat_map(|wheel| &wheel.tags);
        let (here, elsewhere): (Vec<_>, Vec<_>) = tags.partition(|tag| {
            tag.glibc(platform).is_some() || tag.platform == "any" || tag.platform == plain_linux
        });
        let for_this_python = here.iter().filter(|tag| self.tags.accepts_interpreter(tag));
        if let Some(glibc) = for_this_python.filter_map(|tag| tag.glibc(platform)).min() {
            Some(OtherWheels::Glibc(glibc))
        } else if !here.is_empty() {
            let names = here
                .iter()
                .map(|tag| if tag.abi.starts_with("cp") { &tag.abi } else { &tag.python });
            Some(OtherWheels::Pythons(names.cloned().collect()))
        } else {
            let names: BTreeSet<_> = elsewhere.iter().map(|tag| tag.platform.clone()).collect();
            (!names.is_empty()).then_some(OtherWheels::Platforms(names))
        }
    }
}

/// The first few of `items`, for a message.
pub fn list(items: impl ExactSizeIterator<Item: Display>) -> String {
    const MAX_LISTED: usize = 8;
    let rest = items.len().saturating_sub(MAX_LISTED);
    let shown = items.take(MAX_LISTED).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if rest == 0 { shown } else { format!("{shown} and {rest} more") }
}
