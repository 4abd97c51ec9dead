//! The Pythons that a manifest may end up with.

use anyhow::Result;
use url::Url;
use uv_pep508::MarkerEnvironment;

use super::projects::{Line, LineRole};
use crate::fetch::Fetcher;
use crate::manifest::Origin;
use crate::names::platform::{MajorMinor, Platform};
use crate::os::parallel::{self, SMALL_REQUESTS};
use crate::python::{Target, WheelName};
use crate::recipes::spec::Constraint;

pub(super) const OLDEST: MajorMinor = MajorMinor(2, 7);
/// This one stands for whichever is the newest.
pub(super) const NEWEST: MajorMinor = MajorMinor(3, 30);
/// Nobody gets an older one without asking for it.
const OLDEST_UNASKED: MajorMinor = MajorMinor(3, 6);

/// One series of Python on one platform.
pub(super) struct Python {
    pub series: MajorMinor,
    target: Target,
    markers: MarkerEnvironment,
}

impl Python {
    /// The last release of `series`.
    pub fn last_of(series: MajorMinor, platform: Platform) -> Result<Self> {
        Self::new(&format!("{series}.99"), platform)
    }

    fn new(version: &str, platform: Platform) -> Result<Self> {
        // No marker asks about glibc or the ABI.
        let glibc = MajorMinor(2, 17);
        let target = Target { platform, python: version.parse()?, glibc, abi: None };
        Ok(Self { series: version.parse()?, markers: target.markers()?, target })
    }

    /// One for each series that `wanted` allows, the oldest first. There is at least one.
    pub fn allowed(wanted: Option<&Constraint>, platform: Platform) -> Result<Vec<Self>> {
        let wanted = wanted.filter(|wanted| !wanted.is_any());
        let all = [OLDEST].into_iter().chain((0..=NEWEST.1).map(|minor| MajorMinor(3, minor)));
        let mut allowed = Vec::new();
        for series in all.filter(|series| wanted.is_some() || *series >= OLDEST_UNASKED) {
            let fits = |text: &String| {
                wanted
                    .is_none_or(|wanted| text.parse().is_ok_and(|version| wanted.allows(&version)))
            };
            let patches = [99].into_iter().chain((0..30).rev());
            if let Some(version) = patches.map(|patch| format!("{series}.{patch}")).find(fits) {
                allowed.push(Self::new(&version, platform)?);
            }
        }
        if allowed.is_empty() {
            let named = wanted.and_then(|wanted| wanted.first_version()?.to_string().parse().ok());
            allowed.push(Self::last_of(named.unwrap_or(NEWEST), platform)?);
        }
        Ok(allowed)
    }

    pub fn on(&self, platform: Platform) -> Result<Self> {
        Self::new(&self.target.python.to_string(), platform)
    }

    pub fn takes(&self, line: &Line) -> bool {
        line.condition.evaluate(&self.markers, &[])
    }
}

/// Tells which Pythons can be had, and have wheels of a file's exact pins.
pub(super) struct Supply<'a> {
    pub fetcher: &'a Fetcher,
    pub channels: Vec<String>,
    pub indexes: Vec<Url>,
}

impl Supply<'_> {
    /// What cannot be looked up rules nothing out, and is left for locking to report.
    pub fn narrow(&self, pythons: &mut Vec<&Python>, lines: &[&Line]) {
        let Some(platform) = pythons.first().map(|python| python.target.platform) else { return };
        let names = Vec::from_iter("python".parse());
        let builds =
            self.fetcher.conda_builds(&self.channels, platform, &names).unwrap_or_default();
        let versions = builds.iter().map(|build| build.package_record.version.to_string());
        let there: Vec<MajorMinor> = versions.flat_map(|version| version.parse()).collect();
        retain_unless_none(pythons, |python| there.contains(&python.series));
        let pinned = parallel::map_on(SMALL_REQUESTS, lines, |line| Ok(self.wheels_of_pin(line)));
        for (line, wheels) in lines.iter().zip(pinned.unwrap_or_default()) {
            let tags = || wheels.iter().flat_map(|wheel| &wheel.tags);
            let has_wheel = |python: &Python| {
                let accepted = python.target.tags();
                accepted.is_ok_and(|accepted| tags().any(|tag| accepted.accepts_interpreter(tag)))
            };
            if !wheels.is_empty() {
                retain_unless_none(pythons, |python| !python.takes(line) || has_wheel(python));
            }
        }
    }

    fn wheels_of_pin(&self, line: &Line) -> Vec<WheelName> {
        let Origin::Index(versions) = &line.requirement.origin else { return Vec::new() };
        let exact =
            versions.iter().find(|text| text.starts_with("==") && line.role == LineRole::Required);
        let Some(pin) = exact.and_then(|text| text.parse::<uv_pep440::VersionSpecifier>().ok())
        else {
            return Vec::new();
        };
        let indexes = if line.index.is_some() { line.index.as_slice() } else { &self.indexes };
        let files = indexes
            .iter()
            .filter_map(|index| self.fetcher.project_files(index, &line.requirement.name).ok()?);
        let wheels = files.flatten().flat_map(|file| WheelName::parse(&file.name));
        wheels.filter(|wheel| pin.contains(&wheel.version)).collect()
    }
}

pub(super) fn retain_unless_none(pythons: &mut Vec<&Python>, fits: impl Fn(&Python) -> bool) {
    if pythons.iter().any(|python| fits(python)) {
        pythons.retain(|python| fits(python));
    }
}
