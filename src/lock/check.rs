//! Tells whole pins from those that a cut, an edit or a bad merge has left.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result, bail, ensure};
use pubgrub::Ranges;
use rattler_conda_types::{MatchSpec, MatchSpecCondition, VersionSpec};
use uv_normalize::PackageName;
use uv_pep440::{Version, VersionSpecifiers};
use uv_pep508::{MarkerEnvironment, VersionOrUrl};

use super::channel::channel_called;
use super::entries::{CondaPackage, PinnedWheel, name_in_spec};
use super::found::Found;
use super::packages::{PackageId, PackageList};
use super::pins::{PinnedClosure, Pins};
use crate::names::closure_id::{ClosureId, DRIVER_STUB};
use crate::python::{WheelName, parse_requirement, parse_specifiers};
use crate::recipes::spec::parse_match_spec;

/// The virtual packages whose versions a request states.
const TARGET_FACTS: [&str; 2] = ["__cuda", "__glibc"];
const REQUEST: &str = "the request";

impl Pins {
    /// Fails unless each closure's pins meet its request and each other's needs, and no more.
    pub fn check(&self) -> Result<()> {
        let mut seen = BTreeSet::new();
        for closure in &self.closures {
            let PinnedClosure { name, platform, .. } = closure;
            ensure!(seen.insert(closure.key()), "it has `{name}` for {platform} twice");
            closure.check().with_context(|| format!("in `{name}` for {platform}"))?;
        }
        Ok(())
    }
}

impl PinnedClosure {
    pub(super) fn check(&self) -> Result<()> {
        // A stub is left out where the channels have none.
        if self.name == DRIVER_STUB && self.conda.is_empty() {
            return Ok(());
        }
        let packages = self.packages();
        self.check_conda(&packages)?;
        self.check_projects()?;
        self.check_referrers()?;
        self.check_surplus(&packages)?;
        for source in &self.sources {
            source.build.check().with_context(|| format!("in the build of {}", source.name))?;
        }
        for sdist in &self.sdists {
            let checked = sdist.build.check().and_then(|()| self.check_shared(&sdist.build));
            checked.with_context(|| format!("in the build of {}", sdist.name))?;
        }
        Ok(())
    }

    /// Whether the wheels and sdists keep to `constraints`, which are PEP 508 requirements.
    pub fn keeps_to(&self, constraints: &[String]) -> bool {
        if constraints.is_empty() {
            return true;
        }
        let Ok(markers) = self.python_target().and_then(|target| target.markers()) else {
            return true;
        };
        let limits = constraints.iter().filter_map(|text| requirement(text, &markers).ok()?);
        limits.into_iter().all(|(limited, allowed)| {
            let mut pinned = self.pinned_projects().filter(|(name, ..)| **name == limited);
            pinned.all(|(_, version, _)| allows(&allowed, version))
        })
    }

    fn check_conda(&self, packages: &PackageList) -> Result<()> {
        let asked = self.request.conda.iter().chain(&self.request.source);
        let mut needs: Vec<_> = asked.map(|spec| (REQUEST, spec)).collect();
        for package in &self.conda {
            channel_called(&self.request.channels, &package.channel, &package.name)?;
            let CondaPackage { name, channel, .. } = package;
            ensure!(
                self.rules.allow(name, channel),
                "{name} is bound to another channel than {channel}"
            );
            check_file_name(package)?;
            needs.extend(package.depends.iter().map(|spec| (package.name.as_str(), spec)));
        }
        for source in &self.sources {
            needs.extend(source.depends.iter().map(|name| (source.name.as_str(), name)));
        }
        // Most specs occur many times, and parsing them is most of the work.
        let mut checked = HashSet::new();
        for (dependent, spec) in needs.into_iter().filter(|(_, spec)| checked.insert(*spec)) {
            let parsed = parse_match_spec(spec)?;
            if parsed.condition.as_ref().is_some_and(|condition| !self.holds(condition, packages)) {
                continue;
            }
            let name = name_in_spec(spec).to_ascii_lowercase();
            if self.replaced.contains(&name)
                || (name.starts_with("__") && !TARGET_FACTS.contains(&&*name))
            {
                continue;
            }
            let missing = || format!("{dependent} needs {spec}, which is missing");
            let (version, build) = self.version_of(&name, packages).with_context(missing)?;
            ensure!(
                conda_allows(&parsed, &version, build),
                "{dependent} needs {spec}, and the lock has {version}"
            );
        }
        Ok(())
    }

    /// The version and the build of a conda package, or of a fact about the target.
    fn version_of<'a>(
        &self,
        name: &str,
        packages: &PackageList<'a>,
    ) -> Option<(String, Option<&'a str>)> {
        match name {
            "__glibc" => Some((self.request.glibc.to_string(), None)),
            "__cuda" => Some((self.request.cuda?.to_string(), None)),
            _ => packages
                .get(PackageId::conda(name))
                .map(|package| (package.version.into(), package.build)),
        }
    }

    /// Whether the `when` of a dependency holds here.
    fn holds(&self, condition: &MatchSpecCondition, packages: &PackageList) -> bool {
        match condition {
            MatchSpecCondition::And(left, right) => {
                self.holds(left, packages) && self.holds(right, packages)
            }
            MatchSpecCondition::Or(left, right) => {
                self.holds(left, packages) || self.holds(right, packages)
            }
            MatchSpecCondition::MatchSpec(spec) => {
                let name = spec.name.as_exact().map_or("", |name| name.as_normalized());
                let is_every_linux =
                    ["__unix", "__linux"].contains(&name) && spec.version.is_none();
                let found = self.version_of(name, packages);
                is_every_linux
                    || found.is_some_and(|(version, build)| conda_allows(spec, &version, build))
            }
        }
    }

    fn check_projects(&self) -> Result<()> {
        if self.request.pypi.is_empty() {
            return Ok(());
        }
        let target = self.python_target()?;
        let markers = target.markers()?;
        let projects = self.projects();
        for text in &self.request.pypi {
            if let Some((name, allowed)) = requirement(text, &markers)? {
                check_need(&projects, REQUEST, &name, &allowed)?;
            }
        }
        for (dependent, _, needs) in self.pinned_projects() {
            for need in needs {
                let allowed = parse_specifiers(&need.versions)?;
                check_need(&projects, dependent.as_str(), &need.name, &allowed)?;
            }
        }
        let tags = target.tags()?;
        for wheel in &self.wheels {
            let PinnedWheel { file, name, version, .. } = wheel;
            let named = WheelName::parse(file)?;
            ensure!(
                named.project == *name && version.parse().is_ok_and(|own| named.version == own),
                "{file} is not a file of {name} {version}"
            );
            ensure!(
                tags.rank(&named.tags).is_some(),
                "{file} is not for Python {} with glibc {}",
                target.python,
                target.glibc
            );
        }
        Ok(())
    }

    /// Only a wheel that is installed may give another project's address.
    fn check_referrers(&self) -> Result<()> {
        let wheels = self.wheels.iter().map(|wheel| (&wheel.name, &wheel.found));
        let sdists = self.sdists.iter().map(|sdist| (&sdist.name, &sdist.found));
        for (name, found) in wheels.chain(sdists) {
            let Some(Found::Through(referrer)) = found else { continue };
            ensure!(
                self.wheels.iter().any(|wheel| (
                    &wheel.name,
                    &wheel.file,
                    wheel.sha256,
                    &wheel.found
                ) == (
                    &referrer.name,
                    &referrer.file,
                    referrer.sha256,
                    &referrer.found
                )),
                "pypi:{name} was found through {}, which is missing",
                referrer.file
            );
        }
        Ok(())
    }

    fn check_surplus(&self, packages: &PackageList) -> Result<()> {
        let conda = self.conda.iter().map(|package| PackageId::conda(&package.name));
        let built = self.sources.iter().map(|source| PackageId::conda(&source.name));
        let projects = self.pinned_projects().map(|(name, ..)| PackageId::pypi(name.as_str()));
        let mut pinned = BTreeSet::new();
        for id in conda.chain(built).chain(projects) {
            ensure!(pinned.insert(id), "{id} is pinned twice");
        }
        let implied = || self.implied.iter().map(|text| PackageId::parse(text));
        if let Some(id) = implied().find(|id| !pinned.contains(id)) {
            bail!("{id} is missing");
        }
        let reached = packages.reached_from(implied().chain(packages.asked_for()));
        if let Some(id) = pinned.iter().find(|id| !reached.contains(id)) {
            bail!("nothing needs {id}");
        }
        Ok(())
    }

    /// An extension must be built against the very packages that it will run with.
    fn check_shared(&self, build: &Pins) -> Result<()> {
        let main = build.closure(self.platform, &ClosureId::Main);
        for theirs in &main.context("its closures are missing")?.conda {
            if let Some(ours) = self.conda.iter().find(|package| package.name == theirs.name) {
                ensure!(
                    (&ours.version, &ours.build) == (&theirs.version, &theirs.build),
                    "it has {}, and the result would run with {}",
                    theirs.file,
                    ours.file
                );
            }
        }
        Ok(())
    }
}

/// A channel may call a file anything, so only the name of another version is wrong.
fn check_file_name(package: &CondaPackage) -> Result<()> {
    let CondaPackage { name, version, build, file, .. } = package;
    let stem = file.trim_end_matches(".conda").trim_end_matches(".tar.bz2");
    let named = stem.strip_prefix(&format!("{name}-"));
    let named = named.and_then(|rest| rest.strip_suffix(&format!("-{build}")));
    ensure!(named.is_none_or(|named| named == version), "{file} is not a file of {name} {version}");
    Ok(())
}

/// What recipes build has no `build`, and fits any.
fn conda_allows(spec: &MatchSpec, version: &str, build: Option<&str>) -> bool {
    let has_version =
        |allowed: &VersionSpec| version.parse().is_ok_and(|version| allowed.matches(&version));
    spec.version.as_ref().is_none_or(has_version)
        && spec.build.as_ref().zip(build).is_none_or(|(allowed, build)| allowed.matches(build))
}

/// The project and the versions that `text` asks for, unless its marker rules it out.
fn requirement(
    text: &str,
    markers: &MarkerEnvironment,
) -> Result<Option<(PackageName, VersionSpecifiers)>> {
    let requirement = parse_requirement(text)?;
    if !requirement.evaluate_markers(markers, &[]) {
        return Ok(None);
    }
    Ok(Some(match requirement.version_or_url {
        Some(VersionOrUrl::VersionSpecifier(allowed)) => (requirement.name, allowed),
        _ => (requirement.name, VersionSpecifiers::empty()),
    }))
}

fn check_need(
    projects: &BTreeMap<&PackageName, &String>,
    dependent: &str,
    name: &PackageName,
    allowed: &VersionSpecifiers,
) -> Result<()> {
    let missing = || format!("{dependent} needs pypi:{name}{allowed}, which is missing");
    let version = projects.get(name).with_context(missing)?;
    ensure!(
        allows(allowed, version),
        "{dependent} needs pypi:{name}{allowed}, and the lock has {version}"
    );
    Ok(())
}

/// This judges by ranges, as the resolver does. A conda package may state no PEP 440 version.
fn allows(allowed: &VersionSpecifiers, version: &str) -> bool {
    let Ok(version) = version.parse::<Version>() else { return true };
    allowed.iter().all(|specifier| Ranges::<Version>::from(specifier.clone()).contains(&version))
}
